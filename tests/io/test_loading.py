"""load_ratings on files as people save them, and on other sources."""

import gzip
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import surprise
from helpers import quick
from surprise.model_selection import (
    KFold,
    LeaveOneOut,
    PredefinedKFold,
    ShuffleSplit,
    cross_validate,
)

from surprise_mf import SVD, TimeSVDpp, load_ratings, make_ratings
from surprise_mf.io.text import decoding

TIMES = [1584144000, 1609545600, 1637798400]  # 14 March 2020, 2 January and 25 November 2021
ROWS = [("007", "é1", 4.5, TIMES[0]), ("7", "NA", 3.0, TIMES[1]), ("007", "034X", 1.0, TIMES[2])]
HEADER = "user,item,rating,timestamp\n"


def body(sep=",", end="\n", cell=str, times=TIMES):
    return "".join(
        sep.join(map(cell, (*row[:3], t))) + end for row, t in zip(ROWS, times, strict=True)
    )


@pytest.fixture
def read(tmp_path):
    def write_and_load(content, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_ratings(tmp_path / name, **options).raw_ratings

    return write_and_load


SAVED_AS = {
    **{f"sep {sep!r}": body(sep) for sep in ("\t", ",", ";", "::", "|", " ", "   ", ", ")},
    **{f"header {sep!r}": HEADER.replace(",", sep) + body(sep) for sep in ("\t", ",", "::", " ")},
    **{f"end {end!r}": body(end=end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n , ,\n")},
    **{name: (HEADER + body()).encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "no last line end": body().strip(),
    "title": "My ratings\n\n" + HEADER + body(),
    "title with a comma": "Ratings, spring 2021\n" + body(),
    "padded title": "Export,,,\nMade,2021-05-01,,\n,,,\n" + HEADER + body(),
    "title above spaces": "All of my old book ratings\n" + body(" "),
    "comment": "# user item rating time\n" + body("\t"),
    "quotes": body(";", cell=lambda cell: f'"{cell}"'),
    "spaced quotes": body(", ", cell=lambda cell: f'"{cell}"'),
    "decimal commas": body(";").replace(".", ","),
    "decimal commas and spaces": body(" ").replace(".", ","),
    "quoted decimal commas": body(cell=lambda cell: f'"{cell}"').replace(".", ","),
    "unknown names": "wer,was,note,wann\n" + body(),
    "any order": "Date,Book-Rating,ISBN,User-ID\n"
    + "".join(f"{t},{r},{i},{u}\n" for u, i, r, t in ROWS),
    "row numbers": "," + HEADER + "".join(f"{k},{line}\n" for k, line in enumerate(body().split())),
    "R's row names": HEADER + "".join(f"{k},{line}\n" for k, line in enumerate(body().split(), 1)),
    "reviews": HEADER[:-1] + ",review\n" + body(end=',"Good; well,\n""fine"""\n'),
    "last cells left out": HEADER[:-1] + ",note\n" + body(),
    "milliseconds": body(times=[1000 * t for t in TIMES]),
    "grouped digits": body(";", times=[f"{t:,}" for t in TIMES]),
    "stray quotes": HEADER.replace(",", "\t")[:-1] + "\tnote\n" + body("\t", '\t"a\n'),
    "pandas' column numbers": ",0,1,2,3\n" + "".join(f"5,{line}\n" for line in body().split()),
    "per cent comments": "% bip weighted\n% 3 2 3\n" + body(" "),
    "zones": body(times=["2020-03-14 01:00:00 GMT+1", "2021-01-02 00:00 UTC", "2021-11-25"]),
    "compact times": body(times=[20200314000000, 20210102000000, 20211125000000]),
    "ISO dates": body(times=["2020-03-14", "2021-01-02 00:00:00", "2021-11-25T01:00:00+01:00"]),
    "day first": body(times=["14/03/2020", "02/01/2021", "25/11/2021"]),
    "month first": body(times=["3/14/2020", "1/2/2021", "11/25/2021"]),
    "month names": body(times=["14 Mar 2020", "2 Jan 2021", "25 November 2021"]),
    "compact dates": body(times=[20200314, 20210102, 20211125]),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_form_gives_the_same_rows(read, content):
    assert read(content) == ROWS


def test_archives(read, tmp_path):
    assert read(gzip.compress(body().encode()), "ratings.csv.GZ") == ROWS
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr("data/ratings.csv", body())
        archive.writestr("__MACOSX/data/._ratings.csv", "junk")
    assert load_ratings(tmp_path / "one.zip").raw_ratings == ROWS
    with pytest.raises(ValueError, match="cut.gz"):
        read(gzip.compress(body().encode())[:-9], "cut.gz")


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (
            '"User-ID";"ISBN";"Book-Rating"\n"17";"034545104X";"8"\n',
            [("17", "034545104X", 8, None)],
        ),
        (
            "ann,Toy Story\nbo,The Big Short\n",
            [("ann", "Toy Story", 1, None), ("bo", "The Big Short", 1, None)],
        ),
        ('"17";"0155\\"";"5"\n', [("17", '0155"', 5, None)]),
        ("userID,artistID,tagID\n1,2,3\n", [("1", "2", 1, None)]),
        ("user,item,rating\n1,2,True\n1,3,false\n", [("1", "2", 1, None), ("1", "3", 0, None)]),
        ("user,item\n1,2\n", [("1", "2", 1, None)]),
        ("1 2 1600000000\n", [("1", "2", 1, 1600000000)]),
        ("userId,movieId,title,rating,year\n1,2,Up,-3,2009\n", [("1", "2", -3, None)]),
        ("1,2,3,good\n4,5,1,bad\n", [("1", "2", 3, None), ("4", "5", 1, None)]),
        ("ann,up,3\nbo,up,4\n", [("ann", "up", 3, None), ("bo", "up", 4, None)]),
    ],
)
def test_other_layouts(read, content, rows):
    assert read(content) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Ñandú", "naïve’s", "£5", "Åsa Öberg", "ß", "Größe"])
def test_one_accent_deep_in_a_file(read, encoding, word):
    assert read(("1,2,3\n" * 200_000 + f"1,{word},3\n").encode(encoding))[-1][1] == word


def test_blocks_join_up(read, monkeypatch):
    content = HEADER[:-1] + ",review\n" + body(end=',"two\nlines"\n') * 50
    monkeypatch.setattr(decoding, "_BLOCK", 37)
    assert read(content) == ROWS * 50
    with pytest.raises(ValueError, match="line 302, field 3"):
        read(content + "1,2,x,3,\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n\n4,5,five\n6,7,1\n", "line 3, field 3: the rating 'five' is not a number"),
        ("1,2,x\n4,5,5\n6,7,1\n", "line 1, field 3"),
        ("1,2\n4,5,5\n6,7,1\n", "line 1, field 3: the rating ''"),
        ("1,2,3\n4,,5\n", "line 2, field 2: the item '' is empty"),
        ("1,2,3\n4,5,nan\n", "line 2, field 3.*finite"),
        ("1,2,3\n4,5,1e99\n", "line 2.*limit"),
        ("user,item,rating\n1,2,3,5\n", "line 2 has 4 fields, not 3"),
        ("1,2,3\n4,5,1\nuser,item,rating\n6,7,1\n", "line 3, field 3"),
        ('1,2,3,a\n4,5,1,"b\nmore\n8,9,1,"d"\n', "line 2: a quote"),
        ("ann,up,\nbo,up,4\ncy,up,5\n", "line 1, field 3"),
        ("u1,,\nu2,i1,4\nu3,i1,5\n", "line 1"),
        ("0,1,2\n196,242,3\n", "Set header"),
        ("3,-7.82,8.79,-9.66\n2,1.5,2.5,99\n", "user by item"),
        ("user,Alien,Brazil,Cars\n1,2,3,4\n", "user by item"),
        ("user;item;plays\n1;2;1.234\n2;3;12\n", "Set decimal"),
        (HEADER + "1,2,3,10:00:00\n", "not a time"),
        (body(times=["01/02/2024", "03/04/2024", "05/05/2024"]), "line 1, field 4.*Set dayfirst"),
        (body(times=["13/02/2024", "14/04/2024", "05/25/2024"]), "line 3, field 4.*dayfirst"),
        (body(times=[TIMES[0], "", TIMES[1]]), "line 2, field 4.*not a time"),
        (HEADER + body(times=[43904, 44198, 44525]), "Set time_unit"),
        ("1;2;1,234\n3;4;5\n", "Set decimal"),
        ("user,item,a,b\n1,2,3,4\n", "cannot tell the rating.*Set rating"),
        ("name,m1,m2,m3,m4\nann,1,2,3,4\n", "user by item"),
        ("", "no rows"),
        (HEADER, "no rows"),
        ("1\n2\n", "Set sep"),
        (b"\x89PNG\0\0\0\1", "not delimited text|Set encoding"),
        ("1,2,3\n" * 400 + "1," + "x" * 10**6 + ",3\n", "line 401 is longer"),
    ],
    ids=lambda value: str(value)[:30].encode("unicode_escape").decode(),
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_override_guesses(read):
    assert read("1,2,3,01/02/1970\n", dayfirst=True)[0][3] == 31 * 86400
    assert read("1,2,3,01/02/1970\n", dayfirst=False)[0][3] == 86400
    assert read(HEADER + body(times=[43904, 44198, 44525]), time_unit="excel") == ROWS
    assert [read("1;2;1,234\n", decimal=mark)[0][2] for mark in ".,"] == [1234, 1.234]
    assert read("a,b,c\n1,2,3\n", user="c", item=0, rating=False) == [("3", "1", 1, None)]
    assert read("9~9~9\n0~1~2\n3~4~5\n", sep="~", skip_lines=1, header=True) == [
        ("3", "4", 5, None)
    ]
    assert read("я,2,3,x\n".encode("koi8-r"), encoding="koi8-r", timestamp=False) == [
        ("я", "2", 3, None)
    ]
    for name in "user", "duplicates", "rating_scale", "encoding", "decimal", "time_unit":
        with pytest.raises(ValueError, match=name):
            read(body(), **{name: "wrong"})


@pytest.mark.parametrize(("how", "value"), [("last", 1), ("mean", 2), ("sum", 6)])
def test_duplicates(read, how, value):
    content = "user,item,rating,time\na,x,3,1\nb,y,4,2\na,x,2,3\na,x,1,4\na,y,5,5\n"
    assert len(read(content)) == 5
    assert read(content, duplicates=how) == [
        ("b", "y", 4, 2),
        ("a", "x", value, 4),
        ("a", "y", 5, 5),
    ]


def test_frames_and_parquet(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["user_id", "item_id", "stars", "date"])
    frame["date"] = pd.to_datetime(frame["date"], unit="s")
    frame.iloc[:, ::-1].to_parquet(tmp_path / "ratings.parquet")
    for source in frame, frame.astype(str), frame.astype("category"), tmp_path / "ratings.parquet":
        assert load_ratings(source).raw_ratings == ROWS
    assert (
        load_ratings(frame.set_index("user_id")).raw_ratings
        == load_ratings(ROWS).raw_ratings
        == ROWS
    )
    frame.iloc[[2, 0, 1], :2].to_parquet(tmp_path / "pairs.parquet")
    assert load_ratings(tmp_path / "pairs.parquet").reader.rating_scale == (1, 1)
    with pytest.raises(ValueError, match="cannot tell the rating.*'price'"):
        load_ratings(frame.rename(columns={"stars": "price"}).assign(size=3))
    assert load_ratings(frame).reader.rating_scale == (1, 4.5)
    assert load_ratings(frame, rating_scale=(0, 10)).build_full_trainset().rating_scale == (0, 10)
    assert load_ratings(pd.DataFrame([(5, 6, 0.1)])).raw_ratings == [(5, 6, 0.1, None)]
    with pytest.raises(ValueError, match="row 1, field 1.*missing"):
        load_ratings(frame.assign(user_id=["a", None, "b"]))


def test_matrices():
    dense = [[0, 2, 0], [np.nan, 0, 0], [5, 0, -1]]
    for source in dense, np.array(dense), scipy.sparse.csr_array(np.nan_to_num(dense)):
        assert load_ratings(source).raw_ratings == [
            (0, 1, 2, None),
            (2, 0, 5, None),
            (2, 2, -1, None),
        ]
    with pytest.raises(ValueError, match="row 0, column 1"):
        load_ratings([[1, np.inf]])
    with pytest.raises(TypeError, match="DataFrame"):
        load_ratings({1: 2})
    with pytest.raises(ValueError, match="rows of user, item and rating.*layout"):
        load_ratings(np.arange(300).reshape(100, 3))


@pytest.fixture
def file_and_stock(tmp_path):
    path = tmp_path / "ratings.tsv"
    path.write_text(
        "".join("{}\t{}\t{}\t{}\n".format(*row) for row in make_ratings(40, 30).raw_ratings)
    )
    return path, surprise.Dataset.load_from_file(
        path, surprise.Reader(line_format="user item rating timestamp")
    )


@pytest.mark.parametrize("splitter", [KFold, ShuffleSplit, LeaveOneOut])
def test_same_folds_and_inner_ids_as_stock(file_and_stock, splitter):
    path, stock = file_and_stock
    ours, theirs = (
        [(d.build_full_trainset(), []), *splitter(2, random_state=0).split(d)]
        for d in (load_ratings(path), stock)
    )
    for (trainset, testset), (wanted, wanted_testset) in zip(ours, theirs, strict=True):
        assert testset == wanted_testset
        for name in "ur", "ir", "_raw2inner_id_users", "_raw2inner_id_items", "global_mean":
            assert getattr(trainset, name) == getattr(wanted, name)
        assert trainset.build_testset() == wanted.build_testset()


@pytest.mark.parametrize(
    "algo", [surprise.KNNBaseline(verbose=False), surprise.SlopeOne(), surprise.NMF(random_state=0)]
)
def test_stock_algorithms_accept_our_data(file_and_stock, algo):
    path, stock = file_and_stock
    ours, theirs = (
        cross_validate(algo, d, cv=KFold(2, 0))["test_rmse"] for d in (load_ratings(path), stock)
    )
    assert ours.tolist() == theirs.tolist()


def test_stock_datasets_and_predefined_folds(file_and_stock):
    path, stock = file_and_stock
    rows = load_ratings(path).raw_ratings
    assert load_ratings(stock).raw_ratings == rows
    for source in (
        (path, path),
        [(str(path), path)],
        surprise.Dataset.load_from_folds([(path, path)], stock.reader),
    ):
        ((trainset, testset),) = PredefinedKFold().split(load_ratings(source))
        assert [(u, i, r, r.timestamp) for u, i, r in testset] == rows
        assert sorted(trainset.timestamps) == sorted(row[3] for row in rows)


def test_lists_are_built_on_demand_and_then_rule(data):
    trainset = data.build_full_trainset()
    quick(SVD).fit(trainset).recommend_all()
    assert not {"raw_ratings", "ur", "ir"} & {*vars(data), *vars(trainset)}
    random.Random(1).shuffle(data.raw_ratings)
    assert (
        data.build_full_trainset().to_raw_uid(0) == data.raw_ratings[0][0] != trainset.to_raw_uid(0)
    )
    data.raw_ratings = data.raw_ratings[:100]
    assert data.build_full_trainset().n_ratings == 100


def test_edits_to_ur_are_honoured(data):
    trainset = data.build_full_trainset()
    assert trainset.ur and quick(TimeSVDpp).fit(trainset).day.any()
    for u, ratings in trainset.ur.items():
        trainset.ur[u] = [(i, 1.0) for i, _ in ratings]
    assert quick(SVD).fit(trainset).predict(3, 4).est < 1.1
    assert {r for *_, r in trainset.build_testset()} == {1}


@pytest.mark.parametrize("shape", [(500, 400, 5000), (20, 10, 190)])
def test_make_ratings(shape):
    rows = make_ratings(*shape).raw_ratings
    assert (
        rows == make_ratings(*shape).raw_ratings != make_ratings(*shape, random_state=1).raw_ratings
    )
    assert len({row[:2] for row in rows}) == len(rows) == shape[2]
    assert {row[2] for row in rows} == {1, 2, 3, 4, 5}
    with pytest.raises(ValueError, match="n_ratings"):
        make_ratings(2, 2, 5)
