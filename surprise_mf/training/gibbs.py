"""The Gibbs sampler behind BayesianSVD, for ratings of mean 0 and variance 1."""

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..data.trainset import ITEMS, USERS
from ..kernels import numeric, padded_zeros, widened
from ..kernels.normals import fill_normal, new_seed, normals
from ..kernels.row_problems import RowProblems
from ..kernels.threads import Team, rating_spans
from .least_squares import biases_lifted

# Every precision has this weak gamma prior.
_SHAPE, _RATE = 1.0, 0.02
# Each user has a noise precision, from a gamma prior of this shape and a drawn rate. With one for
# all, factors would be spent on users whose ratings merely vary more.
_NOISE_SHAPE = 6.0
_NOISE_FLOOR = 1e-3  # under the rate, so that data without noise keeps the precisions finite


def draw_precision(rng: np.random.Generator, count: int, squares: NDArray | float) -> NDArray:
    return rng.gamma(_SHAPE + count / 2, 1 / (_RATE + np.asarray(squares, float) / 2))


def _column_squares(matrix: NDArray) -> NDArray:
    return np.einsum("ij,ij->j", matrix, matrix)


class Side:
    """One side's padded rows (factors, then bias), with their prior N(priors, 1 / precisions).

    A row's prior mean is a shared mean plus, with `members`, its implicit terms. members[j] lists
    the rows that have the implicit term y[j].
    """

    def __init__(
        self, n_rows: int, dim: int, members: Rows | None, dtype: np.dtype, seed: int
    ) -> None:
        self.dim, self.members, self.rng = dim, members, np.random.default_rng(seed)
        self.rows, self.priors, self.gaps = (padded_zeros(n_rows, dim, dtype) for _ in range(3))
        self.mean, self.precisions = np.zeros(dim), np.full(dim, 10.0)
        if members is not None:
            counts = np.bincount(members.columns, minlength=n_rows)
            self.weights = (np.maximum(counts, 1) ** -0.5).astype(dtype)
            self.y = padded_zeros(members.n_rows, dim, dtype)
            self.y_precisions = np.full(dim, 100.0)

    def draw_prior(self) -> None:
        rng, dim, gaps, count = self.rng, self.dim, self.gaps, len(self.rows)
        np.subtract(self.rows, self.priors, out=gaps)
        if self.members is not None:
            self._draw_implicit(self.members)
        total = np.einsum("ij->j", gaps)[:dim] + count * self.mean
        # The mean's own prior is worth one row at zero.
        mean = rng.normal(total / (count + 1), ((count + 1) * self.precisions) ** -0.5)
        gaps -= widened(mean - self.mean, gaps)
        self.mean = mean
        self.precisions = draw_precision(rng, count + 1, _column_squares(gaps)[:dim] + mean**2)
        np.subtract(self.rows, gaps, out=self.priors)

    def _draw_implicit(self, members: Rows) -> None:
        y, dim = self.y, self.dim
        ratio = widened(self.y_precisions / self.precisions, y)
        ratio[dim:] = 1
        deviations = widened(self.precisions**-0.5, y)
        for start, stop in rating_spans(members.starts, y.shape[1] / 10, 10 * y.shape[1]):
            noise = (
                normals((int(self.rng.integers(2**62)),), (stop - start, y.shape[1])) * deviations
            )
            numeric(y.dtype).draw_implicit(
                members, start, stop, self.weights, ratio, noise, y, self.gaps
            )
        self.y_precisions = draw_precision(self.rng, len(y), _column_squares(y)[:dim])


class Sampler:
    """`slots` gives each rating's (user, day), or is None for no day biases."""

    def __init__(
        self,
        by_user: Rows,
        n_items: int,
        slots: NDArray | None,
        n_factors: int,
        implicit: bool,
        rng: np.random.RandomState,
        team: Team,
    ) -> None:
        self.team, self.f, dtype = team, n_factors, by_user.values.dtype
        self.ratings = by_user, by_user.transpose(n_items)
        self.sides = []
        for side, rows in enumerate(self.ratings):
            members = self.ratings[1 - side].distinct(rows.n_rows, "last") if implicit else None
            self.sides.append(Side(rows.n_rows, n_factors + 1, members, dtype, new_seed(rng)))
            fill_normal(self.sides[side].rows[:, :n_factors], 0.1, rng, team)
        self.rng = np.random.default_rng(new_seed(rng))
        self.noise_precisions, self.noise_rate = np.full(by_user.n_rows, 2.0), _NOISE_SHAPE / 2
        self.day_precision = 50.0
        self.slots: tuple[NDArray | None, ...] = None, None
        self.day_counts = self.day_users = np.zeros(0, int)
        if slots is not None:
            self.slots = slots, by_user._replace(values=slots).transpose(n_items).values
            self.day_counts = np.bincount(slots)
            self.day_users = np.zeros_like(self.day_counts)
            self.day_users[slots] = by_user.owners()
        self.days = np.zeros(len(self.day_counts), dtype)

    def sweep(self) -> None:
        for side in ITEMS, USERS:
            with biases_lifted(self.sides[1 - side].rows, self.f) as biases:
                problems = self._problems(side, biases)
                self._draw_rows(side, problems)
                if side == USERS:
                    squares, day_sums = self._errors(problems)
        self._draw_noise(squares)
        self._draw_days(day_sums)
        self.team.map(Side.draw_prior, [(side,) for side in self.sides])

    def _problems(self, side: int, offsets: NDArray) -> RowProblems:
        """The rows' conditional posteriors."""
        own, fixed = self.sides[side], self.sides[1 - side].rows
        ridges = widened(np.outer([1, 0], own.precisions), fixed)
        weights = self.noise_precisions.astype(fixed.dtype)
        return RowProblems(
            self.ratings[side],
            fixed,
            own.dim,
            ridges,
            shifts=own.gaps,  # free until the prior is drawn, so _draw_rows fills it
            offsets=offsets,
            groups=self.slots[side],
            group_offsets=self.days,
            row_weights=weights if side == USERS else None,
            column_weights=weights if side == ITEMS else None,
        )

    def _draw_rows(self, side: int, problems: RowProblems) -> None:
        own, seed = self.sides[side], int(self.rng.integers(2**62))
        sweep = numeric(own.rows.dtype).HalfSweep(problems, own.rows)

        def draw(start: int, stop: int) -> None:
            np.multiply(own.priors[start:stop], problems.ridges[0], out=own.gaps[start:stop])
            noise = normals((seed, start), (stop - start, own.dim))
            sweep.solve(start, stop, noise.astype(own.rows.dtype, copy=False))

        self.team.map(draw, problems.spans("cholesky"))

    def _errors(self, problems: RowProblems) -> tuple[NDArray, NDArray]:
        """Each user's sum of squared errors, and each day's sum of errors."""
        rows = self.sides[USERS].rows
        sweep = numeric(rows.dtype).HalfSweep(problems._replace(row_weights=None), rows)
        squares, sums = np.empty(len(rows)), np.zeros_like(self.days)
        spans = rating_spans(self.ratings[USERS].starts, rows.shape[1] / 2)
        self.team.map(
            sweep.errors, [(*span, squares, sums if len(sums) else None) for span in spans]
        )
        return squares, sums

    def _draw_noise(self, squares: NDArray) -> None:
        shapes = _NOISE_SHAPE + self.ratings[USERS].counts() / 2
        self.noise_precisions = self.rng.standard_gamma(shapes) / (self.noise_rate + squares / 2)
        shape = _SHAPE + _NOISE_SHAPE * len(squares)
        self.noise_rate = _NOISE_FLOOR + self.rng.gamma(
            shape, 1 / (1 + self.noise_precisions.sum())
        )

    def _draw_days(self, sums: NDArray) -> None:
        days, weights = self.days, self.noise_precisions[self.day_users]
        precisions = weights * self.day_counts + self.day_precision
        means = weights * (sums + self.day_counts * days) / precisions
        days[:] = means + self.rng.standard_normal(len(days)) / np.sqrt(precisions)
        self.day_precision = float(draw_precision(self.rng, len(days), np.square(days).sum()))
