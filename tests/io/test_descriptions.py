"""Features and titles, from files as people save them and from other libraries' tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import quick
from numpy.testing import assert_allclose

from surprise_mf import ALS
from surprise_mf.data.ids import Ids
from surprise_mf.io.descriptions import read_features, read_titles

FILMS = pd.DataFrame(
    {"item": range(1, 9), "title": [f"Film, “{k}”" for k in range(8)], "year": 2000}
)
IDS = Ids([str(k) for k in range(1, 9)])
SAVERS = {
    "a.csv": lambda path: FILMS.to_csv(path),
    "b.csv": lambda path: FILMS.to_csv(path, sep=";", header=False, index=False, encoding="cp1252"),
    "c.csv.gz": lambda path: FILMS.astype({"item": float}).iloc[:, ::-1].to_csv(path, index=False),
    "d.txt": lambda path: path.write_text(
        "My films\n\n" + FILMS.to_csv(sep="|") + "|Total||8\n", "utf-16"
    ),
    "e.xlsx": FILMS.to_excel,
    "f.json": lambda path: FILMS.to_json(path, orient="records"),
    "g.jsonl": lambda path: FILMS.to_json(path, orient="records", lines=True),
    "h.parquet": FILMS.set_index("item").to_parquet,
}


@pytest.mark.parametrize("name", SAVERS)
def test_titles_however_they_are_saved(name, tmp_path):
    SAVERS[name](tmp_path / name)
    assert read_titles(tmp_path / name, IDS) == dict(zip(IDS.raw, FILMS.title, strict=True))


@pytest.mark.parametrize("line", ["{},1999,{}\n", "{} {}\n", "{:.2e}::{}::Drama\n"])
def test_a_title_may_hold_the_separator(line, tmp_path):
    titles = dict.fromkeys(IDS.raw, "Up there") | {"3": "Paris, Texas"}
    (tmp_path / "t").write_text("".join(line.format(int(k), v) for k, v in titles.items()))
    assert read_titles(tmp_path / "t", IDS) == titles


def test_bad_rows_and_few_matches_are_reported(tmp_path):
    (path := tmp_path / "t.csv").write_text("item,title\n1,Up\n,Lost\n70,a\n71,b\n72,c\n")
    with pytest.raises(ValueError, match="line 3: the item is empty"):
        read_features(path, "item", IDS)
    with pytest.warns(UserWarning, match="Skipped 1"), pytest.warns(UserWarning, match="Only 1 of"):
        assert read_titles(path, IDS) == {"1": "Up"}


def biases(features, trainset):
    return quick(ALS, item_features=features).fit(trainset).bi


@pytest.mark.parametrize(
    "form", ["${:,.2f}".format, lambda p: f"{p:_.2f} €".replace("_", " ").replace(".", ",")]
)
def test_formatted_numbers_are_numbers(form, split):
    prices = pd.DataFrame({"price": np.arange(90) * 37.5 + 900})
    model = quick(ALS, item_features=prices.map(form)).fit(split[0])
    assert_allclose(model.bi, biases(prices, split[0]), atol=1e-6)
    model.fold_in_item("text", features={"price": form(1200)})
    model.fold_in_item("number", features={"price": 1200})
    assert model.predict(3, "text").est == model.predict(3, "number").est


def test_features_from_any_table_and_with_a_row_for_each_tag(split, tmp_path):
    wide = pd.DataFrame({"tag": [["a", "b"], ["c"], ["b", "c"]] * 30, "size": np.arange(90) / 4})
    long = wide.explode("tag").rename_axis("item")
    long.to_csv(path := tmp_path / "f.csv")
    other = pl.from_pandas(long.reset_index())
    for features in long, path, other, other.lazy(), other.to_arrow():
        assert_allclose(biases(features, split[0]), biases(wide, split[0]), atol=1e-6)
    with pytest.raises(ValueError, match="id 0 twice.*'size'"):
        biases(long.assign(size=range(len(long))), split[0])
    with pytest.warns(UserWarning, match="of the ids in item_features"):
        biases(wide.set_axis(range(80, 170)), split[0])
