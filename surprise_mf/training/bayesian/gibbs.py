"""The Gibbs sampler behind BayesianSVD, for ratings of mean 0 and variance 1."""

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.side_features import SideFeatures
from ...data.table import ITEMS, USERS
from ...kernels import fill_random, numeric, padded_zeros, widened
from ...kernels.least_squares.problems import RowProblems, biases_lifted
from ...kernels.normals import noise
from ...kernels.threads import ThreadPool, rating_spans
from ..features.terms import Terms, feature_terms
from .ordinal import Ordinal

# Every precision has this weak gamma prior.
_SHAPE, _RATE = 1.0, 0.02
# Each user has a noise precision, from a gamma prior of this shape and a drawn rate. With one for
# all, factors would be spent on users whose ratings merely vary more.
_NOISE_SHAPE = 10.0
# A row goes this multiple of the way to its conditional mean, with noise to match (Adler 1981). The
# posterior is the same, but the chain crosses it sooner, and successive errors cancel.
STRIDE = 1.9
_MAP_SHAPE, _MAP_FLOOR = 1.0, 1e-6
_NOISE_FLOOR = 1e-3  # under the rate, so that data without noise keeps the precisions finite


def draw_precision(rng: np.random.Generator, count: int, squares: NDArray | float) -> NDArray:
    return rng.gamma(_SHAPE + count / 2, 1 / (_RATE + np.asarray(squares, float) / 2))


def _column_squares(matrix: NDArray) -> NDArray:
    return np.einsum("ij,ij->j", matrix, matrix)


class Side:
    """One side's padded rows (factors, then bias), with their prior N(priors, 1 / precisions).

    A row's prior mean is a shared mean, plus its `implicit` terms and its `features`, if any.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        implicit: Terms | None,
        features: Terms | None,
        dtype: np.dtype,
        seed: int,
    ) -> None:
        self.dim, self.implicit, self.features = shape[1], implicit, features
        self.rows, self.priors, self.gaps = (padded_zeros(*shape, dtype) for _ in range(3))
        self.mean, self.precisions = np.zeros(self.dim), np.full(self.dim, 10.0)
        self.rng, self.y_precisions = np.random.default_rng(seed), np.full((1, self.dim), 100.0)
        if features:
            self.map_precisions = np.full((len(features.sizes), self.dim), 300.0)
            self.map_rates = np.full((len(features.sizes), 1), 1 / 300)

    def _draw_map(self, terms: Terms) -> None:
        """A block's precisions share a drawn rate, so that a useless block fades out as a whole."""
        rng = self.rng
        terms.draw(self.gaps, self.precisions, self.map_precisions, rng)
        shapes = _MAP_SHAPE + terms.sizes[:, None] / 2
        self.map_precisions = rng.gamma(shapes, 1 / (self.map_rates + terms.squares() / 2))
        totals = self.map_precisions.sum(axis=1, keepdims=True)
        self.map_rates = _MAP_FLOOR + rng.gamma(_MAP_SHAPE * self.dim, 1 / totals)

    def draw_prior(self) -> None:
        rng, dim, gaps, count = self.rng, self.dim, self.gaps, len(self.rows)
        np.subtract(self.rows, self.priors, out=gaps)
        if terms := self.implicit:
            terms.draw(gaps, self.precisions, self.y_precisions, rng)
            self.y_precisions = draw_precision(rng, len(terms.y), terms.squares())
        if self.features:
            self._draw_map(self.features)
        total = np.einsum("ij->j", gaps)[:dim] + count * self.mean
        # The mean's own prior is worth one row at zero.
        mean = rng.normal(total / (count + 1), ((count + 1) * self.precisions) ** -0.5)
        gaps -= widened(mean - self.mean, gaps)
        self.mean = mean
        self.precisions = draw_precision(rng, count + 1, _column_squares(gaps)[:dim] + mean**2)
        np.subtract(self.rows, gaps, out=self.priors)


def _implicit_terms(members: Rows, n_rows: int, dim: int) -> Terms:
    """Each of the other side adds its y, over the root of their number, to the rows it rated."""
    members = members.distinct(n_rows, "last")
    amounts = (np.maximum(members.support(n_rows), 1) ** -0.5).astype(members.values.dtype)
    groups = np.zeros(members.n_rows, np.intc)
    return Terms(members._replace(values=amounts[members.columns]), groups, dim)


class Sampler:
    """`slots` gives each rating's (user, day), or is None for no day biases.

    `classes` has each rating's class and their number, or is None for measurements.
    With it, the values of `by_user` are overwritten by latent ones.
    """

    def __init__(
        self,
        by_user: Rows,
        n_items: int,
        slots: NDArray | None,
        n_factors: int,
        implicit: bool,
        rng: np.random.RandomState,
        pool: ThreadPool,
        features: tuple[SideFeatures | None, ...] = (None, None),
        classes: tuple[NDArray, int] | None = None,
    ) -> None:
        self.pool, self.f, dtype = pool, n_factors, by_user.values.dtype
        self.ratings = by_user, by_user.transpose(n_items)
        self.sides = []
        for side, (rows, described) in enumerate(zip(self.ratings, features, strict=True)):
            shape = n_rows, dim = rows.n_rows, n_factors + 1
            rated = _implicit_terms(self.ratings[1 - side], n_rows, dim) if implicit else None
            own = feature_terms(described, rows.counts() > 0, dim, dtype) if described else None
            self.sides.append(Side(shape, rated, own, dtype, rng.randint(2**31)))
            fill_random(self.sides[side].rows[:, :n_factors], 0.1, rng)
        self.rng = np.random.default_rng(rng.randint(2**31))
        self.ordinal = None if classes is None else Ordinal(self.ratings, *classes, slots)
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
        earlier_days = self.days.copy()
        self._draw_days(day_sums)
        if self.ordinal:
            self.ordinal.draw(self.noise_precisions, self.days - earlier_days, self.rng, self.pool)
        self.pool.map(Side.draw_prior, [(side,) for side in self.sides])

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
        own = self.sides[side]
        np.multiply(own.priors, problems.ridges[0], out=own.gaps)
        draws = noise(np.full_like(problems.ridges[0], (2 / STRIDE - 1) ** 0.5), self.rng)
        sweep = numeric(own.rows.dtype).HalfSweep(problems, own.rows)
        self.pool.map(sweep.solve, [(*span, draws, STRIDE) for span in problems.spans("cholesky")])

    def _errors(self, problems: RowProblems) -> tuple[NDArray, NDArray]:
        """Each user's sum of squared errors, and each day's sum of errors."""
        rows = self.sides[USERS].rows
        sweep = numeric(rows.dtype).HalfSweep(problems._replace(row_weights=None), rows)
        squares, sums = np.empty(len(rows)), np.zeros_like(self.days)
        spans = rating_spans(self.ratings[USERS].starts, rows.shape[1] / 2)
        outputs = squares, sums if len(sums) else None, self.ordinal and self.ordinal.errors
        self.pool.map(sweep.errors, [(*span, *outputs) for span in spans])
        return squares, sums

    def _draw_noise(self, squares: NDArray) -> None:
        shapes = _NOISE_SHAPE + self.ratings[USERS].counts() / 2
        self.noise_precisions = self.rng.standard_gamma(shapes) / (self.noise_rate + squares / 2)
        if self.ordinal and len(self.ordinal.usual) == 3:
            return  # with two classes, nothing else fixes the latent scale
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
