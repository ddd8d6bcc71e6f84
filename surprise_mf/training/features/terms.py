"""Pulls one side's rows towards a linear map of their terms: features, or implicit feedback."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.side_features import SideFeatures
from ...kernels import numeric, padded_zeros, widened
from ...kernels.normals import noise
from ...kernels.threads import rating_spans
from ..context import FitContext


class Terms:
    """A sparse ridge regression. Row j of `members` has the rows that term j adds to, and amounts.

    A row's prior mean is the sum of amount * y[j]. The terms of one group share their penalties.
    """

    def __init__(self, members: Rows, groups: NDArray, dim: int) -> None:
        self.members, self.groups, self.dim = members, groups, dim
        self.y = padded_zeros(members.n_rows, dim, members.values.dtype)
        self.sizes = np.bincount(groups)
        self._spans = rating_spans(members.starts, self.y.shape[1] / 10, 10 * self.y.shape[1])

    def squares(self) -> NDArray:
        """The sum of y^2, by group and column."""
        parts = np.split(self.y[:, : self.dim], self.sizes.cumsum()[:-1])
        return np.array([np.einsum("ij,ij->j", part, part) for part in parts], float)

    def _padded(self, ratios: NDArray) -> NDArray:
        ratios = widened(ratios, self.y)
        ratios[:, self.dim :] = 1
        return ratios

    def draw(
        self, gaps: NDArray, precisions: NDArray, y_precisions: NDArray, rng: np.random.Generator
    ) -> None:
        """Redraws y. `gaps`, the rows less their prior means, have these precisions, and follow."""
        ratios, y = self._padded(y_precisions / precisions), self.y
        draws = noise(widened(precisions**-0.5, y), rng)
        for span in self._spans:
            numeric(y.dtype).step_terms(self, *span, ratios, gaps, draws, None)

    def improve(self, gaps: NDArray, ratios: NDArray) -> NDArray:
        """One pass of coordinate descent. Returns the degrees of freedom by group and column."""
        ratios = self._padded(ratios)
        freedoms = np.zeros_like(ratios)
        for span in self._spans:
            numeric(gaps.dtype).step_terms(self, *span, ratios, gaps, None, freedoms)
        return freedoms[:, : self.dim]


def feature_terms(features: SideFeatures, is_rated: NDArray, dim: int, dtype: np.dtype) -> Terms:
    """The features of the rows that have ratings. The others say nothing about the map."""
    rows, groups = features.only(is_rated), features.encoding.groups
    return Terms(rows.astype(dtype).transpose(len(groups)), groups, dim)


class FeatureMap:
    """Fits the map by least squares. Each block's penalty maximises the evidence (MacKay 1992).

    So a block that explains no more than chance would fades out.
    """

    def __init__(
        self, context: FitContext, features: SideFeatures, counts: NDArray, biased: bool
    ) -> None:
        self._is_continued = context.start is not None
        self.f, self.is_rated = context.n_factors, counts > 0
        self.terms = terms = feature_terms(features, self.is_rated, self.f + biased, context.dtype)
        self.means = padded_zeros(len(counts), terms.dim, context.dtype)
        self._summer = numeric(context.dtype).Feedback(
            terms.members.transpose(len(counts)), terms.y
        )
        # The rows that share a feature act as one row with all their ratings, in which chance
        # makes stronger patterns. The other side's factors would learn those, and confirm them.
        masses = terms.members._replace(values=terms.members.values**2).sums()
        typical = np.bincount(terms.groups, masses**2) / (np.bincount(terms.groups, masses) + 1e-9)
        self._floors = np.maximum(0.6 * np.sqrt(typical[1:]), 1)
        # For the same reason a block starts nearly shut, and must earn its way in.
        self._ratios = np.outer(30 * np.maximum(typical, 1), np.ones(terms.dim))
        self._ratios[0] = 1

    @classmethod
    def of_sides(cls, context: FitContext, counts: Sequence[NDArray], biased: bool) -> list[Any]:
        """A map for each side that has features, and otherwise None, given its rows' counts."""
        return [
            features and cls(context, features, own, biased)
            for features, own in zip(context.features, counts, strict=True)
        ]

    def update(self, epoch: int, rows: NDArray) -> None:
        """Refits the map before its side's rows are solved."""
        if epoch:
            self.learn(rows)
        elif self._is_continued:  # the rows were solved for an earlier map, which this recovers
            self.learn(rows, passes=6)

    def learn(self, rows: NDArray, passes: int = 2) -> None:
        """Moves the map towards these rows, which were solved with `means` as their prior means."""
        gaps = rows - self.means
        gaps[~self.is_rated] = 0
        for _ in range(passes):
            self._set_ratios(gaps, self.terms.improve(gaps, self._ratios))
        self._summer.sum_into(0, len(rows), self.means)

    def _set_ratios(self, gaps: NDArray, freedoms: NDArray) -> None:
        dim, count = self.terms.dim, np.count_nonzero(self.is_rated)
        squares = np.einsum("ij,ij->j", gaps, gaps)[:dim]
        spread = squares / np.maximum(count - freedoms.sum(axis=0), count / 10)
        signal, freedoms = self.terms.squares() / (spread + 1e-30), freedoms * (spread > 0)
        for part, floors in (slice(self.f), self._floors), (slice(self.f, dim), 0.2):
            found, room = (each[1:, part].sum(axis=1) + 1e-12 for each in (signal, freedoms))
            # A block must beat chance by a margin, which is wider the fewer numbers it has.
            margin = 1 + 3 / np.sqrt(self.terms.sizes[1:] * max(signal[:, part].shape[1], 1))
            self._ratios[1:, part] = (margin * room / found).clip(floors, 1e6)[:, None]

    @property
    def centre(self) -> NDArray:
        """The mean of the prior means."""
        return np.einsum("ij->j", self.means)[: self.terms.dim] / self.is_rated.sum()

    @property
    def weights(self) -> NDArray:
        """A row of factors and any bias for each feature."""
        return self.terms.y[:, : self.terms.dim].copy()


def map_fields(maps: list, pulls: NDArray) -> dict[str, NDArray]:
    """The scorer's fields for these maps. `pulls` is the penalty that draws a row to its mean."""
    names = "user_map", "item_map"
    fields = {name: each.weights for name, each in zip(names, maps, strict=True) if each}
    return fields | {"pulls": np.broadcast_to(pulls, (2, pulls.shape[-1])).copy()} if fields else {}
