"""The surprise-mf command."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from surprise.model_selection import KFold, PredefinedKFold, cross_validate

from surprise_mf import ALS, IALS, SVDpp, load, load_ratings, make_ratings, ranking_metrics
from surprise_mf.cli.main import main
from surprise_mf.cli.output import print_csv, print_records
from surprise_mf.data.ids import Ids
from surprise_mf.io.descriptions import read_features
from surprise_mf.models.registry import MODELS


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = make_ratings(60, 40, 900).raw_ratings
    Path("r.csv").write_text(
        "user,item,rating,time\n" + "".join(f"{u},={i},{r},{t}\n" for u, i, r, t in rows)
    )
    Path("titles.csv").write_text(
        "title,item_id\n" + "".join(f'"@Book, {i}",={i}\n' for i in range(40))
    )

    def call(command, status=0):
        try:
            found = main(command.split())
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        assert "\r" not in printed.out + printed.err
        return printed.err if status else printed.out

    return call


def test_compare_says_what_it_read(run):
    printed = run("compare r.csv --folds 2 --set n_epochs=2 --stock")
    assert "timestamp = 'time'" in printed
    assert "900 ratings, 60 users, 40 items, scale 1 to 5, times 2020-" in printed
    assert len([line for line in printed.splitlines() if line.count("±") == 5]) == len(MODELS) + 1


def test_compare_reports_the_librarys_figures(run):
    (result, *others) = json.loads(run("compare r.csv -m svd++ timeSVD++,iALS --folds 3 --json"))[
        "results"
    ]
    wanted = cross_validate(
        SVDpp(random_state=0), load_ratings("r.csv"), cv=KFold(3, random_state=0)
    )
    assert (result["rmse"], result["mae_std"]) == (
        wanted["test_rmse"].mean(),
        wanted["test_mae"].std(),
    )
    assert [other["model"] for other in others] == [
        "TimeSVDpp",
        "IALS",
        "the mean",
        "bias baseline",
        "MostPopular",
        "Trending",
    ]


def test_compare_without_ratings_only_ranks(run):
    rows = list(csv.DictReader(io.StringIO(run("compare r.csv --rating none --time-split --csv"))))
    assert [row["model"] for row in rows] == [
        k.__name__ for k in MODELS.values() if k.task == "lists"
    ]
    assert "rmse" not in rows[0]


def test_a_given_test_file(run):
    header, *rows = Path("r.csv").read_text().splitlines(keepends=True)
    Path("train.csv").write_text("".join([header, *rows[:700]]))
    Path("test.csv").write_text("".join([header, *rows[700:], "stranger,=1,5,1600000000\n"]))
    printed = run("compare train.csv --test test.csv -m ials ials1 -k 5,10 --measures ndcg,rmse")
    ((trainset, testset),) = PredefinedKFold().split(load_ratings(("train.csv", "test.csv")))
    wanted = ranking_metrics(IALS(random_state=0).fit(trainset), testset, 5)["ndcg"]
    assert re.search(rf"IALS +{wanted:.4f} ± ", printed)
    assert "NDCG@10: " in printed and "not clearly ahead" in printed
    assert "2 users with no training data were left out" in printed
    found = json.loads(
        run("tune train.csv --test test.csv -m ials --trials 1 -k 5 --set random_state=0 --json")
    )
    assert found["test_score"] == wanted


def test_the_module_runs_on_generated_data():
    command = [sys.executable, "-m", "surprise_mf", "compare", "-m", "als", "--folds", "2"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "generated" in done.stdout
    assert done.stderr == ""


@pytest.mark.parametrize("verb", ["compare r.csv -m svd ials", "tune r.csv --trials 2"])
def test_plots(run, verb):
    pytest.importorskip("matplotlib")
    run(f"{verb} --folds 2 --plot out.png")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_tune_saves_the_winner(run):
    found = json.loads(
        run("tune r.csv -m ials --range n_factors=2,3 --range alpha=0.1:2 --trials 4 -o m --json")
    )
    assert (found["measure"], len(found["results"])) == ("ndcg", 4)
    assert load("m").alpha == found["best_params"]["alpha"]


def test_fit_recommend_explain(run):
    run("fit r.csv -m ALS --set n_factors=4 -o m")
    wanted = load("m").recommend("3", 2)
    found = json.loads(run("recommend m -n 2 3 --titles titles.csv --json"))
    assert [(row["item"], row["score"], row["title"]) for row in found] == [
        (iid, score, f"@Book, {iid[1:]}") for iid, score in wanted
    ]
    assert "because you rated" in run("explain m 3 =4 --titles titles.csv")
    assert json.loads(run("explain m 3 =4 --json"))["score"] == load("m").explain("3", "=4").score
    for command in "recommend m", "explain m 3 =4":
        rows = list(csv.DictReader(io.StringIO(run(f"{command} --titles titles.csv --csv"))))
        assert {(row["item"][:2], row["title"][:2]) for row in rows} == {("'=", "'@")}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("compare missing.csv", 1, "missing.csv: No such file"),
        ("compare r.csv -m svd+", 2, "no model is called"),
        ("compare r.csv --folds 1", 1, "--folds"),
        ("compare r.csv --measures auc", 1, "'auc'"),
        ("compare r.csv --plot out.txt", 1, ".png"),
        ("compare r.csv --timestamp none --time-split", 1, "needs a timestamp"),
        ("fit r.csv -o m --set n_factor=3", 1, "no parameter n_factor"),
        ("fit r.csv -o m --set n_factors=many", 1, "n_factors must be"),
        ("fit r.csv -o r.csv", 1, "holds the ratings"),
        ("fit r.csv -o nowhere/m", 1, "folder does not exist"),
        ("tune r.csv --range alpha=1:", 2, "LOW:HIGH"),
        ("fit r.csv -o m --rating item --item 2", 1, "Set --values for words, or set --missing"),
        ("fit r.csv -o m --rating item --item 2", 1, "set --bad-rows skip."),
        ("fit r.csv -o m --ordered --timestamp 3", 1, "--ordered takes the place"),
        ("recommend r.csv", 1, "not a surprise_mf model"),
    ],
)
def test_a_mistake_gets_one_line(run, command, status, cause):
    (line,) = run(command, status).splitlines()
    assert cause in line


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_fit_saves_although_nobody_reads_its_output(run):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "surprise_mf", "fit", "r.csv", "-o", "m"]
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == 0
    assert load("m").trainset.n_ratings == 900


def test_every_loading_option_reaches_the_reader(run):
    Path("g.csv").write_text("x,,A,B\nx,ann,like,-1\nx,bo,1,love\nx,cy,1,2,3\n")
    options = "--layout grid --skip-columns 1 --missing=-1 --values like=2,love=5 --bad-rows skip"
    run(f"fit g.csv -m als -o m {options} --header")
    assert load("m").trainset.build_testset() == [("ann", "A", 2), ("bo", "A", 1), ("bo", "B", 5)]


@pytest.mark.parametrize("cell", ["a;=1+1", "a\t@x", 'a;"+1', "a\r=1", "-2+3", " =1"])
def test_csv_cells_stay_text_however_the_line_is_split(cell, capsys):
    print_csv({"id": [cell, "a\rb"], "n": [-2.5, "-7"]})
    printed = capsys.readouterr().out
    _, (written, number), plain = csv.reader(io.StringIO(printed, newline=""))
    assert (written.replace("'", ""), number, plain) == (cell, "-2.5", ["a\rb", "-7"])
    assert not any(
        piece.lstrip(' "')[:1] in tuple("=+-@") for piece in re.split("[;\t\r]", written)
    )


def test_the_model_follows_the_purpose(run):
    assert "Saved NeighborIALS" in run("fit r.csv -o m")
    assert "Saved BayesianSVD" in run("fit r.csv -o m --for ratings --set n_epochs=8")
    assert "Saved BayesianSVD" in run("fit r.csv -o m --start-from m")
    assert "no rating to predict" in run("fit r.csv -o m --for ratings --rating none", 1)


def test_similar_predict_visitors_and_forget(run):
    run("fit r.csv -m als -o m")
    model = load("m")
    found = json.loads(run("similar m =4 =5 -n 3 --titles titles.csv --json"))
    assert [(row["item"], row["similarity"]) for row in found] == model.similar_items(
        ["=4", "=5"], 3
    )
    found = json.loads(run("recommend m --from =4 =5 --json"))
    assert [(row["item"], row["score"]) for row in found] == model.recommend_from(["=4", "=5"])
    Path("pairs.csv").write_text("item,user\n=4,3\n=4,nobody\n")
    found = json.loads(run("predict m pairs.csv --json"))
    assert [row["estimate"] for row in found] == [
        model.predict(u, "=4").est for u in ("3", "nobody")
    ]
    run("forget m 3")
    assert load("m").trainset.n_users == model.trainset.n_users - 1


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("item,kind,size\n", "={i},{kind},{size}\n"),
        ("", "={i}|{kind}|{size}\r\n"),
        ("Catalogue;;\nMade by;us;\n\nkind;size;item_id\n", "{kind};{size};={i}\n"),
        ("item,0,1\n", "={i},{kind},{size}\n"),
        (",sku,kind,size\n", '{i},={i},"{kind}",{size}\n'),
    ],
)
def test_features_come_from_a_file(run, head, line):
    sizes = [str(i / 4).replace(".", "," if ";" in line else ".") for i in range(44)] + ["NA"]
    lines = (line.format(i=i, kind="xyz"[i % 3], size=size) for i, size in enumerate(sizes))
    Path("f.csv").write_text(head + "".join(lines), newline="")
    assert "Read f.csv: item = " in run("fit r.csv -m als --item-features f.csv -o m")
    frame = pd.DataFrame({"a": list("xyz") * 15, "b": [*(i / 4 for i in range(44)), None]})
    expected = ALS(item_features=frame.rename(lambda i: f"={i}"), random_state=0)
    expected.fit(load_ratings("r.csv").build_full_trainset())
    assert load("m").recommend("3", 50) == expected.recommend("3", 50)


def test_features_are_compared_and_tuned_on_new_items(run):
    options = "r.csv --item-features titles.csv --cold-split items --folds 2"
    results = json.loads(run(f"compare {options} -m ials svd --json"))["results"]
    assert all(r["ndcg"] > 0.2 for r in results if "ndcg" in r)  # by chance, without features
    assert "Winner" in run(f"tune {options} -m als --trials 2")
    assert "only these models" in run("fit r.csv -m svd --item-features titles.csv -o m", 1)


@pytest.mark.parametrize("name", ["id", "tconst", "item"])
@pytest.mark.parametrize("is_index", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_ids_of_features_are_found_beside_an_index(name, is_index, suffix, tmp_path):
    frame = pd.DataFrame({name: range(1, 31), "kind": list("xyz") * 10, "size": 1.5})
    saved = frame.set_index(name) if is_index else frame[::-1].reset_index(drop=True)
    getattr(saved, f"to_{suffix}")(path := tmp_path / f"f.{suffix}")
    found = read_features(path, "item", Ids([str(i) for i in range(1, 25)]))
    assert list(found) == ["kind", "size"]
    assert found.rename(index=int)["kind"].to_dict() == frame.set_index(name)["kind"].to_dict()


def test_lists_for_what_comes_next(run):
    assert "Saved NextSVDpp" in run("fit r.csv --for next --set n_epochs=2 -o m")
    best = json.loads(run("recommend m --from =4 =9 -n 3 --json"))
    assert [row["item"] for row in best] == [
        i for i, _ in load("m").recommend_from(["=4", "=9"], 3)
    ]
    assert "--ordered" in run("fit r.csv --for next --timestamp none -o m", 1)
    assert "no time terms" in run("recommend m 3 --at 2021-01-01", 1)


def test_records_are_what_json_would_write(capsys):
    columns = {"id": ['a"%s', 1, 1.0, True, (2, "é")], "x": [1e-7, 2.0, 1e22, -0.5, 0.1]}
    for given in columns, columns | {"x": [float("inf")] * 5}, {"id": [], "x": []}:
        print_records(given)
        rows = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
        assert capsys.readouterr().out == json.dumps(rows, ensure_ascii=False) + "\n"


def test_predict_uses_each_rows_time(run):
    run("fit r.csv -m timesvd++ --set n_epochs=3 -o m")
    model, rows = load("m"), load_ratings("r.csv").raw_ratings
    for option, when in ("", "own"), ("--timestamp none", None), ("--at 2021-03-04", "2021-03-04"):
        found = json.loads(run(f"predict m r.csv --json {option}"))
        assert [row["estimate"] for row in found] == [
            model.predict(u, i, timestamp=time if when == "own" else when).est
            for u, i, _, time in rows
        ]
