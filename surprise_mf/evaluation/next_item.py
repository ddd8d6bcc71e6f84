"""Measures how well a model foretells each next event of held-out visits."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..data.ids import UNKNOWN
from ..data.rows import pair_keys
from ..data.table import ITEMS, USERS
from ..io.load import as_testset
from ..models.model import Model
from ..scoring.top_n import NOTHING
from .lists import Lists
from .ranking import Protocol, measured


def _cases(model: Model, testset: Iterable) -> Iterable[tuple[list, Any]]:
    """For each like that follows other events: those, from training on, and its item."""
    data, visits = model.fitted.data, dict[Any, list]()
    rows = sorted(as_testset(testset), key=lambda row: getattr(row[2], "timestamp", 0))
    for uid, iid, value in rows:
        if uid not in visits:
            user = data.ids[USERS].find(uid)
            items, values = data.history(USERS, user)[:2] if user >= 0 else (NOTHING, NOTHING)
            visits[uid] = list(zip(data.ids[ITEMS].take(items), values.tolist(), strict=True))
        if visits[uid] and value > data.like_above:
            yield visits[uid], iid
        visits[uid].append((iid, float(value)))


def next_item_metrics(
    model: Model, testset: Iterable, k: int | Sequence[int] = 10, *, include_seen: bool = False
) -> dict[str, float]:
    """Asks for a list after every prefix of each test user's events, with the next one as target.

    A prefix follows any events that the user has in training. Returns the measures of
    `ranking_metrics`, as means over the `n_cases` prefixes.

    Args:
        model: Any fitted model of this package.
        testset: (user, item, rating) triples or a table. Events are taken in order of time or, if
            they have none, of their rows.
        k: The length of the lists, or several lengths. Default: 10.
        include_seen: Whether items of the prefix may be listed, and be targets. Default: False.

    Example:
        >>> from surprise_mf import NextSVDpp, TimeSplit, make_ratings, next_item_metrics
        >>> trainset, testset = next(TimeSplit(at="2022-08-01").split(make_ratings(200, 100)))
        >>> hit_rate = next_item_metrics(NextSVDpp().fit(trainset), testset, k=20)["hit_rate"]
    """
    if not isinstance(model, Model):
        raise TypeError("next_item_metrics needs a model that has recommend_from.")
    protocol, ids = Protocol(k, include_seen=include_seen), model.fitted.data.ids[ITEMS]
    longest, targets, lists = max(protocol.cutoffs), [], []
    for history, iid in _cases(model, testset):
        if not include_seen and any(iid == seen for seen, _ in history):
            continue
        n, best = longest + 1, list[tuple]()
        while not best or (len(best) == n // 8 and best[-1][1] == best[longest - 1][1]):
            best, n = (
                model.recommend_from(history, n, include_seen=include_seen) or [(None, 0)],
                8 * n,
            )
        lists.append(
            (ids.find_all([item for item, _ in best]), np.array([s for _, s in best], float))
        )
        targets.append(len(ids) if (item := ids.find(iid)) == UNKNOWN else item)
    if not targets:
        raise ValueError("No test user has a like that follows another event of theirs.")

    def by_length() -> Lists:
        lengths = np.array([len(items) for items, _ in lists])
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            yield rows, *(np.array([lists[row][part] for row in rows]) for part in (0, 1))  # type: ignore[misc]

    keys = pair_keys(np.arange(len(targets)), np.array(targets))
    per_case, coverage = measured(by_length(), keys, len(ids), NOTHING, protocol)
    means = {name: float(values.mean()) for name, values in per_case.items()}
    return means | coverage | {"n_cases": len(targets)}
