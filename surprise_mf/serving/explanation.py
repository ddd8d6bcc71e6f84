"""Why a user gets an item's score."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import row_of
from ..data.table import ITEMS, USERS
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer, merged, one_row
from ..scoring.sequence import SequenceScorer
from .similarity import known


@dataclass(frozen=True)
class Explanation:
    """Why a user gets an item's score. `model.explain(uid, iid)` makes one, and it prints as prose.

        score = baseline + the sum of the contributions + remainder

    Attributes:
        contributions: An (item, value) pair for each item that the user rated, highest first.
        additive: If True, the contributions are the score's own terms, and the remainder is what
            the solver left unfinished. If False, each is the item's similarity times its centred
            rating, over the sum of the absolute similarities or, in NextSVDpp, how far the score
            would fall without the item. That is only a guide.
        ratings: The user's rating of each of those items, averaged over repeats.
    """

    uid: Hashable
    iid: Hashable
    score: float
    baseline: float
    contributions: list[tuple[Hashable, float]]
    remainder: float
    additive: bool
    ratings: dict[Hashable, float]

    def strongest(self, n: int) -> list[tuple[Hashable, float]]:
        """The n contributions of largest size, highest first."""
        largest = sorted(self.contributions, key=lambda pair: -abs(pair[1]))[:n]
        return sorted(largest, key=lambda pair: -pair[1])

    def describe(self, n: int = 5, titles: Mapping | None = None) -> str:
        """The n strongest contributions as text. `titles` maps item ids to names."""

        def name(iid: Hashable) -> str:
            return str((titles or {}).get(iid, f"item {iid}"))

        shown = self.strongest(n)
        terms = [
            (value, f"{name(iid)} (your rating: {self.ratings[iid]:g})") for iid, value in shown
        ]
        if rest := len(self.contributions) - len(shown):
            total = sum(value for _, value in self.contributions) - sum(value for _, value in shown)
            terms.append((total, f"{rest} more"))
        if self.additive:
            terms += [(self.baseline, "(baseline)"), (self.remainder, "(remainder)")]
        lines = [
            f"For user {self.uid}, {name(self.iid)} scores {self.score:.3f}, because you rated:"
        ]
        lines += [f"  {value:+.3f}  {label}" for value, label in terms]
        if not self.additive:
            lines.append("These are a guide. They are not additive terms of the score.")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.describe()


def _unit_rows(vectors: NDArray) -> NDArray:
    """Each vector scaled to length 1. A zero vector stays zero, and so is similar to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / (lengths + (lengths == 0))


def _own_terms(fitted: Fitted, u: int, i: int, items: NDArray) -> tuple[float, NDArray]:
    """The baseline and each item's term, where the user's row solves a linear problem."""
    scorer, (rated, ratings) = fitted.scorer, fitted.history(USERS, u)
    others, problem = scorer.problem(USERS, rated, ratings.astype(float))
    problem = scorer.pulled(problem, USERS, scorer.prior_of(USERS, u))
    item_vector = scorer.design(USERS, np.array([i]))[0][0]
    terms, of_prior = problem.shares(item_vector * scorer.factor_weight(u))
    values = np.bincount(np.searchsorted(items, others), terms, len(items)).astype(float)
    if scorer.links:
        _, liked, strengths = scorer.link_sources(one_row(ratings, rated), np.array([u]))
        one_each, weights = np.arange(len(liked) + 1), np.zeros(len(liked))
        asked = np.full(len(liked), i, np.intc)
        scorer.links.add_to((one_each, liked, strengths), (one_each, asked), weights)
        values[np.searchsorted(items, liked)] += weights
    popularity = (row_of(scorer.pu, u) * row_of(scorer.qi, i))[scorer.n_learned :].sum()
    return scorer.level + scorer.bi.item(i) + of_prior + popularity, values


def _by_similarity(
    scorer: Scorer, u: int, i: int, items: NDArray, ratings: NDArray
) -> tuple[float, NDArray]:
    """The baseline, and each item's similarity times its centred rating."""
    if scorer.biased:
        level = scorer.level + scorer.bu.item(u)
    else:
        level = ratings.sum() / max(len(ratings), 1)
    direction = _unit_rows(scorer.qi[np.array([i])])[0]
    similarities = np.einsum("ij,j->i", _unit_rows(scorer.qi[items]), direction)
    centred = ratings - level - scorer.bi[items]
    return level + scorer.bi.item(i), similarities * centred / (np.abs(similarities).sum() or 1)


def explain(fitted: Fitted, uid: Hashable, iid: Hashable) -> Explanation:
    """Splits the item's score among the items that the user rated."""
    u, i, scorer = known(fitted, USERS, uid), known(fitted, ITEMS, iid), fitted.scorer
    items, totals, repeats = merged(*fitted.history(USERS, u))
    ratings, score = totals / repeats, scorer.shown(u, fitted.score(u, i, np.nan))
    if isinstance(scorer, SequenceScorer):
        baseline, values = scorer.effects(u, i, *fitted.history(USERS, u))
    elif not scorer.additive:
        baseline, values = _by_similarity(scorer, u, i, items, ratings)
    elif len(items):
        baseline, values = _own_terms(fitted, u, i, items)
    else:  # the whole row is its prior
        baseline, values = score, np.zeros(0)
    ids, order = fitted.data.ids[ITEMS], np.argsort(-values, kind="stable")
    iids = ids.take(items[order])
    return Explanation(
        uid,
        ids[i],
        score,
        float(baseline),
        list(zip(iids, values[order].tolist(), strict=True)),
        float(score - baseline - values.sum()),
        scorer.additive,
        dict(zip(iids, ratings[order].tolist(), strict=True)),
    )
