"""What the trainers of the implicit models share: reading the values, and leaning on popularity."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..kernels import numeric, padded, padded_zeros
from ..kernels.least_squares.problems import gram
from ..scoring.calibrated import CalibratedScorer
from ..scoring.fields import all_finite
from ..scoring.patched import whole
from .context import FitContext
from .trial import Trial

Implicit = TypeVar("Implicit", bound=CalibratedScorer)
_THIN = 20  # pairs for each user and item. With fewer, factors may do worse than popularity.
_CLEAR = 1.7  # times what chance makes. Under a weaker pattern, too, they may.
_USUAL_LEAN, _LEANS = 0.08, (2, 8, 30, 120)  # in average histories


def observed(context: FitContext, how: str, pivot: float = 0) -> Rows:
    """Each user's distinct items, with the "sum" or "mean" of their values less the pivot.

    A value of 0 is unobserved.
    """
    rows = context.data.by_user.astype(context.dtype).without_zeros()
    rows = rows._replace(values=rows.values - context.dtype.type(pivot)) if pivot else rows
    rows = rows.distinct(context.data.n_items, how).without_zeros()
    if not len(rows.values):
        raise ValueError(
            f"Every value is 0, which {context.name} counts as unobserved. Use 1 instead."
        )
    return rows


def _sample(values: NDArray) -> NDArray:
    return values[:: len(values) // 20_000 + 1]


def are_ratings(values: NDArray) -> bool:
    """Whether values are judgements on a scale. Counts and hours instead crowd at their low end."""
    values = _sample(values)
    low, high = values.min(), values.max()
    return bool(len(np.unique(values)) > 2 and np.median(values) - low >= 0.4 * (high - low))


def typical_amount(values: NDArray) -> float:
    """The median size of values that are amounts such as counts, and 0 for any others."""
    is_constant = values.min() == values.max()
    return 0.0 if is_constant or are_ratings(values) else float(np.median(np.abs(_sample(values))))


def sparseness(rows: Rows, n_items: int) -> float:
    """The number of possible pairs for each one that is observed."""
    n_users = np.count_nonzero(rows.counts())
    return n_users * np.count_nonzero(rows.support(n_items)) / len(rows.columns)


def widened_if_diverse(context: FitContext, rows: Rows, n_factors: int) -> FitContext:
    """Raises a default rank where the likes spread over many items, and are enough to fill it."""
    support, count = rows.support(context.data.n_items).astype(float), len(rows.columns)
    is_diverse = count**2 > 8000 * np.square(support).sum() and count > 8 * (
        rows.n_rows + len(support)
    )
    context = (
        replace(context, n_factors=n_factors)
        if is_diverse and context.has_default_rank
        else context
    )
    context.choose(n_factors=context.n_factors)
    return context


def with_popularity(
    scorer: Implicit, context: FitContext, lean: float, newcomer_lean: float
) -> Implicit:
    """Fills the last factor, which training left at zero. The leans are in average histories."""
    fans = context.data.item_fans
    counts = context.data.by_user.without_zeros().distinct(context.data.n_items, "last").counts()
    average = counts.sum() / np.count_nonzero(counts)
    fade = 1 / (1 + (lean > 1) * lean * fans.max() / np.count_nonzero(counts)).item()
    leans = {"lean": lean * average * fade, "newcomer_lean": newcomer_lean * average * fade}
    scorer = scorer.faded(fade).changed(
        per_fan=1 / max(int(fans.sum()), 1), **{k: float(v) for k, v in leans.items()}
    )
    whole(scorer.pu)[:, -1], whole(scorer.qi)[:, -1] = scorer.leaning(counts), fans * scorer.per_fan
    context.choose(popularity=lean)
    return scorer


def _pattern_strength(context: FitContext, rows: Rows, scorer: CalibratedScorer) -> float:
    """The strongest pattern among the factors, beyond popularity, over the strongest by chance.

    With each pair divided by the roots of its user's and its item's counts, chance gives singular
    values of at most (sqrt(users) + sqrt(items)) / sqrt(pairs), however skewed the counts are.
    """
    counts, support = rows.counts(), rows.support(context.data.n_items).astype(context.dtype)
    traits = padded(whole(scorer.qi) / np.maximum(support, 1)[:, None], context.dtype)
    traits -= np.einsum("i,if->f", support / support.sum(), traits)
    some = rows.take(np.arange(0, rows.n_rows, max(1, rows.n_rows // 2000)))
    sums = padded_zeros(some.n_rows, context.n_factors, context.dtype)
    pairs = some._replace(values=np.ones_like(some.values))
    numeric(context.dtype).Feedback(pairs, traits).sum_into(0, some.n_rows, sums)
    weights = rows.n_rows / some.n_rows / np.maximum(some.counts(), 1)
    found = gram(sums, context.pool, weights.astype(context.dtype))
    sizes = gram(traits, context.pool, support).astype(float)
    sizes += np.eye(len(sizes)) * (1e-5 * sizes.trace() + 1e-30)
    # Power iteration, since LAPACK's eigensolvers leave BLAS threads spinning beside ours.
    ratios, direction, strongest = np.linalg.solve(sizes, found), np.ones(len(sizes)), 0.0
    for _ in range(30):
        direction = np.einsum("ij,j->i", ratios, direction) / (strongest or 1)
        strongest = float(np.abs(direction).max())
    chance = sum(np.count_nonzero(side) ** 0.5 for side in (counts, support))
    return float(np.sqrt(strongest * len(rows.columns)) / chance)


def best_lean(trial: Trial, usual: float, users: NDArray, items: NDArray, scores: NDArray) -> float:
    """How many average histories' worth of popularity ranks the shortlists best."""
    data = trial.context.data
    popularity = data.item_fans[items] / np.count_nonzero(data.by_user.counts())
    # At the last, one more user outweighs any score.
    leans = usual, *_LEANS, 2.0 * max(data.n_users, 250)
    gains = [trial.gain_of_pairs(users, items, scores + lean * popularity) for lean in leans]
    best = int(np.argmax([1.01 * gains[0], *gains[1:]]))  # a near tie goes to the usual lean
    # Popularity alone is the safe answer, so the factors must be clearly better than it.
    margin = min(0.05, 0.7 / np.sqrt(gains[-1] * len(trial.targets) + 1))
    return leans[best] if gains[best] > (1 + margin) * gains[-1] else leans[-1]


def chosen_lean(
    context: FitContext,
    rows: Rows,
    scorer: CalibratedScorer,
    train: Callable[[FitContext], CalibratedScorer],
) -> float:
    """The lean of the model that is continued or, where tastes are faint, the best in a trial."""
    if context.start and "popularity" in context.start.chosen:
        return context.start.chosen["popularity"]
    is_thin = len(rows.columns) < _THIN * (rows.n_rows + context.data.n_items)
    is_faint = (
        is_thin or not all_finite(scorer.qi) or _pattern_strength(context, rows, scorer) < _CLEAR
    )
    trial = Trial.of(context, rows, is_slow=not is_thin) if is_faint else None
    if trial is None:
        return _USUAL_LEAN
    return best_lean(trial, _USUAL_LEAN, *trial.shortlists(train(trial.context)))
