"""An argument is read as it was meant, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import quick, tastes
from numpy.testing import assert_allclose, assert_array_equal

from surprise_mf import ALS, IALS, NeighborIALS, RankALS, TimeSVDpp, load_ratings

COLUMNS = [pa.array, pl.Series, pd.Index, lambda ids: pa.chunked_array([ids[:1], ids[1:]])]


@pytest.fixture(scope="module")
def likes():
    return load_ratings(tastes(0)).build_full_trainset()


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("spelling", [int, str])
def test_columns_of_any_library_are_ids(column, spelling, split):
    model, ids = quick(TimeSVDpp).fit(split[0]), column([spelling(3), spelling(4)])
    times = [1_600_000_000, 1_650_000_000]
    expected = model.predict_many([3, 4], [3, 4], timestamp=times)
    assert_array_equal(model.predict_many(ids, ids, timestamp=column(times)), expected)
    assert model.recommend(5, candidates=ids) == model.recommend(5, candidates=[3, 4])
    assert model.recommend_from(ids) == model.recommend_from([3, 4])


@pytest.mark.parametrize("name", ["candidates", "exclude"])
def test_tables_and_masks_are_not_taken_for_something_else(name, likes):
    model = quick(IALS).fit(likes)
    stock = pd.DataFrame({"item": [iid for iid, _ in model.recommend(3, 3)], "stock": 0})
    expected = model.recommend(3, **{name: stock.item.tolist()})
    assert model.recommend(3, **{name: stock[["item"]]}) == expected
    assert model.recommend(3, **{name: stock.assign(customer_id=3)}) == expected
    for wrong, cause in (
        (stock, "name two of them"),
        (stock.set_index("item").assign(year=2020), "name two of them"),
        (stock.set_index("item").stock, "ids in its index"),
        (stock.stock == 0, "mask"),
        (np.arange(300) > 100, "mask"),
        (pa.array([True, False]), "mask"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.recommend(3, **{name: wrong})


def test_a_history_from_a_table(split):
    model = quick(ALS).fit(split[0])
    rows = pd.DataFrame({"user": 7, "rating": [5, 1], "item": [4, 9]})
    assert model.recommend_from(rows) == model.recommend_from([(4, 5), (9, 1)])
    assert model.recommend_from(rows.set_index("item").rating) == model.recommend_from(rows)
    for ids in rows.item, rows[["user", "item"]]:
        assert model.recommend_from(ids) == model.recommend_from([4, 9])
    with pytest.raises(ValueError, match="ids or values"):
        model.recommend_from(pd.Series([4, 9]))


def test_a_time_is_used_or_refused(model):
    calls = (
        lambda **at: model.predict(3, 4, **at),
        lambda **at: model.predict_many([3], [4], **at),
        lambda **at: model.recommend(3, **at),
        lambda **at: model.recommend_all(**at),
        lambda **at: model.recommend_from([4], **at),
    )
    for call in calls:
        if type(model).__name__ in ("TimeSVDpp", "BayesianSVD"):
            assert len(call(timestamp="2021-01-01"))
        else:
            with pytest.raises(ValueError, match="no time terms"):
                call(timestamp="2021-01-01")


@pytest.mark.parametrize("kind", [IALS, RankALS, NeighborIALS])
def test_a_light_like_fades_out(kind, likes):
    model = kind(12, random_state=0).fit(likes)

    def scores(*history):
        return pd.Series(dict(model.recommend_from(history, 300, exclude=[1]))).sort_index()

    gaps = [np.linalg.norm(scores(0, (1, w)) - scores(0)) for w in (0.001, 0.3, 1)]
    assert gaps[0] < gaps[1] < gaps[2]
    assert gaps[0] < (0.6 if kind is RankALS else 0.02) * gaps[2]  # RankALS scales by the length
    model.fold_in("new", [0, (1, 0.3)])
    items, values = zip(*model.recommend("new", 5), strict=True)
    assert_allclose(values, scores(0, (1, 0.3))[list(items)], atol=1e-6)
    assert_allclose(values, model.predict_many(["new"] * 5, items), atol=1e-6)
    assert_allclose(values, model.recommend_all(5, users=["new"]).score, atol=1e-6)
    assert model.explain("new", items[0]).remainder == pytest.approx(0, abs=1e-5)


def test_without_factors_related_items_follow_the_links(likes):
    model = NeighborIALS(8, mix=0, popularity=False, random_state=0).fit(likes)
    assert dict(model.similar_items(0, 5)) == pytest.approx(dict(model.recommend_from([0], 5)))
    with pytest.raises(ValueError, match="mix=0"):
        model.similar_users(3)
