"""The ordered-probit likelihood: a rating's class is where a latent value falls among cuts."""

from functools import cache
from math import erfc
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...kernels import numeric
from ...kernels.threads import ThreadPool, rating_spans


@cache
def _tables() -> tuple[NDArray, NDArray]:
    """Quantiles and areas of the normal distribution, as the kernel takes them."""
    normal, areas = NormalDist(), np.linspace(0, 1, 2**12 + 1).clip(1e-9, 1 - 1e-9).tolist()
    below = [erfc((8 - k / 2**8) / 2**0.5) / 2 for k in range(2**12 + 2)]
    return np.array(list(map(normal.inv_cdf, areas))), np.array(below)


class Ordinal:
    """Draws the cuts, and then the latent values, which stand in for the ratings of both sides.

    For user u, class c lies between cuts[u, c] and cuts[u, c + 1]. The outer cuts are infinite. The
    others are normal around the `usual` ones, of which the first and the last stay where standard
    normal values would have them. That fixes the latent scale.
    """

    def __init__(
        self, ratings: tuple[Rows, Rows], classes: NDArray, n_levels: int, slots: NDArray | None
    ) -> None:
        by_user, by_item = ratings
        self.starts, self.classes, self.slots = by_user.starts, classes, slots
        self.latents = by_user.values, by_item.values
        numbers = np.arange(len(classes), dtype=np.intc)
        self.places = np.empty_like(numbers)  # of each rating, on the items' side
        self.places[by_user._replace(values=numbers).transpose(by_item.n_rows).values] = numbers
        counts = np.bincount(classes, minlength=n_levels) + 0.5
        shares = counts / counts.sum()
        self.usual = np.array([-np.inf, *map(NormalDist().inv_cdf, shares.cumsum()[:-1]), np.inf])
        self.cuts = np.tile(self.usual, (by_user.n_rows, 1))
        self.precisions, self.turn = np.full(n_levels + 1, 30.0), 0
        heights = np.exp(-(self.usual**2) / 2) / np.sqrt(2 * np.pi)
        # What one rating says about each cut, which sets the size of the proposals.
        self.sharpness = heights**2 * np.convolve(1 / shares, [1, 1])
        by_user.values[:] = by_item.values[self.places] = (-np.diff(heights) / shares)[classes]
        self.errors = np.zeros_like(by_user.values)  # each latent value less its score

    def start_at(self, cuts: NDArray) -> None:
        """Takes over an earlier model's inner cuts."""
        self.cuts[:, 1:-1], self.usual[2:-2] = cuts, cuts.mean(axis=0)[1:-1]

    def centres(self) -> NDArray:
        """The mean latent value in each class. One without ratings counts as at a cut."""
        count = len(self.usual) - 1
        totals = np.bincount(self.classes, self.latents[0], count)
        totals += self.usual[1:-1].take(np.arange(count), mode="clip")
        return totals / (np.bincount(self.classes, minlength=count) + 1)

    def draw(
        self, precisions: NDArray, day_changes: NDArray, rng: np.random.Generator, pool: ThreadPool
    ) -> None:
        """Given each user's noise precision, and how the day biases moved since `errors`."""
        self.roots, self.day_changes, self.turn = np.sqrt(precisions), day_changes, self.turn + 1
        kernel, seed = (
            numeric(self.errors.dtype).Latents(self, *_tables()),
            int(rng.integers(2**62)),
        )
        pool.map(kernel.draw, [(*span, seed) for span in rating_spans(self.starts, 200, 2000)])
        if self.turn > 8:  # all start alike, and would be held there by a prior drawn sooner
            self._draw_prior(rng)

    def _draw_prior(self, rng: np.random.Generator) -> None:
        own, count = self.cuts[:, 1:-1], len(self.cuts)
        means = rng.normal(own.mean(axis=0), (count * self.precisions[1:-1]) ** -0.5)
        if (np.diff([self.usual[1], *means[1:-1], self.usual[-2]]) > 0).all():
            self.usual[2:-2] = means[1:-1]
        squares = np.square(own - self.usual[1:-1]).sum(axis=0)
        self.precisions[1:-1] = rng.gamma(1 + count / 2, 1 / (0.01 + squares / 2))
