"""Describes the trained rows, as the prior for rows that are folded in later."""

from typing import Any

import numpy as np


def population(core: dict[str, Any]) -> dict[str, Any]:
    """The fields of a PriorScorer: `core`, and the means and variances of a sample of its rows."""
    means, variances = [], []
    for vectors, biases in (core["pu"], core["bu"]), (core["qi"], core["bi"]):
        step, dim = len(vectors) // 2000 + 1, vectors.shape[1] + core["biased"]
        sample = np.column_stack([vectors[::step], biases[::step]])[:, :dim]
        means.append(sample.mean(axis=0, dtype=float))
        variances.append(sample.var(axis=0, dtype=float))
    described = {"row_means": np.array(means), "row_variances": np.array(variances)}
    return {"noise": core["spread"] ** 2 / 2} | core | described
