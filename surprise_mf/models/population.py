"""Folding in for models whose rows are not the solution of a ridge problem."""

import numpy as np
from numpy.typing import NDArray

from ..serving.folding import RowProblem, regression
from .base import Model


class PopulationPrior(Model):
    """Solves a folded row under a normal prior with the trained rows' means and variances.

    The training penalty would not do: gradient descent owes much of its accuracy to stopping early.
    """

    def _layout(self) -> dict[str, str]:
        priors = dict.fromkeys(["_row_means", "_row_variances"], "sides unknowns float64")
        return super()._layout() | priors

    def _describe_rows(self) -> None:
        means, variances = [], []
        for vectors, biases in (self.pu, self.bu), (self.qi, self.bi):
            step = len(vectors) // 2000 + 1
            sample = np.column_stack([vectors[::step], biases[::step]])
            means.append(sample.mean(axis=0, dtype=float)[: self.n_factors + self.biased])
            variances.append(sample.var(axis=0, dtype=float)[: self.n_factors + self.biased])
        self._row_means, self._row_variances = np.array(means), np.array(variances)

    def _noise_variance(self) -> float:
        return self._spread**2 / 2

    def _row_problem(self, side: int, row: int, others: NDArray, ratings: NDArray) -> RowProblem:
        design, targets = regression(self, side, row, others, ratings)
        ridge = self._noise_variance() / (self._row_variances[side] + 1e-6 * self._spread)
        return RowProblem(others, design, 1, targets, np.diag(ridge), ridge * self._row_means[side])
