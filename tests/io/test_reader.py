"""Sources that are easy to misread: each gives its right value, or an error with advice."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import threading
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
from helpers import quick

from surprise_mf import TimeSVDpp, checks, load_ratings
from surprise_mf.io.text import decoding


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, **options):
        path = tmp_path / "ratings.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_ratings(path, **options)

    return write_and_load


def triples(data):
    return [row[:3] for row in data.raw_ratings]


def table(header, template, count=8):
    rows = (
        template.format(k=k, n=900 + k, u=k % 4, i=k % 3 + 50, r=k % 5 + 1) for k in range(count)
    )
    return "\n".join([header, *rows]).lstrip() + "\n"


WANTED = [(str(k % 4), str(k % 3 + 50), k % 5 + 1) for k in range(8)]


@pytest.mark.parametrize(
    ("header", "template", "left_out"),
    [
        ("review_id,user_id,clinic_id,rating", "{n},{u},{i},{r}", "'review_id'"),
        ("order_id,buyer_id,product_id,quantity", "{n},{u},{i},{r}", "'order_id'"),
        ("user_id,name,cafe_id,rating,date", "{u},guest {u},{i},{r},2023-04-0{r}", "'name'"),
        ("user_id,hotel_id,rating,title", "{u},{i},{r},Nice stay", "'title'"),
        ("username,anime_id,my_score,score", "{u},{i},{r},7.9", "'score'"),
        ("id,fan,song,plays", "{n},{u},{i},{r}", "'id'"),
    ],
)
def test_columns_with_clear_roles(load, header, template, left_out):
    data = load(table(header, template))
    assert triples(data) == WANTED
    assert f"left out: {left_out};" in data.columns


@pytest.mark.parametrize(
    ("header", "template", "message", "options"),
    [
        (
            "user_id,clinic_id,rating,title",
            "{u},{i},{r},Fine",
            "'title', 'clinic_id'.*Set item",
            {"item": 1},
        ),
        ("user,store_id,dish,rating", "{u},7,{i},{r}", "'dish'.*Set item", {"item": "dish"}),
        ("", "{k},{u},{i},{r}", "row numbers", {"user": 1, "item": 2, "rating": 3}),
        ("", "{u},{i},3,1,{r},2015-03-01", "'4: 1'.*Set user", {"user": 0, "item": 1, "rating": 4}),
        ("customer,product,rank", "{u},{i},{r}", "'rank'.*rating=False", {"rating": "rank"}),
        ("user,item,rating,my_rating", "{u},{i},3,{r}", "Set rating", {"rating": 3}),
    ],
)
def test_columns_that_need_to_be_named(load, header, template, message, options):
    with pytest.raises(ValueError, match=message):
        load(table(header, template))
    assert triples(load(table(header, template), **options)) == WANTED


def test_words_and_markers(load):
    content = "user,item,action\n1,a,view\n1,b,Purchase\n2,a,?\n"
    for options in {}, {"rating": "action"}, {"values": {"view": 1}}:
        with pytest.raises(ValueError, match="values"):
            load(content, **options)
    data = load(content, values={"view": 1, "purchase": 5}, missing="?")
    assert triples(data) == [("1", "a", 1), ("1", "b", 5)]
    data = load("1,a,-1\n2,b,8\n3,b,\n2,a,9\n", missing=[-1, ""])
    assert (triples(data), data.reader.rating_scale) == ([("2", "b", 8), ("2", "a", 9)], (8, 9))
    assert data.build_full_trainset().n_users == 1
    frame = pd.DataFrame({"user": [1, 2], "item": [3, 4], "rating": [np.nan, 2]})
    assert triples(load_ratings(frame, missing=np.nan)) == [(2, 4, 2)]
    assert triples(load('customer,product,spend\nc,s,"$1,207.50"\n')) == [("c", "s", 1207.5)]


def test_bad_rows_are_skipped_only_when_asked(load):
    content = 'user,item,rating\na,x,4\n,1/3,\nb,x,2,9\nb,y,five\nc,"y,1\n\nd,y,3\n'
    with pytest.raises(ValueError, match='bad_rows="skip"'):
        load(content)
    with pytest.warns(UserWarning, match="4 bad row.*line 3, line 4, line 5, line 6"):
        assert triples(load(content, bad_rows="skip")) == [("a", "x", 4), ("d", "y", 3)]


def test_a_spreadsheet_error_in_the_first_row_is_no_comment(load):
    assert len(triples(load("#REF!,1,2\n3,4,5\n"))) == 2


def test_tables_in_memory(tmp_path):
    pairs = [("ann", "tea"), ("ann", "jam"), ("bo", "tea")]
    assert triples(load_ratings(pairs)) == [(*pair, 1) for pair in pairs]
    assert triples(load_ratings([list(pair) for pair in pairs])) == [(*pair, 1) for pair in pairs]
    rows = [[1, 10, 5], [1, 11, 3], [2, 10, 4], [3, 12, 2]]
    with pytest.raises(ValueError, match="layout"):
        load_ratings(rows)
    assert triples(load_ratings(rows, layout="rows")) == list(map(tuple, rows))

    columns = {name: pa.array(["x", "y", "z"]).dictionary_encode() for name in ("user", "item")}
    odd = pa.array([[("k", 1)]] * 3, pa.map_(pa.string(), pa.int8()))
    far = pa.array([2**62] * 3, pa.timestamp("ms"))
    kept = pa.table(columns | {"rating": [1, 2, 3], "extras": odd, "expiry": far}).slice(1)
    (tmp_path / "folder").mkdir()
    for k in range(2):
        pyarrow.parquet.write_table(kept.slice(k, 1), tmp_path / "folder" / f"part{k}.parquet")
    for source in (
        kept,
        kept.select([0, 1, 2]).to_pandas(types_mapper=pd.ArrowDtype),
        tmp_path / "folder",
    ):
        data = load_ratings(source)
        assert triples(data) == [("y", "y", 2), ("z", "z", 3)]
        assert data.build_full_trainset().n_items == 2


GRID = [[5, 3, 0, 1], [4, 0, 0, 1], [1, 1, 0, 5]]


@pytest.mark.parametrize("is_labelled", [False, True])
@pytest.mark.parametrize("gap", [0, np.nan])
@pytest.mark.parametrize("width", [3, 4])
def test_grids(load, is_labelled, gap, width):
    users, items = (["ann", "bo", "cy"], list("ABCD")) if is_labelled else (range(3), range(4))
    frame = pd.DataFrame(GRID, users, items).iloc[:, :width].replace(0, gap)
    wanted = [(users[u], items[i], r) for (u, i), r in np.ndenumerate(GRID) if r and i < width]
    content = frame.to_csv(index=is_labelled, header=is_labelled)
    for read in (
        (lambda **options: load_ratings(frame, **options)),
        (lambda **options: load(content, **options)),
    ):
        assert triples(read(layout="grid")) == wanted
        if width == 4 or gap == 0 or is_labelled:
            with pytest.raises(ValueError, match="layout"):
                read()


def test_grids_with_markers_and_counts(load):
    content = "2,0,99,-9.5\n1,99,99,3\n3,1,2,3\n"
    wanted = [(0, 0, 0), (0, 2, -9.5), (1, 2, 3), (2, 0, 1), (2, 1, 2), (2, 2, 3)]
    assert triples(load(content, layout="grid", missing=99)) == wanted
    assert len(triples(load(content, layout="grid", missing=99, skip_columns=0))) == 9
    matrix = np.loadtxt(io.StringIO(content), delimiter=",")
    assert triples(load_ratings(matrix, layout="grid", missing=99, skip_columns=1)) == wanted
    with pytest.raises(ValueError, match="Set missing"):
        load(",A,B\nann,0,\nbo,1,2\n", layout="grid")
    assert triples(load("user,7,8\n3,0,\n", layout="grid", missing="")) == [("3", "7", 0)]
    titled = "Film night\n\nA,B,user\n1,2,ann\n"
    assert triples(load(titled, layout="grid")) == [("ann", "A", 1), ("ann", "B", 2)]
    with pytest.raises(ValueError, match="'Total'"):
        load(titled + "1,2,Total\n", layout="grid")
    pivoted = pd.DataFrame(WANTED).pivot(index=0, columns=1, values=2)
    assert sorted(triples(load_ratings(pivoted, layout="grid"))) == sorted(WANTED)


def test_lists_and_blocks(load, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", 7)
    for sep in " ", ",", "\t":
        content = "0 11 12 13\r\n1 12\r\n\r\n2\r\n3 14 11 \r\n".replace(" ", sep)
        found = [row[:2] for row in load(content, layout="lists").raw_ratings]
        assert found == [
            ("0", "11"),
            ("0", "12"),
            ("0", "13"),
            ("1", "12"),
            ("3", "14"),
            ("3", "11"),
        ]
        with pytest.raises(ValueError, match='layout="lists"'):
            load(content)
    content = "7:\n501,4,1970-01-02\n502,2,1970-01-03\n9:\n501,5,1970-01-01\n"
    wanted = [("501", "7", 4, 86400), ("502", "7", 2, 172800), ("501", "9", 5, 0)]
    assert load(content, layout="blocks").raw_ratings == wanted
    for skip_lines in None, 1:
        with pytest.raises(ValueError, match='layout="blocks"'):
            load(content, skip_lines=skip_lines)


def test_json_lines_and_matrix_market(load, tmp_path):
    rows = [
        {"reviewerID": u, "asin": i, "overall": r, "style": [1] if r > 2 else "x", "time": 10**9}
        for u, i, r in WANTED
    ]
    lines = [json.dumps(row) + "\n" for row in rows]
    assert load("".join(lines)).raw_ratings == [(*row, 10**9) for row in WANTED]
    with pytest.warns(UserWarning, match="line 4"):
        content = "".join([*lines[:3], '{"asin": \n', *lines[3:]])
        assert triples(load(content, bad_rows="skip")) == WANTED
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(GRID))
    assert triples(load_ratings(tmp_path / "m.mtx")) == triples(load_ratings(np.array(GRID)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "word", ["Pokémon™", "€5", "Ação", "Hääyö", "«Été»", "Þórður", "naïve", "it’s"]
)
def test_usual_encodings(load, word, encoding):
    assert triples(load(f"user,item\n1,{word}\n".encode(encoding))) == [("1", word, 1)]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Война и мир", "cp1251"),
        ("红楼梦", "gbk"),
        ("書", "big5"),
        ("千と千尋", "shift_jis"),
        ("Żółć", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Vesničko má středisková", "cp1250"),
        ("Erdős", "iso8859-2"),
        ("Şişli", "cp1254"),
        ("Anykščių šilelis", "cp1257"),
        ("Les Misérables", "mac-roman"),
    ],
)
def test_other_encodings_are_named(load, word, encoding):
    content = f"user,item\n1,{word}\n".encode(encoding)
    with pytest.raises(ValueError, match="encoding"):
        load(content)
    assert triples(load(content, encoding=encoding)) == [("1", word, 1)]


def test_many_ids_in_a_near_encoding(load):
    names = "Vėjas pučia", "Žalioji girė", "Mėlynas dangus", "Rudenį lyja", "Didžioji gatvė"
    content = "user,item\n" + "".join(f"{u},{names[u % 5]}\n" for u in range(5000))
    with pytest.raises(ValueError, match="encoding"):
        load(content.encode("cp1257"))


def test_quoted_fields(load):
    content = 'user,item,rating,review\n1,a,4,"Great\n9,z,1,would be a row"\n2,"b\\"", c",5,ok\n'
    assert triples(load(content)) == [("1", "a", 4), ("2", 'b\\", c', 5)]
    assert triples(load('1::"std::map"::4\n2::b::5\n')) == [("1", "std::map", 4), ("2", "b", 5)]


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_reads_back_equal(load, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(decoding, "_BLOCK", int(rng.choice([50, 2**20])))
    pieces = [*'ab7 ,;|\t"\\é€\n', "\r\n", "::", '""', "1,2,3\n"]

    def cell():
        return "x" + "".join(rng.choice(pieces, rng.integers(4))) + "y"

    rows = [
        (cell(), cell(), float(rng.integers(-20, 20) / 4), cell())
        for _ in range(rng.integers(1, 60))
    ]
    names, file = ["user", "item", "rating", "review"], io.StringIO()
    sep, quoting = rng.choice(list(",;\t|")), int(rng.integers(3))
    ending = rng.choice(["\n", "\r\n"])
    if seed % 2:
        csv.writer(file, delimiter=sep, quoting=quoting, lineterminator=ending).writerows(
            [names, *rows]
        )
    else:
        pd.DataFrame(rows, columns=names).to_csv(
            file, sep=sep, quoting=quoting, lineterminator=ending
        )
    assert triples(load(file.getvalue())) == [row[:3] for row in rows]


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("seed", range(40))
def test_mangled_bytes_give_a_clear_error(load, seed):
    rng = np.random.default_rng(seed)
    sources = {
        None: table("user,item,rating,date", '{u},"é {i}",{r},2023-04-0{r} 10:00 PM'),
        "rows": '{"user": 1, "item": "a", "rating": 2}\n' * 5,
        "grid": ",A,B\nann,5,\nbo,1,2\n",
        "lists": "0 11 12\n1 12\n",
        "blocks": "7:\n501,4,2011-02-03\n9:\n502,2,2011-02-14\n",
    }
    for layout, content in [*sources.items()] * 4:
        data = bytearray(content.encode())
        for place in rng.integers(len(data), size=rng.integers(1, 6)):
            data[place : place + rng.integers(3)] = rng.choice(
                list(b'",\n\r\0\xff :9e-{'), rng.integers(3)
            ).tolist()
        with contextlib.suppress(ValueError):
            found = load(bytes(data), layout=layout, bad_rows=["error", "skip"][seed % 2])
            assert np.isfinite([r for *_, r in triples(found)]).all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes")
def test_pipes_are_read_whole(tmp_path):
    content = table("user,item,rating", "{u},{i},{r}", 50_000)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[content], daemon=True).start()
    assert load_ratings(tmp_path / "pipe").build_full_trainset().n_ratings == 50_000
    command = [sys.executable, "-m", "surprise_mf", "fit", "-", "-o", tmp_path / "model"]
    assert "50,000 ratings" in subprocess.check_output(command, input=content, text=True)


def seconds(*parts):
    return datetime(*parts, tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    ("cell", "wanted", "options"),
    [
        ("202312041555", (2023, 12, 4, 15, 55), {}),
        ("199712", (1997, 12, 1), {}),
        ("20231204T155501Z", (2023, 12, 4, 15, 55, 1), {}),
        ("2023-12-04T15:55:01.5Z", (2023, 12, 4, 15, 55, 1, 500000), {}),
        ("2023-12-04 10:55 EST", (2023, 12, 4, 15, 55), {}),
        ("12/24/2023 12:05:00 AM", (2023, 12, 24, 0, 5), {}),
        ("Dec 4th, 2023 at 3:55 p.m.", (2023, 12, 4, 15, 55), {}),
        ("Mon Dec 04 07:55:00 -0800 2023", (2023, 12, 4, 15, 55), {}),
        ("04-Dec-23", (2023, 12, 4), {}),
        ("2023-12", (2023, 12, 1), {}),
        ("99-12-04", (1999, 12, 4), {}),
        ("23-12-04", (2023, 12, 4), {"yearfirst": True}),
        ("23-12-04", (2004, 12, 23), {"dayfirst": True}),
        ("1. 2. 2024", (2024, 2, 1), {"dayfirst": True}),
        ("Thu 01/02/2024", (2024, 2, 1), {"dayfirst": True}),
        ("Tue 01/02/2024", (2024, 1, 2), {"dayfirst": False}),
    ],
)
def test_dates(load, split, cell, wanted, options):
    content = f"user\titem\ttime\n1\t2\t{cell}\n"
    assert load(content, **options).raw_ratings[0][3] == seconds(*wanted)
    model = quick(TimeSVDpp, n_epochs=1).fit(split[0])
    if options:
        for call in (lambda: load(content)), (lambda: model.predict(3, 4, timestamp=cell)):
            with pytest.raises(ValueError, match="first|ambiguous"):
                call()
    else:
        assert model.predict(3, 4, timestamp=cell) == model.predict(
            3, 4, timestamp=seconds(*wanted)
        )


@pytest.mark.parametrize(
    "cells",
    [
        ["1600000000", "1600000000000", "1600000000001"],
        ["1600000000000", "1600000000", "1600000001"],
        ["2023-02-30"],
        ["2023-02-03 10:00 XYZ"],
        ["231204", "240109"],
        ["04122023", "24122023"],
    ],
)
def test_times_that_are_refused(load, cells):
    with pytest.raises(ValueError, match="line \\d, field 3: the timestamp"):
        load("user,item,time\n" + "".join(f"1,2,{cell}\n" for cell in cells))


def test_whole_numbers_written_as_floats(load):
    assert triples(load("196.0,1.0,3\n196,1.5,4\n", layout="rows", item=1)) == [
        ("196", "1.0", 3),
        ("196", "1.5", 4),
    ]
    frame = pd.DataFrame({"user": [196.0], "item": [2.0]})
    assert repr(triples(load_ratings(frame))) == "[(196, 2, 1.0)]"


def test_the_memory_limit_is_the_containers(tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text("0::/jobs/one\n")
    (tmp_path / "jobs" / "one").mkdir(parents=True)
    cache = f"active_anon 99\nactive_file {2**27}\ninactive_file {2**27}"
    files = {"max": 2**30, "current": 2**30 - 2**28, "stat": cache}
    for name, content in files.items():
        (tmp_path / "jobs" / f"memory.{name}").write_text(f"{content}\n")
    monkeypatch.setattr(checks, "_CGROUPS", tmp_path)
    monkeypatch.setattr(checks, "_OWN_CGROUPS", tmp_path / "cgroup")
    checks.require_memory(2**29, "This", "")
    with pytest.raises(MemoryError, match="0.5 GiB of memory"):
        checks.require_memory(2**29 + 1, "This", "")


@pytest.mark.parametrize("header", ["user,item,rating\n", ""])
@pytest.mark.parametrize("later", ['d,"w",2\n', ""])
def test_a_stray_quote_in_the_first_row_is_named(load, header, later):
    with pytest.raises(ValueError, match=f"line {1 + bool(header)}: a quote"):
        load(header + 'a,"x,3\nb,y,4\nc,z,5\n' + later)


@pytest.mark.parametrize("header", [None, True])
def test_a_grid_without_a_corner(load, header):
    found = triples(load("A,B\nann,1,2\nbo,3,4\n", layout="grid", header=header))
    assert found == [("ann", "A", 1), ("ann", "B", 2), ("bo", "A", 3), ("bo", "B", 4)]


@pytest.mark.parametrize(
    "content", ["u\t1 2\nv\t3\n", "u: 1,2\nv: 3\n", "user,items\nu,1,2\nv,3\n"]
)
def test_lists_as_they_are_written(load, content):
    assert triples(load(content, layout="lists")) == [("u", "1", 1), ("u", "2", 1), ("v", "3", 1)]


def test_skipping_never_moves_a_rating_or_keeps_only_the_odd_row(load):
    with pytest.warns(UserWarning, match="line 3, line 4"):
        found = load("1:\n5,3\n2\n6,4\n3:\n7,4\n", layout="blocks", bad_rows="skip")
    assert triples(found) == [("5", "1", 3), ("7", "3", 4)]
    lines = "".join(json.dumps({"user": user, "item": 1}) + "\n" for user in ("guest", 1, 2))
    assert triples(load(lines, bad_rows="skip")) == [("guest", 1, 1), (1, 1, 1), (2, 1, 1)]


def test_frames_of_unusual_types():
    frame = pd.DataFrame({"user": [1, 2], "item": [3, 4], "rating": np.float32([99.9, 2])})
    assert triples(load_ratings(frame, missing=99.9)) == [(2, 4, 2)]
    pivoted = frame[1:].pivot(index="user", columns="item")
    for each in pivoted, pivoted.astype(pd.SparseDtype(float, 0)):
        assert triples(load_ratings(each, layout="grid")) == [(2, 4, 2)]
