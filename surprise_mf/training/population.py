"""Describes the trained rows, as the prior for rows that are folded in later."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.table import ITEMS
from ..data.trainset import ArrayTrainset

# In ratings. Much of the spread of items' biases follows their popularity, which a new item has yet
# to show. Without this, two or three top ratings would put it at the head of every list.
_LEAST_BIAS_PENALTY = 5


def sample_by_size(counts: NDArray, size: int) -> NDArray:
    """So many rows, each taken as often as its share of the ratings calls for."""
    ends = counts.cumsum()
    return np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))


def population(core: dict[str, Any], data: ArrayTrainset) -> dict[str, Any]:
    """The fields of a PriorScorer: `core`, and the means and variances of a sample of its rows.

    Rows count in proportion to their ratings. The many rows that have few ratings would otherwise
    make the prior too narrow and too low.
    """
    means, variances, precisions = [], [], []
    for name, bias, counts in ("pu", "bu", data.by_user.counts()), ("qi", "bi", data.item_counts):
        rows, dim = sample_by_size(counts, 2000), core[name].shape[1] + core["biased"]
        sample = np.column_stack([core[name][rows], core[bias][rows]])[:, :dim]
        means.append(sample.mean(axis=0, dtype=float))
        variances.append(sample.var(axis=0, dtype=float))
        if not core["biased"] and dim <= 256:  # all factors together stand in for the bias
            centred, floor = sample - means[-1], 0.1 * variances[-1] + 1e-6 * core["spread"]
            precisions.append(
                np.linalg.inv(np.einsum("ki,kj->ij", centred, centred) / len(rows) + np.diag(floor))
            )
    noise = core.get("noise", core["spread"] ** 2 / 2)
    if core["biased"]:
        variances[ITEMS][-1] = min(variances[ITEMS][-1], noise / _LEAST_BIAS_PENALTY)
    described = {"row_means": np.array(means), "row_variances": np.array(variances)}
    described |= {"row_precisions": np.array(precisions)} if precisions else {}
    return core | described | {"noise": noise}
