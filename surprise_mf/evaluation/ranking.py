"""Ranking measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise import AlgoBase

from ..checks import flag, integer, is_integer, number, one_of, optional, requiring
from ..data.ids import UNKNOWN, Ids
from ..data.rows import among, distinct_keys, pair_keys, split_keys
from ..data.table import ITEMS, USERS
from ..io.arguments import as_pairs_of_ids
from ..io.load import as_testset
from ..kernels.convert import objects
from ..scoring.top_n import NOTHING, best_in_rows
from .lists import Lists, Ranker
from .measures import Ties, list_measures

RANKING_MEASURES = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage")


@dataclass(frozen=True)
class Protocol:
    """How lists are scored. `ranking_metrics` describes each field."""

    k: int | Sequence[int] = 10
    threshold: float | None = None
    unknown_users: str = "exclude"
    include_seen: bool = False
    candidates: Any = None

    def __post_init__(self) -> None:
        is_list = requiring("a number or a list", lambda k: np.ndim(k) <= 1 and np.size(k))
        is_list("k", self.k)
        for k in self.cutoffs:
            integer(1)("k", k)
        optional(number())("threshold", self.threshold)
        one_of("exclude", "include")("unknown_users", self.unknown_users)
        flag("include_seen", self.include_seen)
        if isinstance(self.candidates, str):
            one_of("new")("candidates, as a word,", self.candidates)

    @property
    def cutoffs(self) -> list[int]:
        """The lengths of the lists."""
        return list(self.k) if np.ndim(self.k) else [self.k]  # type: ignore[arg-type,list-item]

    def key(self, measure: str, k: int) -> str:
        """A measure's name in results: with its cut-off, if `k` is a list."""
        return measure if is_integer(self.k) else f"{measure}@{k}"


class Ranked(NamedTuple):
    """The users who were scored, each measure for each of them, and the measures of the whole."""

    uids: list
    per_user: dict[str, NDArray]
    overall: dict[str, float]


def _numbered(rows: list, inner: NDArray, field: int, ids: Ids) -> list:
    """Numbers the unknown ids in `inner` after the known ones, and returns their raw ids."""
    strangers: dict[Any, int] = {}
    places = np.flatnonzero(inner == UNKNOWN)
    inner[places] = [
        strangers.setdefault(rows[k][field], len(ids) + len(strangers)) for k in places
    ]
    return list(strangers)


def _relevant(rows: list, threshold: float | None, is_implicit: bool) -> NDArray:
    ratings = np.array([row[2] for row in rows], float)
    if threshold is None:
        return ~(ratings <= 0)
    return (ratings >= threshold) & ((ratings > 0) | (not is_implicit))


def _among_candidates(
    ranker: Ranker,
    protocol: Protocol,
    uids: list,
    users: NDArray,
    targets: NDArray,
    hidden: NDArray,
) -> Lists:
    """Each user's list out of their candidates and targets. In a tie, a target comes last."""
    owners, iids = as_pairs_of_ids("candidates", protocol.candidates)
    rows = Ids(uids).find_all(owners)
    if len(lacking := np.setdiff1d(np.arange(len(uids)), rows)):
        raise ValueError(f"candidates has no items for user {uids[lacking[0]]!r}.")
    items = ranker.data.ids[ITEMS].find_all(iids)
    if np.mean(items < 0) > 0.5:
        raise ValueError("The model knows fewer than half of the candidates. Check their ids.")
    known = (rows >= 0) & (items >= 0)
    keys = distinct_keys(np.append(pair_keys(rows[known], items[known]), targets))
    keys = keys[~among(keys, hidden) & (split_keys(keys)[1] < ranker.data.n_items)]
    rows, items = split_keys(keys)
    order = np.lexsort((among(keys, targets), -ranker.scores(users[rows], items), rows))
    best = np.append(items, [-1])[best_in_rows(rows, order, len(uids), max(protocol.cutoffs))]
    yield np.arange(len(uids)), best, np.broadcast_to(-np.arange(best.shape[1]), best.shape)


def measured(
    lists: Lists, targets: NDArray, n_items: int, unranked: NDArray, protocol: Protocol
) -> tuple[dict[str, NDArray], dict[str, float]]:
    """Each measure for each user, and the coverage at each cut-off.

    The `unranked` items follow every list, tied with each other.
    """
    owners, wanted = split_keys(targets)
    n_targets = np.bincount(owners)
    n_unranked_targets = np.bincount(owners, among(wanted, unranked))
    per_user: dict[str, NDArray] = defaultdict(lambda: np.zeros(len(n_targets)))
    shown = {k: np.zeros(n_items + 1) for k in protocol.cutoffs}
    for rows, items, scores in lists:
        if not len(rows):
            continue
        further = (0, 0), (0, min(max(protocol.cutoffs), len(unranked)) or 1)
        items = np.pad(items, further, constant_values=UNKNOWN)
        is_listed = items >= 0
        is_hit = among(pair_keys(rows[:, None], items), targets) & is_listed
        ties = Ties.of(np.where(is_listed, np.pad(scores, further), -np.inf), is_hit)
        if len(unranked):
            is_unranked = ~is_listed & (ties.places < len(unranked))
            ties.sizes[is_unranked] = len(unranked)
            ties.n_hits[:] += is_unranked * n_unranked_targets[rows, None]
        for k in protocol.cutoffs:
            for name, values in list_measures(ties, n_targets[rows], k).items():
                per_user[protocol.key(name, k)][rows] = values
            np.maximum.at(shown[k], items.ravel(), ties.chances_within(k).ravel())
    coverage = {protocol.key("coverage", k): float(each[:-1].mean()) for k, each in shown.items()}
    return dict(per_user), coverage


def score_lists(algo: AlgoBase, testset: Iterable, protocol: Protocol) -> Ranked:
    """Makes a list for each test user who has a target, and measures it at each cut-off."""
    ranker, rows = Ranker(algo), as_testset(testset)
    user_ids, item_ids = ranker.data.ids
    users, items, times = objects.read_testset(rows, user_ids, item_ids)
    ranker.ask_at(users, times)
    strangers = _numbered(rows, users, USERS, user_ids)
    _numbered(rows, items, ITEMS, item_ids)
    is_relevant = _relevant(rows, protocol.threshold, ranker.is_implicit)
    if only_new := isinstance(protocol.candidates, str):
        is_new = np.append(ranker.data.item_counts, 0).take(items, mode="clip") == 0
        if not is_new.any():
            raise ValueError('candidates="new" needs test items without training ratings.')
        is_relevant &= is_new
    targets = distinct_keys(pair_keys(users, items)[is_relevant])
    if not len(targets):
        raise ValueError("No test rating is relevant. Check the testset, or lower threshold.")

    tested = distinct_keys(split_keys(targets)[0])
    seen = ranker.seen(inner := np.where(tested < len(user_ids), tested, UNKNOWN))
    hidden = distinct_keys(pair_keys(tested[seen.owners()], seen.columns))
    hidden = hidden[: 0 if protocol.include_seen else None]
    targets = targets[~among(targets, hidden)]
    if not len(targets):
        raise ValueError(
            "Every relevant test pair is also in training, so no list could find it. Test on "
            "other pairs, or set include_seen=True."
        )
    has_target, is_known = among(tested, split_keys(targets)[0]), ranker.knows(inner, seen.counts())
    is_scored = has_target & (is_known | (protocol.unknown_users == "include"))
    if not is_scored.any():
        raise ValueError(
            "The model knows none of the test users. Check their ids, or set "
            'unknown_users="include" to score the popular list that they would get.'
        )

    scored, users = tested[is_scored], np.where(is_known, tested, UNKNOWN)[is_scored]
    uids = [
        user_ids[u] if u < len(user_ids) else strangers[u - len(user_ids)] for u in scored.tolist()
    ]

    def by_row(keys: NDArray) -> NDArray:
        owners, others = split_keys(keys[among(split_keys(keys)[0], scored)])
        return pair_keys(np.searchsorted(scored, owners), others)

    targets, unranked, longest = by_row(targets), NOTHING, max(protocol.cutoffs)
    if protocol.candidates is None:
        lists = ranker.lists(users, longest, None, protocol.include_seen)
    elif only_new:
        new = distinct_keys(items[is_new])
        unranked = new[new >= len(item_ids)]
        lists = ranker.lists(users, longest, new[new < len(item_ids)], protocol.include_seen)
    else:
        lists = _among_candidates(ranker, protocol, uids, users, targets, by_row(hidden))
    per_user, coverage = measured(lists, targets, len(item_ids), unranked, protocol)
    overall = {name: float(values.mean()) for name, values in per_user.items()} | coverage
    counts = {"n_users": len(uids), "n_unknown_users": int((has_target & ~is_known).sum())}
    return Ranked(uids, per_user, overall | counts)


def ranking_metrics(
    algo: AlgoBase,
    testset: Iterable,
    k: int | Sequence[int] = 10,
    *,
    threshold: float | None = None,
    unknown_users: str = "exclude",
    include_seen: bool = False,
    candidates: Any = None,
    per_user: bool = False,
) -> Any:
    """Measures how well each test user's top k finds the items that they have in the testset.

    A user's targets are their relevant test items, less those that they also have in training.
    Returns a dict with the means of ndcg, precision, recall, map, mrr and hit_rate over the users
    who have a target. It also has coverage, n_users (how many were scored) and n_unknown_users.
    Where scores are equal, a measure is its mean over all orders of the tied items.

    Args:
        algo: Any fitted Surprise algorithm.
        testset: (user, item, rating) triples, as a splitter gives them.
        k: The length of the lists. A list of lengths gives keys such as "ndcg@5". Default: 10.
        threshold: The lowest rating that is relevant. Default: any rating above 0.
        unknown_users: "exclude" scores only the users whom the model knows. "include" also scores
            the popular list that the others get. Default: "exclude".
        include_seen: Whether items from a user's training history may be listed, and be targets.
            Default: False.
        candidates: A dict from each user to their items, or a DataFrame of user and item. Each
            user's targets are then ranked among only these, and a tie counts against the model.
            "new" ranks only the test items that have no training rating. Default: the whole
            catalogue.
        per_user: Whether to return a DataFrame with a row for each user instead. Default: False.

    Example:
        >>> from surprise.model_selection import train_test_split
        >>> from surprise_mf import IALS, make_ratings, ranking_metrics
        >>> trainset, testset = train_test_split(make_ratings())
        >>> ndcg = ranking_metrics(IALS().fit(trainset), testset, k=[5, 10])["ndcg@5"]
    """
    ranked = score_lists(
        algo, testset, Protocol(k, threshold, unknown_users, include_seen, candidates)
    )
    if not per_user:
        return ranked.overall
    import pandas as pd

    return pd.DataFrame(ranked.per_user, pd.Index(ranked.uids, name="user", tupleize_cols=False))
