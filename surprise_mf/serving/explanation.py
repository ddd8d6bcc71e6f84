"""Why a user gets an item's score."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..data.trainset import ITEMS, USERS
from .folding import merged, other_side
from .ranking import cosines, known

if TYPE_CHECKING:
    from ..models.base import Model


@dataclass(frozen=True)
class Explanation:
    """score = baseline + all contributions + remainder. Contributions come highest first.

    If `additive`, they are the score's own terms, and the remainder is what the solver left
    unfinished. Otherwise each is an item's similarity times its centred rating, over the sum of
    the absolute similarities: a guide that the model itself does not use.
    """

    uid: Hashable
    iid: Hashable
    score: float
    baseline: float
    contributions: list[tuple[Hashable, float]]
    remainder: float
    additive: bool
    ratings: dict[Hashable, float]  # the user's, averaged over repeats

    def strongest(self, n: int) -> list[tuple[Hashable, float]]:
        """The n contributions of largest size, highest first."""
        largest = sorted(self.contributions, key=lambda pair: -abs(pair[1]))[:n]
        return sorted(largest, key=lambda pair: -pair[1])

    def describe(self, n: int = 5, titles: Mapping | None = None) -> str:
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


def explain(model: "Model", uid: Hashable, iid: Hashable) -> Explanation:
    u, i = known(model, USERS, uid), known(model, ITEMS, iid)
    history = model._fitted_data.history(USERS, u)
    items, totals, repeats = merged(*history)
    ratings, score = totals / repeats, model._scores(np.array([u]), np.array([i])).item()
    baseline = model._mean + model.bi.item(i)
    if model._additive:
        problem = model._row_problem(USERS, u, history[0], history[1].astype(float))
        as_user_sees = problem.solve(other_side(model, USERS, np.array([i]))[0])
        baseline += float(np.sum(as_user_sees * problem.shift))
        terms = problem.design @ as_user_sees * problem.targets
        values = np.bincount(np.searchsorted(items, problem.others), terms, len(items))
    else:
        level = model._mean + model.bu.item(u) if model.biased else ratings.mean()
        baseline = level + model.bi.item(i)
        similarities = cosines(model.qi[items], model.qi[i])
        values = (
            similarities * (ratings - level - model.bi[items]) / (np.abs(similarities).sum() or 1)
        )
    raw_ids = model._fitted_data.ids[ITEMS].raw
    iids = [raw_ids[j] for j in items.tolist()]
    contributions = sorted(zip(iids, values.tolist(), strict=True), key=lambda pair: -pair[1])
    remainder = float(score - baseline - values.sum())
    rated = dict(zip(iids, ratings.tolist(), strict=True))
    return Explanation(
        uid, raw_ids[i], score, float(baseline), contributions, remainder, model._additive, rated
    )
