"""Choosing on held-out data: the holdout itself, and the blend that is fitted on it.

A list model has up to three parts that each score an item: links, factors and popularity. Their
best weights depend on the data and on the length of the user's history, so they are learned.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.ids import UNKNOWN
from ..data.rows import Rows, among, distinct_keys, pair_keys, spans_of
from ..data.trainset import ArrayTrainset
from ..data.values import implicit_weights
from ..kernels.convert import sorting
from ..kernels.threads import ThreadPool
from ..scoring.fitted import all_finite
from ..scoring.implicit import ImplicitScorer
from ..scoring.top_n import TopN, best_of
from .context import FitContext

BLEND_LENGTHS = np.array([1.0, 3.0, 10.0, 100.0])  # of histories. Others get weights in between.
_USUAL_MIX = 0.3  # the weight of the factors beside the links, where nothing can be held out
_FEWEST_USERS, _MOST_USERS = 1500, 6000  # between these, a fifth of the users take part
_SHARE = 0.2  # of those users' pairs that is held out
_VISIT_LENGTHS = 1, 3  # each of those users also stands for visitors with so many items
_EPOCHS_AFRESH = 5  # for the blend of a continued model that has none to keep
_BLEND_LIFE = 0.1  # the growth of the data after which a continued model fits its blend again
_N_CANDIDATES = 20  # that each part puts forward in a case
_SOFTNESS = 0.04  # the gap between two scores, as a share of their range, that counts as clear
_HALF_GAIN = 10  # a target with so many candidates above it is worth half of one at the top
_LEAST_WEIGHT = 0.01  # of a part, which then still breaks ties
_SMOOTHING = 1.0  # ties the weights to those of the next length, which matters without cases

# Trains on some data for some epochs. A second call continues from the first.
Trainer = Callable[[ArrayTrainset, Iterable[int]], ImplicitScorer]


class Holdout(NamedTuple):
    """The ratings that are left to train on, and whether each of `data.by_user` is held out."""

    rest: ArrayTrainset
    is_held: NDArray


def hold_out(
    data: ArrayTrainset, share: float, rng: np.random.RandomState, users: NDArray | None = None
) -> Holdout:
    """Holds out a share of all pairs, or of these users' pairs. Repeats stay together."""
    rows, times = data.by_user, data.timestamps
    users = np.arange(data.n_users) if users is None else users
    starts, places = spans_of(rows.starts[users], data.user_counts[users])
    pair_numbers = np.empty(len(places), np.intc)
    own = Rows(starts, rows.columns[places], places)
    n_pairs = sorting.number_pairs(own, data.n_items, pair_numbers)[-1]
    is_held = np.zeros(data.n_ratings, bool)
    is_held[places] = (rng.permutation(n_pairs) < round(share * n_pairs))[pair_numbers]
    times = None if times is None else times[~is_held]
    meaning = data.rating_scale, data.kind
    rest = ArrayTrainset.from_rows(data.ids, rows.where(~is_held), *meaning, times)
    rest.like_above = data.like_above
    return Holdout(rest, is_held)


class Cases(NamedTuple):
    """Users, the histories by which to know them, and their held-out likes."""

    users: NDArray
    histories: Rows
    targets: Rows
    is_whole: bool  # whether a history is all that the user has, so that their trained row serves


def _cases(
    data: ArrayTrainset, holdout: Holdout, users: NDArray, rng: np.random.RandomState
) -> list[Cases]:
    """The users' whole histories, and a few likes of each, as a visitor would bring them."""
    starts, places = spans_of(data.by_user.starts[users], data.user_counts[users])
    events = Rows(starts, data.by_user.columns[places], data.by_user.values[places])
    is_like, is_held = events.values > data.like_above, holdout.is_held[places]
    kept, held = events.where(is_like & ~is_held), events.where(is_like & is_held)
    usable = np.flatnonzero(kept.counts() * held.counts())
    if not len(usable):
        return []
    users, kept, held = users[usable], kept.take(usable), held.take(usable)
    cases = [Cases(users, holdout.rest.histories(users), held, True)]
    for length in _VISIT_LENGTHS:
        counts = np.minimum(kept.counts(), length)
        starts, places = spans_of(
            kept.starts[:-1] + rng.randint(kept.counts() - counts + 1), counts
        )
        histories = Rows(starts, kept.columns[places], kept.values[places])
        cases.append(Cases(users, histories, held, False))
    return cases


def _scored_candidates(
    scorer: ImplicitScorer, rest: ArrayTrainset, cases: Cases, pool: ThreadPool
) -> tuple[NDArray, NDArray, NDArray]:
    """For each case and candidate: each part's score, whether it is on offer, and its target."""
    rows = np.arange(len(cases.users), dtype=np.intc)
    vectors = (
        scorer.pu[cases.users] if cases.is_whole else scorer.solve_users(cases.histories, pool)
    )
    scorer = scorer.changed(pu=vectors, bu=np.zeros(len(rows), vectors.dtype))
    seen, popularity = cases.histories, scorer.popularity(rest)

    def best_by(each: ImplicitScorer) -> NDArray:
        top = TopN(each, _N_CANDIDATES)
        return top.for_users(rows, lambda k: (seen.take(k),) * 2, pool)[0]

    popular = np.array(best_of(popularity, _N_CANDIDATES)[0], np.intc)
    seen_keys = distinct_keys(pair_keys(seen.owners(), seen.columns))
    is_seen = among(pair_keys(rows[:, None], popular), seen_keys)
    lists = [np.where(is_seen, UNKNOWN, popular), best_by(scorer)]
    if scorer.links:  # with weak factors, the links decide
        lists.append(best_by(scorer.changed(pu=vectors / 100)))
    items = np.sort(np.hstack(lists), axis=1)
    is_offered = np.diff(items, prepend=UNKNOWN) > 0
    targets = target_shares(items, cases.targets)
    items = np.maximum(items, 0).ravel()

    parts = np.zeros((3, len(items)))
    if scorer.links:
        asked = np.arange(len(rows) + 1) * is_offered.shape[1], items
        scorer.links.add_to(scorer.link_sources(cases.histories, rows), asked, parts[0])
    parts[1] = scorer.scores(np.repeat(rows, is_offered.shape[1]), items)
    parts[2] = np.log1p(popularity)[items]

    return parts.reshape(3, *is_offered.shape), is_offered, targets


def target_shares(items: NDArray, targets: Rows) -> NDArray:
    """For each case's ascending row of items, the share of its targets that each one is."""
    keys, owners = pair_keys(np.arange(len(items))[:, None], items).ravel(), targets.owners()
    wanted, shares = pair_keys(owners, targets.columns), 1 / targets.counts()[owners]
    is_found = among(wanted, keys)
    places = keys.searchsorted(wanted[is_found])
    return np.bincount(places, shares[is_found], len(keys)).astype(float).reshape(items.shape)


def fit_weights(parts: NDArray, is_offered: NDArray, targets: NDArray, lengths: NDArray) -> NDArray:
    """The weights, by BLEND_LENGTHS and part, that rank the targets highest among the candidates.

    `parts` has a score for each part, case and candidate, and `lengths` has the length of
    each history. A target's rank is made smooth by counting each rival through a sigmoid. No
    weight is negative, so no item that the candidates lacked can rise past them.
    """
    from scipy.optimize import minimize

    places, known = np.log(lengths), np.log(BLEND_LENGTHS)
    nearness = np.column_stack([np.interp(places, known, row) for row in np.eye(len(known))])
    means = (parts * is_offered).sum(axis=2) / is_offered.sum(axis=1)
    ranges = (np.abs(parts - means[:, :, None]) * is_offered).max(axis=2).T + 1e-9
    # In units of each part's usual range at each length, the weights are all near 1.
    units = (nearness.T @ ranges + ranges.mean(axis=0)) / (nearness.sum(axis=0)[:, None] + 1)

    # From here on there is a row for each target.
    cases, own = np.nonzero(targets)
    nearness, ranges, worth = nearness[cases], ranges[cases], targets[cases, own]
    parts = parts.astype(np.float32)
    gaps = (parts[:, cases] - parts[:, cases, own][:, :, None]) * is_offered[cases]
    n_rivals = is_offered.sum(axis=1)[cases] - 1

    def loss_and_gradient(flat: NDArray) -> tuple[float, NDArray]:
        table = flat.reshape(units.shape)
        weights = np.einsum("tl,lp->tp", nearness, table / units)
        scales = np.einsum("tp,tp->t", weights, ranges)[:, None]
        sharpened = (weights / (2 * _SOFTNESS * scales)).astype(np.float32)
        leads = np.tanh(np.einsum("ptk,tp->tk", gaps, sharpened))  # from -1, behind, to 1, ahead
        ranks = (n_rivals + np.einsum("tk->t", leads)) / 2
        gains = worth / (1 + ranks / _HALF_GAIN)

        slopes = np.einsum("ptk,tk->tp", gaps, 1 - leads * leads)
        slopes = slopes - np.einsum("tp,tp->t", slopes, weights)[:, None] * ranges / scales
        slopes *= (gains / (_HALF_GAIN + ranks))[:, None] / (4 * _SOFTNESS * scales)
        steps = np.diff(table, axis=0, prepend=1)  # the first length is tied to equal weights
        gradient = np.einsum("tl,tp->lp", nearness, slopes) / units
        gradient -= 2 * _SMOOTHING * np.diff(steps, axis=0, append=0)
        return _SMOOTHING * np.square(steps).sum() - gains.sum(), gradient.ravel()

    bounds = [(_LEAST_WEIGHT, None)] * units.size
    found = minimize(loss_and_gradient, np.ones(units.size), jac=True, bounds=bounds, tol=1e-4)
    return found.x.reshape(units.shape) / units


def _free_parts(has_links: bool, mix: float | None, popularity: bool) -> NDArray:
    """What is weighed: a row for each combination of the links, the factors and popularity."""
    if not has_links:
        personal = [[0.0, 1.0, 0.0]]
    elif mix is None:
        personal = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    else:
        personal = [[1.0, mix, 0.0]]
    return np.array(personal + [[0.0, 0.0, 1.0]] * popularity)


def _one_row_per_pair(data: ArrayTrainset) -> ArrayTrainset:
    """The same weights, so that neither zeros nor the number of repeats sway what is held out."""
    rows = implicit_weights(data.by_user, data.n_items, data.like_above)
    rows = rows._replace(values=rows.values + data.like_above) if data.like_above else rows
    pairs = ArrayTrainset.from_rows(data.ids, rows, data.rating_scale, data.kind)
    pairs.like_above = data.like_above
    return pairs


def _fitted_blend(
    context: FitContext, train: Trainer, epochs: Iterable[int], free: NDArray
) -> NDArray | None:
    """Trains without some events, and weighs the free parts on them. None if no case has a hit."""
    data, rng = _one_row_per_pair(context.data), get_rng(context.random_state)
    n_users = min(max(data.n_users // 5, _FEWEST_USERS), _MOST_USERS)
    users = np.sort(rng.permutation(np.flatnonzero(data.user_counts > 1))[:n_users])
    holdout = hold_out(data, _SHARE, rng, users)
    all_cases = _cases(data, holdout, users, rng)
    scorer = train(holdout.rest if all_cases else context.data, epochs)
    found = [_scored_candidates(scorer, holdout.rest, cases, context.pool) for cases in all_cases]
    if not any(targets.any() for _, _, targets in found):
        return None
    parts, is_offered, targets = zip(*found, strict=True)
    lengths = [cases.histories.counts() for cases in all_cases]
    has_hit = np.concatenate(targets).any(axis=1)
    combined = np.einsum("fp,pck->fck", free, np.concatenate(parts, axis=1)[:, has_hit])
    others = (np.concatenate(each)[has_hit] for each in (is_offered, targets, lengths))
    return fit_weights(combined, *others) @ free if all_finite(combined) else None


def _earlier_blend(
    context: FitContext, unknown: list[str], mix: float | None
) -> tuple[NDArray | None, int]:
    """The blend of the model that is continued, if it still serves, and the size of its data."""
    size = context.data.n_ratings
    shown = context.start.chosen.get("blend") if context.start else None
    if context.start and shown and shown.get("fitted") == unknown:
        keeps_mix = mix is None or np.allclose(shown["mix"], mix, rtol=1e-9, atol=1e-8)
        size_then = shown.get("n_ratings", context.start.data.n_ratings)
        if keeps_mix and abs(size - size_then) <= _BLEND_LIFE * size_then:
            return vars(context.start.scorer)["blend"], size_then
    return None, size


def train_blended(
    context: FitContext,
    make_trainer: Callable[[FitContext], Trainer],
    popularity: bool,
    *,
    has_links: bool = False,
    mix: float | None = None,
) -> ImplicitScorer:
    """Trains a list model: first without a holdout, to fit the blend, and then on everything."""
    train, epochs = make_trainer(context), iter(context.epochs())
    unknown = ["mix"] * (has_links and mix is None) + ["popularity"] * popularity
    free = _free_parts(has_links, mix, popularity)
    blend, size = _earlier_blend(context, unknown, mix)
    if blend is None and unknown:
        if context.start or context.n_epochs < 2:
            # A continued model has seen the held-out events, and one epoch cannot be shared.
            afresh = make_trainer(replace(context, start=None))
            n_epochs = _EPOCHS_AFRESH if context.start else context.n_epochs
            blend = _fitted_blend(context, afresh, range(n_epochs), free)
        else:
            first_epochs = islice(epochs, context.n_epochs // 2)
            blend = _fitted_blend(context, train, first_epochs, free)
    fitted = [] if blend is None else unknown
    if blend is None:
        blend = np.tile([1.0, _USUAL_MIX if mix is None else mix, 0.0], (len(BLEND_LENGTHS), 1))
    if not has_links:  # the factors keep their scale
        blend = blend[:, [1, 1, 2]]
    scorer = train(context.data, epochs).blended(context.data, BLEND_LENGTHS, blend, popularity)

    of_factors, of_popularity = scorer.blend_weights(BLEND_LENGTHS)
    shown = {"length": BLEND_LENGTHS.astype(int), "mix": of_factors, "popularity": of_popularity}
    context.choose(
        blend={name: column.tolist() for name, column in shown.items()}
        | {"fitted": fitted, "n_ratings": size}
    )
    context.choose(popularity=popularity, like_above=scorer.like_above)
    return scorer.calibrated(context.data)
