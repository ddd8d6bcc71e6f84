"""The byte sketch never changes a list, whatever the vectors."""

import numpy as np
import pytest

from surprise_mf.kernels import numeric
from surprise_mf.scoring.top_n import NOTHING, all_rows


@pytest.mark.parametrize("by_cosine", [False, True])
@pytest.mark.parametrize("dim", [1, 7, 64, 1500])
def test_a_sketch_gives_the_lists_of_a_full_scan(dim, by_cosine, instruction_set):
    rng, kernels = np.random.default_rng(dim), numeric(np.float32)
    kinds = rng.normal(size=dim), np.ones(dim), np.eye(dim)[0], rng.standard_cauchy(dim)
    items = np.array([kinds[k % 4] + rng.normal(0, 0.02, dim) for k in range(333)], np.float32)
    items *= rng.choice([-1, 1, 1.001, 1e-3], (333, 1))
    items[5], items[6], items[7] = 0, 1e-20, items[9]
    weights = rng.uniform(0.9, 1, 333).astype(np.float32)
    order = rng.permutation(333).astype(np.intc) if by_cosine else None
    for user in [*items[:12], *-items[:4]]:
        sketched, scanned = (
            kernels.Catalogue(items, weights, all_rows(333), False, None, sketch, by_cosine).best(
                user, 0, 20, all_rows(3), NOTHING
            )
            for sketch in (kernels.Sketch(items, order), None)
        )
        assert sketched == scanned
