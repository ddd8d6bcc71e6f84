"""Why a user gets an item's score."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS
from ..scoring.fitted import Fitted
from ..scoring.patched import row_of
from ..scoring.scorer import merged
from .similarity import known


@dataclass(frozen=True)
class Explanation:
    """Why a user gets an item's score. `model.explain(uid, iid)` makes one, and it prints as prose.

        score = baseline + the sum of the contributions + remainder

    Attributes:
        contributions: An (item, value) pair for each item that the user rated, highest first.
        additive: If True, the contributions are the score's own terms, and the remainder is what
            the solver left unfinished. If False, each is the item's similarity times its centred
            rating, over the sum of the absolute similarities. That is only a guide.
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
            lines.append("These show similar items. They are not additive terms of the score.")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.describe()


def _unit_rows(vectors: NDArray) -> NDArray:
    """Each vector scaled to length 1. A zero vector stays zero, and so is similar to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / (lengths + (lengths == 0))


def explain(fitted: Fitted, uid: Hashable, iid: Hashable) -> Explanation:
    """Splits the item's score among the items that the user rated."""
    u, i, scorer = known(fitted, USERS, uid), known(fitted, ITEMS, iid), fitted.scorer
    rated, repeated = fitted.history(USERS, u)
    items, totals, repeats = merged(rated, repeated)
    ratings, own = totals / repeats, np.array([i])
    score = scorer.shown(u, fitted.score(u, i, np.nan))
    baseline = scorer.level + scorer.bi.item(i)
    if scorer.additive:
        others, problem = scorer.problem(USERS, rated, repeated.astype(float))
        terms, of_shift = scorer.pulled(problem, USERS, scorer.prior_of(USERS, u)).shares(
            scorer.design(USERS, own)[0][0] * vars(scorer).get("fade", 1)
        )
        popularity = (row_of(scorer.pu, u) * row_of(scorer.qi, i))[scorer.n_learned :]
        baseline += of_shift + popularity.sum()
        if not len(rated):  # the whole row is its prior
            baseline = score
        values = np.bincount(np.searchsorted(items, others), terms, len(items)).astype(float)
        if scorer.links:
            liked = scorer.liked_of_one(rated, repeated)
            one_each, asked = np.arange(len(liked) + 1), np.full(len(liked), i, np.intc)
            scorer.links.add_to(
                (one_each, liked), (one_each, asked), weights := np.zeros(len(liked))
            )
            values[np.searchsorted(items, liked)] += weights
    else:
        level = (
            scorer.level + scorer.bu.item(u)
            if scorer.biased
            else ratings.sum() / max(len(ratings), 1)
        )
        baseline = level + scorer.bi.item(i)
        similarities = np.einsum(
            "ij,j->i", _unit_rows(scorer.qi[items]), _unit_rows(scorer.qi[own])[0]
        )
        centred = ratings - level - scorer.bi[items]
        values = similarities * centred / (np.abs(similarities).sum() or 1)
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
