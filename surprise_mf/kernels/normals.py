"""Normal draws for starting points and Gibbs noise, several times faster than NumPy's."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import numeric
from .threads import ThreadPool, row_spans


@cache
def _quantiles() -> NDArray:
    """65,536 equally likely values, with mean 0 and variance 1, out to 4.3 deviations."""
    half = np.array(list(map(NormalDist().inv_cdf, ((np.arange(2**15) + 0.5) / 2**16).tolist())))
    table = np.concatenate([half, -half])
    return (table / table.std()).astype(np.float32)


def normals(seed: tuple[int, ...], shape: tuple[int, int]) -> NDArray:
    count = shape[0] * shape[1]
    bits = np.random.SFC64(seed).random_raw(count // 4 + 1).view(np.uint16)
    return _quantiles().take(bits[:count], mode="wrap").reshape(shape)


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


def new_seed(rng: np.random.RandomState) -> int:
    return int(rng.randint(2**62, dtype=np.int64))


def fill_normal(
    out: NDArray, deviation: float, rng: np.random.RandomState, pool: ThreadPool
) -> None:
    seed = new_seed(rng)

    def fill(start: int, stop: int) -> None:
        part = out[start:stop]
        np.multiply(normals((seed, start), part.shape), deviation, out=part)

    _quantiles()
    pool.map(fill, row_spans(len(out), 50 * out.shape[1]))
