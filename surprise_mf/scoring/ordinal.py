"""The scorer of BayesianSVD for ratings that are ordered classes."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.least_squares.problems import RowProblems
from ..kernels.ranking import classes
from .bayesian import BayesianScorer
from .fields import Axis, saved


class OrdinalScorer(BayesianScorer, kind="ordinal"):
    """A rating is levels[k] when its score plus noise lies between its user's cuts k - 1 and k.

    `centres` are the mean values between the cuts, which stand in for a folded row's ratings. The
    estimate is the expected rating. It gives every item the `usual_uncertainty`, so that a user's
    estimates are in the order of their scores.
    """

    levels: NDArray = saved("_levels", Axis.LEVELS, dtype=float)
    centres: NDArray = saved("_centres", Axis.LEVELS, dtype=float)
    cuts: NDArray = saved("_cuts", Axis.TRAINED_USERS, Axis.CUTS, dtype=float)
    usual_cuts: NDArray = saved("_usual_cuts", Axis.CUTS, dtype=float)  # for any other user
    usual_uncertainty: float = saved("_usual_uncertainty", dtype=float)

    def check(self) -> None:
        steps = np.diff(self.cuts), np.diff(self.usual_cuts), np.diff(self.levels)
        if len(self.usual_cuts) != len(self.levels) - 1 or any(s.min(initial=0) < 0 for s in steps):
            raise ValueError("its cuts do not lie between its levels")

    @cached_property
    def _classes(self) -> classes.Classes:
        return classes.Classes(self.levels, self.usual_cuts, self.cuts)

    def shown(self, users: Any, scores: Any) -> Any:
        variances = self.user_variances(users) + self.usual_uncertainty
        means = self._classes.moments(users, scores, variances, False)
        return means.tolist() if isinstance(scores, list) else means

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        variances, moments = self.user_variances(users), self._classes.moments
        means = moments(users, scores, variances + self.usual_uncertainty, False)
        if items is None:
            return means, {}
        return means, {"std": moments(users, scores, variances + self.item_variances(items), True)}

    def probabilities(self, users: NDArray, items: NDArray, scores: NDArray) -> NDArray:
        """A row for each pair, with the chance of each level."""
        variances = self.user_variances(users) + self.item_variances(items)
        return self._classes.chances(users, scores, variances)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        return super().problem(side, others, np.interp(ratings, self.levels, self.centres))
