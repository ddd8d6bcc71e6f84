"""NextSVDpp: its accuracy, and its speed beside SASRec."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import surprise_mf as mf

from .harness import HALF, SMALL, THREADS, avx2, best_time, duration, header, row


def _visits(data: Path, name: str) -> list[list[str]]:
    return [line.split()[1:] for line in (data / "next" / name).read_text().splitlines()]


def _fit(model: mf.NextSVDpp, visits: list[list[str]]) -> float:
    start = time.perf_counter()
    model.fit(mf.load_ratings(visits, layout="baskets", ordered=True).build_full_trainset())
    return time.perf_counter() - start


def _last_item(lists: list[list], visits: list[list[str]]) -> tuple[str, str]:
    """HR@10 and NDCG@10 of each visit's last item."""
    ranks = np.array([[*best, v[-1]].index(v[-1]) for best, v in zip(lists, visits, strict=True)])
    return f"{np.mean(ranks < 10):.4f}", f"{np.mean((ranks < 10) / np.log2(ranks + 2)):.4f}"


def _our_lists(model: mf.NextSVDpp, visits: list[list[str]]) -> list[list]:
    return [[item for item, _ in model.recommend_from(visit[:-1])] for visit in visits]


def next_item(data: Path) -> None:
    header("data", "hit rate", "NDCG@10 or MRR@20", "fit", "a visitor's list", "of NeighborIALS")
    for name in "beauty.txt", "ml-1m.txt", "diginetica.train.txt":
        visits, are_visits = _visits(data, name), "train" in name
        model, blind = (
            kind(random_state=0, n_threads=THREADS) for kind in (mf.NextSVDpp, mf.NeighborIALS)
        )
        with avx2():
            seconds = _fit(model, visits if are_visits else [visit[:-2] for visit in visits])
            blind.fit(model.trainset)
            asking = [
                lambda m=m, v=visits: [m.recommend_from(each) for each in v[:500]]
                for m in (model, blind)
            ]
            times = [duration(best_time(ask, 500).seconds) for ask in asking]
        if are_visits:
            tested = enumerate(_visits(data, name.replace("train", "test")))
            testset = [(f"test {k}", item, 1) for k, visit in tested for item in visit]
            found = mf.next_item_metrics(model, testset, 20, include_seen=True)
            scores = f"{found['hit_rate']:.4f}", f"{found['mrr']:.4f}"
        else:
            scores = _last_item(_our_lists(model, visits), visits)
        row(name, *scores, duration(seconds), *times)


def tomorrow(data: Path) -> None:
    kinds = mf.NextSVDpp, mf.NeighborIALS, mf.Trending, mf.MostPopular
    header("NDCG@10", *(kind.__name__ for kind in kinds))
    for name in SMALL, HALF:
        events = mf.load_ratings(data / name, rating=False)
        found = mf.compare(
            [kind(random_state=0) for kind in kinds], events, ["ndcg"], mf.TimeSplit()
        )
        row(name, *(f"{result['ndcg']:.4f}" for result in found.results))


def _as_dataset(visits: list[list[str]]):
    from rectools.dataset import Dataset

    rows = [(user, item, 1, k) for user, visit in enumerate(visits) for k, item in enumerate(visit)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "weight", "datetime"])
    return Dataset.construct(frame.assign(datetime=pd.to_datetime(frame.datetime, unit="D")))


def against_sasrec(data: Path) -> None:
    """RecTools' SASRec, with the sizes of the papers, gets twenty times our time on Beauty."""
    import torch
    from pytorch_lightning import Trainer, seed_everything
    from rectools.models import SASRecModel

    visits, model = _visits(data, "beauty.txt"), mf.NextSVDpp(random_state=0, n_threads=THREADS)
    training = [visit[:-2] for visit in visits]
    with avx2():
        seconds = _fit(model, training)
    header("model", "fit", "HR@10", "NDCG@10")
    row("NextSVDpp", duration(seconds), *_last_item(_our_lists(model, visits), visits))

    torch.set_num_threads(THREADS), seed_everything(0, verbose=False)
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    trainer = Trainer(max_epochs=-1, max_time={"seconds": 20 * seconds}, accelerator="cpu", **quiet)
    sizes = {"n_blocks": 2, "n_heads": 2, "n_factors": 64, "session_max_len": 20}
    peer = SASRecModel(**sizes, dropout_rate=0.5, lr=0.003, get_trainer_func=lambda: trainer)
    start = time.perf_counter()
    peer.fit(_as_dataset(training))
    seconds, asked = time.perf_counter() - start, _as_dataset([visit[:-1] for visit in visits])
    lists = peer.recommend(
        range(len(visits)), asked, 10, filter_viewed=True, on_unsupported_targets="ignore"
    )
    lists = lists.groupby("user_id").item_id.agg(list)
    lists = [lists.get(user, [None] * 10) for user in range(len(visits))]
    row("SASRec", duration(seconds), *_last_item(lists, visits))


def at_scale(data: Path) -> None:
    """Generated visits of 20 events, each of which steps a short way through the catalogue."""
    header("events", "items", "fit", "memory afterwards")
    for n_events in 2_000_000, 20_000_000:
        rng, n_items = np.random.default_rng(0), n_events // 100
        items = rng.integers(n_items, size=(n_events // 20, 1)) + rng.geometric(
            0.2, (n_events // 20, 20)
        ).cumsum(axis=1)
        frame = pd.DataFrame({"user": np.arange(n_events) // 20, "item": items.ravel() % n_items})
        trainset = mf.load_ratings(frame, ordered=True).build_full_trainset()
        with avx2():
            fitted = best_time(lambda own=trainset: mf.NextSVDpp(n_threads=THREADS).fit(own))
        memory = f"{psutil.Process().memory_info().rss / 2**30:.1f} GiB"
        row(f"{n_events:,}", f"{n_items:,}", duration(fitted.seconds), memory)
