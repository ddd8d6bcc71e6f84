"""Workbooks, databases, folders, Parquet and the tables of other libraries."""

import json
import sqlite3
import uuid
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import quick
from surprise.model_selection import KFold, PredefinedKFold

from surprise_mf import ALS, IALS, LeaveLastOut, load_ratings, ranking_metrics
from surprise_mf.io.text import decoding

ROWS = [(f"u{k % 7}", f"i{k // 7}", float(k % 5 + 1)) for k in range(35)]
TABLE = pd.DataFrame(ROWS, columns=["user", "item", "rating"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(source, **options):
    return [row[:3] for row in load_ratings(source, **options).raw_ratings]


def written(content, name="r.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, encoding="utf-8", newline="")
    return name


@pytest.mark.parametrize("names", ["User_ID,Film_ID,Feedback", "CustomerID,StockCode,Price"])
def test_the_third_column_is_the_value(names):
    assert rows(written(TABLE.set_axis(names.split(","), axis=1).to_csv())) == ROWS


def test_workbooks():
    dated = TABLE.assign(date=pd.Timestamp("2021-02-03"))
    dated.to_excel("one.xlsx", index=False, startrow=2)
    assert load_ratings("one.xlsx").raw_ratings == load_ratings(dated).raw_ratings
    with pd.ExcelWriter("two.xlsx") as book:
        TABLE[:3].to_excel(book, sheet_name="old"), TABLE.to_excel(book, sheet_name="new")
    with pytest.raises(ValueError, match="'old', 'new'.*Set table"):
        load_ratings("two.xlsx")
    assert rows("two.xlsx", table="new") == ROWS
    with pytest.raises(ValueError, match="bad.xlsx"):
        load_ratings(written("no workbook", "bad.xlsx"))


def test_databases():
    with closing(sqlite3.connect("shop.db")) as database:
        TABLE.to_sql('my "ratings"', database, index=False)
        assert rows("shop.db") == ROWS
        TABLE[:2].to_sql("other", database)
    with pytest.raises(ValueError, match="Set table"):
        load_ratings("shop.db")
    assert rows("shop.db", table="other") == ROWS[:2]
    with pytest.raises(ValueError, match="DuckDB.*duckdb.connect"):
        load_ratings(written("12345678DUCK\0\0", "shop.duckdb"))
    for source in written(TABLE.to_csv()), TABLE:
        with pytest.raises(ValueError, match="has tables"):
            load_ratings(source, table="other")


@pytest.mark.parametrize("indent", [None, 1])
def test_json_arrays(indent):
    records = TABLE.assign(date="24/12/2020").to_dict("records")
    for document in records, ROWS, {"count": 35, "ratings": records}:
        assert rows(written(json.dumps(document, indent=indent), "r.json")) == ROWS


@pytest.mark.parametrize("block", [500, 2**20])
@pytest.mark.parametrize("key", ["rating", "Feedback"])
def test_a_rating_key_that_starts_late_is_refused(block, key, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", block)
    lines = [{"user": k, "item": 1} for k in range(400)] + [{"user": 1, "item": 2, key: 4}]
    with pytest.raises(ValueError, match="rating"):
        load_ratings(written("\n".join(map(json.dumps, lines))))


def test_json_lines_with_nan_and_long_lines():
    lines = [
        {"user": 1, "item": 1, "rating": 2, "text": "x" * 2**22},
        {"user": "1", "item": 2, "rating": 3},
    ]
    assert rows(written("\n".join(map(json.dumps, lines)))) == [(1, 1, 2), (1, 2, 3)]
    name = written('{"user": 1, "item": 1, "rating": 2}\n{"user": 1, "item": 2, "rating": NaN}')
    with pytest.raises(ValueError, match="line 2.*finite"):
        load_ratings(name)
    assert rows(name, missing=np.nan) == [(1, 1, 2)]


def test_a_folder_is_read_in_natural_order():
    for name, part in ("2.csv", TABLE[:9]), ("10.csv", TABLE[9:].iloc[:, ::-1]):
        written(part.to_csv(index=False), f"parts/part {name}")
    written("", "parts/_SUCCESS"), written("About", "parts/README.md")
    assert rows("parts") == ROWS
    written("user,item,rating,date\na,b,1,2020-01-01\n", "parts/part 11.csv")
    with pytest.raises(ValueError, match="part 11.csv.*timestamp"):
        load_ratings("parts")
    written("", "parts/_delta_log/0.json")
    with pytest.raises(ValueError, match="deleted"):
        load_ratings("parts")


@pytest.mark.parametrize(("keys", "users"), [(("007", "7"), {"007", "7"}), (("8", "7"), {7, 8})])
def test_partitions_keep_their_spelling(keys, users):
    for key, rating in zip(keys, (3, 4.5), strict=True):
        written("", f"parts/user={key}/.keep")
        pq.write_table(pa.table({"item": [1], "rating": [rating]}), f"parts/user={key}/0.parquet")
    found = rows("parts")
    assert ({u for u, _, _ in found}, {r for *_, r in found}) == (users, {3, 4.5})


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 4), [3, 1, 2]])
def test_parquet_with_what_only_pandas_knows(index):
    frame = pd.DataFrame({"item": "a", "rating": 2}, pd.Index(index, name="user"))
    frame.to_parquet("r.parquet")
    assert rows("r.parquet") == [(user, "a", 2) for user in index]
    frame["date"] = pd.period_range("1970-02", periods=3, freq="M")
    frame.to_parquet("r.parquet")
    for source in frame, "r.parquet":
        assert load_ratings(source).raw_ratings[0][3] == 31 * 86400


def test_uuids_decimals_and_durations():
    key = uuid.UUID(int=7)
    kind = pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)
    columns = {
        "user": pa.array([key.bytes], kind),
        "item": [Decimal(12)],
        "rating": [Decimal("3.5")],
    }
    pq.write_table(pa.table(columns), "r.parquet")
    assert repr(rows("r.parquet")) == repr([(key if hasattr(pa, "uuid") else key.bytes, 12, 3.5)])
    spans = pd.to_timedelta(["90s"])
    frame = pd.DataFrame({"user": 1, "item": 2, "watched": spans, "time": spans})
    assert load_ratings(frame, rating="watched").raw_ratings == [(1, 2, 90, 90)]


def test_polars_and_arrow_streams():
    frame = pl.DataFrame(ROWS, list(TABLE), orient="row")
    stream = pa.Table.from_pylist(TABLE.to_dict("records")).to_reader(8)
    for source in frame, frame.lazy(), frame.cast({"user": pl.Categorical}), stream:
        assert rows(source) == ROWS
    for kind in pl.String, pl.Categorical:
        with pytest.raises(ValueError, match="row 1.*missing"):
            load_ratings(pl.DataFrame({"user": pl.Series(["a", None], dtype=kind), "item": 1}))


@pytest.mark.parametrize("as_table", [lambda frame: frame, pl.from_pandas])
def test_tables_as_folds_testsets_and_filters(as_table):
    train, test = as_table(TABLE[:30]), as_table(TABLE[30:])
    ((trainset, testset),) = PredefinedKFold().split(load_ratings((train, test)))
    assert (trainset.n_ratings, testset) == (30, ROWS[30:])
    model = quick(ALS).fit(trainset)
    assert model.test(test) == model.test(testset)
    assert ranking_metrics(model, test) == ranking_metrics(model, testset)
    assert model.recommend_all(candidates=test).user.tolist() == TABLE.user[30:].tolist()


def test_baskets_and_lists_keep_their_quotes():
    content = 'tea,"Paris, Texas"\n\n"two\nlines",tea,\n'
    expected = [(0, "tea", 1), (0, "Paris, Texas", 1), (1, "two\nlines", 1), (1, "tea", 1)]
    assert rows(written(content), layout="baskets") == expected
    assert rows([["tea", "Paris, Texas"], ["two\nlines", "tea"]], layout="baskets") == expected
    assert rows(written(content), layout="lists") == [
        ("tea", "Paris, Texas", 1),
        ("two\nlines", "tea", 1),
    ]


def test_positions_stand_in_for_times():
    data = load_ratings(written("ann c b a\nbo a c\n"), layout="lists", ordered=True)
    assert [row[:2] for row in next(LeaveLastOut().split(data))[1]] == [("ann", "a"), ("bo", "c")]
    for trainset, testset in KFold(2).split(data):
        times = [
            *quick(IALS).fit(trainset).trainset.timestamps,
            *(r.timestamp for *_, r in testset),
        ]
        assert sorted(times) == list(range(5))
    ((trainset, testset),) = PredefinedKFold().split(load_ratings((TABLE, TABLE), ordered=True))
    assert trainset.timestamps.max() < testset[0][2].timestamp
    with pytest.raises(ValueError, match="ordered"):
        load_ratings(TABLE, ordered=True, timestamp="rating")


@pytest.mark.parametrize("word", ["NA", "NULL", "\\N"])
def test_anonymous_rows_are_no_user(word):
    name = written(TABLE.to_csv(index=False) + f"{word},i1,3\n" * 9)
    with pytest.raises(ValueError, match="9 of 44 rows.*missing"):
        load_ratings(name)
    assert rows(name, missing=word) == ROWS
    assert len(rows(name, missing=[])) == 44
    with pytest.warns(UserWarning, match="9 of 44"):
        assert rows(name, bad_rows="skip") == ROWS
    assert rows(written(TABLE.to_csv(index=False) + f"{word},i1,3\n"))[-1][0] == word


def test_totals_and_units_are_no_users():
    header, body = TABLE.to_csv(index=False).split("\n", 1)
    assert rows(written(f"{header}\n(id),(id),[stars]\n{body}")) == ROWS
    for total in "Total,35,105", "TOTAL,,105", ",Grand total,105":
        with pytest.warns(UserWarning, match="line 37, which is a total"):
            assert rows(written(f"{header}\n{body}{total}\n")) == ROWS
    assert len(rows(written("user,item\n1,Total\n2,Total\n"))) == 2


def test_ids_are_neither_split_nor_merged():
    mixed = pd.DataFrame({"user": [3, "3", 3.0, "03"], "item": list("abcd")})
    assert [user for user, _, _ in rows(mixed)] == [3, 3, 3, "03"]
    large = np.array([2**60 + 1, 2**60 + 2])
    assert [user for user, _, _ in rows(pd.DataFrame({"user": large, "item": 1}))] == large.tolist()
    frames = [pd.DataFrame({"user": ids, "item": 1}) for ids in (large / 1, np.float32([2**25, 1]))]
    for source in *frames, written("user,item\n1.23457E+17,a\n"):
        with pytest.raises(ValueError, match="rounded"):
            load_ratings(source)


def test_a_code_for_unrated_does_not_become_a_rating():
    name = written(",A,B,C\nann,5,99,0\nbo,99,1,2\n")
    for source in name, np.array([[5, 99, 0], [99, 1, 2]]):
        for missing in None, 0:
            with pytest.raises(ValueError, match=r"missing=99, or missing=\[0, 99\]"):
                load_ratings(source, layout="grid", missing=missing)
        assert [r for *_, r in rows(source, layout="grid", missing=[0, 99])] == [5, 1, 2]
        assert len(rows(source, layout="grid", rating_scale=(0, 99))) == 5


def test_a_decimal_comma_in_matrix_market_and_a_nul_byte():
    matrix = "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3,5\n"
    assert rows(written(matrix, "m.mtx")) == [(0, 1, 3.5)]
    for count in 5, 500:
        with pytest.raises(ValueError, match=f"line {count + 1} has a NUL"):
            load_ratings(written("1,2,3\n" * count + "1,2\0,3\n"))
