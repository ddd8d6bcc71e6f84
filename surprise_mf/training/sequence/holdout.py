"""Holds out the ends of histories, and fits the blend of NextSVDpp on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.ids import UNKNOWN
from ...data.rows import Rows, among, distinct_keys, pair_keys, spans_of
from ...kernels.threads import ThreadPool
from ...scoring.sequence import LINKS, PARTS, SequenceScorer, latest
from ...scoring.top_n import TopN, all_rows
from ..holdout import fit_weights, target_shares

# The weights of PARTS where nothing can be held out.
USUAL_WEIGHTS = np.array([1, 0.3, 0.3, -0.3, 2, 0.5, 0, 30, 0])
_N_CASES = 6000  # of each kind, at most
_LATER_SHARE = 0.15  # of the events: the latest, which show what users do when they come back
_RETURNING_SHARE = (
    0.75  # of the users who could, that lose that period. The rest show their visits.
)
_CASE_WORTH = 4  # against the pull of `fit_weights` to equal weights, which suits fewer parts
_LIST = 10  # the usual length of a list
_ROUNDS = 2  # of fitting. Each adds the items that the last weights would have listed.
_N_CANDIDATES, _N_REPEATS = 30, 20  # unseen items of each list in a case, and items of its history


class Cases(NamedTuple):
    """Users, how many likes each loses from the end of their history, and the time until then."""

    users: NDArray
    counts: NDArray
    now: float

    def targets(self, events: Rows) -> Rows:
        """The likes that are held out, each beside its place among the events."""
        starts, places = spans_of(events.starts[self.users + 1] - self.counts, self.counts)
        return Rows(starts, events.columns[places], places)


def hold_out_latest(
    events: Rows, times: NDArray, rng: np.random.RandomState
) -> tuple[Cases, Cases]:
    """Cases of users who are here, and who are away. Nothing later of theirs is trained on.

    Those who are away were active both before the last period and in it, and lose all of it. Those
    who are here lose their last event. Half of them are the latest users, and half are random.
    """
    counts, cut = events.counts(), np.quantile(times, 1 - _LATER_SHARE, method="lower")
    n_late = np.bincount(events.owners()[times > cut], minlength=events.n_rows)
    away = rng.permutation(np.flatnonzero((n_late > 0) & (n_late < counts)))
    away = away[: min(_N_CASES, int(_RETURNING_SHARE * len(away)))]
    here, half = np.setdiff1d(np.flatnonzero(counts > 1), away), _N_CASES // 2
    here = here[np.argsort(-times[events.starts[here + 1] - 1], kind="stable")]
    here = np.append(here[:half], rng.permutation(here[half:])[:half])
    return Cases(here, np.ones(len(here), int), times.max()), Cases(away, n_late[away], cut)


def fitted_weights(
    scorer: SequenceScorer, histories: Rows, targets: Rows, pool: ThreadPool
) -> NDArray | None:
    """The weights of PARTS that rank the targets highest, or None if no list has any of them.

    The scorer has a user for each history, and weighs every part by 1.
    """
    rows, vectors = all_rows(histories.n_rows), np.asarray(scorer.pu)
    likes = histories._replace(values=histories.values + scorer.like_above)

    def weighing(weights: NDArray) -> SequenceScorer:
        other = scorer.changed(part_weights=np.array([weights] * 2))
        return other.changed(pu=other.weighted(vectors, np.ones(len(rows))))

    def best_by(weights: NDArray) -> NDArray:
        top = TopN(weighing(weights), _N_CANDIDATES)
        return top.for_users(rows, lambda places: (likes.take(places),) * 2, pool)[0]

    def scores_by(name: str, users: NDArray, items: NDArray) -> NDArray:
        own = weighing(alone[name])
        if name not in LINKS:
            return own.scores(users.repeat(items.shape[1]), items.ravel()).reshape(items.shape)
        terms, asked = np.zeros(items.size), np.arange(len(users) + 1) * items.shape[1]
        own.links.add_to(own.link_sources(likes.take(users), users), (asked, items.ravel()), terms)
        return terms.reshape(items.shape)

    alone = dict(zip(PARTS, np.eye(len(PARTS)), strict=True))
    lists = [best_by(alone["beside"] + alone["taste"] / 100), best_by(alone["trend"])]
    seen = distinct_keys(pair_keys(histories.owners(), histories.columns))
    if among(pair_keys(targets.owners(), targets.columns), seen).any():
        recent = latest(histories, _N_REPEATS)
        lists.append(np.full((len(rows), _N_REPEATS), UNKNOWN, np.intc))
        lists[-1][np.arange(_N_REPEATS) < recent.counts()[:, None]] = recent.columns
    else:  # nobody repeats, so nothing that was seen should rise
        del alone["seen"], alone["seen_lately"]
    # Fitted weights are positive, but the other parts may already hold too much popularity.
    free, weights = np.array([*alone.values(), -alone["popularity"]]), USUAL_WEIGHTS
    # A list holds only so many of a case's targets, so each of very many is still worth a place.
    targets = targets.distinct(len(scorer.qi), "last")
    worths = _CASE_WORTH * np.maximum(targets.counts() / _LIST, 1)
    for _ in range(_ROUNDS):
        lists.append(best_by(weights))
        items = np.sort(np.hstack(lists), axis=1)
        is_offered = np.diff(items, prepend=UNKNOWN) > 0
        shares = target_shares(items, targets) * worths[:, None]
        if not len(users := rows[shares.any(axis=1)]):
            return None
        parts = pool.map(scores_by, [(k, users, np.maximum(items[users], 0)) for k in alone])
        parts.append(-parts[PARTS.index("popularity")])
        found = fit_weights(np.array(parts), is_offered[users], shares[users], np.ones(len(users)))
        weights = found[0] @ free
    return weights
