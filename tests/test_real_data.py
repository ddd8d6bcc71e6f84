"""Accuracy on real ratings. Run with --data=FOLDER; docs/benchmarks.md lists the files."""

from functools import cache
from itertools import islice

import numpy as np
import pytest
import surprise
from helpers import estimates, rmse
from surprise.model_selection import KFold, train_test_split

import surprise_mf as mf

BOOKS, SMALL, LARGE, HALF = "book_ratings.dat", "ml-100k.data", "ml-1m.tsv", "ml-1m-half.dat"


@cache
def folds(path, count=5, rating=None):
    return list(islice(KFold(5, random_state=0).split(mf.load_ratings(path, rating=rating)), count))


def mean_rmse(model, splits):
    return np.mean([rmse(model.fit(trainset), testset) for trainset, testset in splits])


@pytest.mark.parametrize(
    ("kind", "name", "count", "limit"),
    [
        *(
            (kind, *case)
            for kind in (mf.ALS, mf.ALS1)
            for case in [(SMALL, 5, 0.912), (BOOKS, 5, 1.48), (LARGE, 5, 0.852)]
        ),
        (mf.TimeSVDpp, SMALL, 5, 0.906),
        (mf.BayesianSVD, SMALL, 5, 0.870),
        (mf.BayesianSVD, BOOKS, 5, 1.475),
        (mf.BayesianSVD, LARGE, 1, 0.823),
    ],
)
def test_rmse(data_folder, kind, name, count, limit):
    assert mean_rmse(kind(random_state=0), folds(data_folder / name, count)) <= limit


@pytest.mark.parametrize(
    ("kind", "name", "floor"),
    [
        (mf.IALS, SMALL, 0.42),
        (mf.IALS1, SMALL, 0.42),
        (mf.IALS, LARGE, 0.4),
        (mf.IALS1, LARGE, 0.4),
        (mf.RankALS, SMALL, 0.41),
        (mf.RankALS, LARGE, 0.389),
        (mf.NeighborIALS, SMALL, 0.452),
        (mf.NeighborIALS, LARGE, 0.445),
    ],
)
def test_ndcg(data_folder, kind, name, floor):
    ((trainset, testset),) = folds(data_folder / name, 1, False)
    assert mf.ranking_metrics(kind(random_state=0).fit(trainset), testset)["ndcg"] >= floor


@pytest.mark.parametrize("name", [BOOKS, SMALL])
@pytest.mark.parametrize("kind", [mf.IALS, mf.IALS1, mf.RankALS])
def test_ranking_models_beat_the_mean(data_folder, kind, name):
    splits = folds(data_folder / name)
    assert mean_rmse(kind(random_state=0), splits) < mean_rmse(mf.SVD(0, 0), splits)


def test_times_help(data_folder):
    splits = folds(data_folder / HALF)
    untimed = mean_rmse(mf.TimeSVDpp(random_state=0, time_terms=()), splits)
    assert mean_rmse(mf.TimeSVDpp(random_state=0), splits) <= untimed - 0.002


def test_mf_on_books(data_folder):
    trainset, testset = train_test_split(mf.load_ratings(data_folder / BOOKS), 0.25, random_state=0)
    model = mf.MF(
        n_factors=3, n_epochs=60, init_mean=0, lr_all=0.005, reg_all=0.2, random_state=0
    ).fit(trainset)
    assert surprise.accuracy.mae(model.test(testset)) == pytest.approx(1.4324, abs=0.001)


@pytest.mark.parametrize(
    ("model", "name"), [("SVD", LARGE), ("SVD", BOOKS), ("SVDpp", SMALL), ("SVDpp", BOOKS)]
)
def test_predictions_equal_surprises(data_folder, model, name):
    ((trainset, testset),) = folds(data_folder / name, 1)
    stock = estimates(getattr(surprise, model)(random_state=0).fit(trainset), testset)
    for dtype, tolerance in (np.float32, 1e-3), (np.float64, 1e-8):
        ours = estimates(getattr(mf, model)(random_state=0, dtype=dtype).fit(trainset), testset)
        assert np.abs(ours - stock).max() < tolerance


def test_related_films_are_well_known_and_share_genres(data_folder):
    lines = (data_folder / "ml-100k/u.item").read_text("latin-1").splitlines()
    genres = {line.split("|")[0]: np.array(line.split("|")[5:], int) for line in lines}
    trainset = mf.load_ratings(data_folder / SMALL).build_full_trainset()
    counts = dict(zip(trainset.ids[1].raw, trainset.item_counts, strict=True))
    model = mf.ALS(random_state=0).fit(trainset)
    pairs = [(i, j) for i in counts if counts[i] >= 100 for j, _ in model.similar_items(i)]
    assert np.mean([counts[j] <= 5 for _, j in pairs]) < 0.1
    assert np.mean([genres[i] @ genres[j] > 0 for i, j in pairs]) > 0.6


def test_intervals(data_folder):
    ((trainset, testset),) = folds(data_folder / SMALL, 1)
    predictions = mf.BayesianSVD(random_state=0).fit(trainset).test(testset)
    assert (
        0.87
        <= np.mean([abs(p.est - p.r_ui) <= 1.645 * p.details["std"] for p in predictions])
        <= 0.93
    )


@pytest.mark.parametrize("kind", [mf.SVDpp, mf.TimeSVDpp, mf.BayesianSVD])
def test_nightly_refits_keep_up_with_a_fresh_fit(kind, data_folder):
    trainset, testset = next(KFold(5, 0).split(mf.load_ratings(data_folder / "ml-100k.data")))
    model = None
    for share in np.linspace(0.7, 1, 31):
        rows = trainset.table.select(np.arange(int(share * trainset.n_ratings))).renumbered()
        model = kind(random_state=int(100 * share)).fit(trainset.with_table(rows), start_from=model)
    assert rmse(model, testset) < rmse(kind(random_state=0).fit(trainset), testset) + 0.003


def test_folded_items_do_not_flood_the_lists_of_a_short_fit(data_folder):
    trainset = mf.load_ratings(data_folder / "ml-100k.data").build_full_trainset()
    model = mf.BayesianSVD(n_epochs=10, random_state=0).fit(trainset)
    for k in range(20):
        model.fold_in_item(f"new {k}", [str(u) for u in range(3 * k + 1, 3 * k + 4)])
    assert model.recommend_all().item.str.startswith("new").mean() < 0.15


def test_the_next_item_on_beauty(data_folder):
    lines = (data_folder / "next/beauty.txt").read_text().splitlines()
    visits = [line.split()[1:] for line in lines]
    data = mf.load_ratings([visit[:-2] for visit in visits], layout="baskets", ordered=True)
    model = mf.NextSVDpp(random_state=0).fit(data.build_full_trainset())
    ranks = np.array([[*dict(model.recommend_from(v[:-1])), v[-1]].index(v[-1]) for v in visits])
    assert np.mean((ranks < 10) / np.log2(ranks + 2)) > 0.058
