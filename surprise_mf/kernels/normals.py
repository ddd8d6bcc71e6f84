"""Normal draws that are quicker than NumPy's: Surprise's starting point, and Gibbs noise."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import numeric


@cache
def _quantiles() -> NDArray:
    """65,536 equally likely values, with mean 0 and variance 1, out to 4.3 deviations."""
    half = np.array(list(map(NormalDist().inv_cdf, ((np.arange(2**15) + 0.5) / 2**16).tolist())))
    table = np.concatenate([half, -half])
    return (table / table.std()).astype(np.float32)


def standard_normals(rng: np.random.RandomState, count: int) -> NDArray:
    """rng.standard_normal(count), but sooner. It leaves the generator in the same state."""
    result, state = np.empty(count), rng.get_state(legacy=False)
    done = min(count, state["has_gauss"])  # the spare half of an earlier pair
    result[:done] = rng.standard_normal(done)
    while count - done > 200:
        points = rng.random_sample(((count - done) // 2, 2))
        done += numeric(result.dtype).polar_normals(points, result[done:])
    result[done:] = rng.standard_normal(count - done)
    return result


def noise(deviations: NDArray, rng: np.random.Generator) -> Any:
    """What a kernel draws each row's noise from, given a padded row of deviations."""
    return numeric(deviations.dtype).Noise(_quantiles(), deviations, int(rng.integers(2**62)))
