"""What BayesianSVD expects of a row that has only features."""

import numpy as np

from ...data.rows import Rows
from ...kernels import padded, widened
from ...kernels.least_squares.problems import RowProblems, biases_lifted
from ...scoring.bayesian import BayesianScorer
from ..context import FitContext
from ..features.terms import FeatureMap, map_fields

_ROUNDS = 8  # of solving the rows and refitting the map


def with_maps(scorer: BayesianScorer, context: FitContext, by_user: Rows) -> BayesianScorer:
    """Adds the maps from features alone to rows, each fitted to the ratings given the other side.

    The sampler's own maps would not do for a row without ratings: they leave to the implicit terms
    whatever those explain.
    """
    rows, f = (by_user, by_user.transpose(context.data.n_items)), context.n_factors
    arrays = (scorer.pu, scorer.bu), (scorer.qi, scorer.bi)
    sides = [padded(np.column_stack(list(map(np.asarray, pair))), context.dtype) for pair in arrays]
    maps = FeatureMap.of_sides(context, [own.counts() for own in rows], True)
    pulls = scorer.row_ridges
    scorer = scorer.changed(row_means=scorer.row_means.copy(), **map_fields(maps, pulls))
    for side, own in enumerate(maps):
        if own:
            solved = np.zeros_like(sides[side])
            ridges = widened(np.outer([1, 0], pulls[side]), solved)
            with biases_lifted(sides[1 - side], f) as biases:
                offsets = biases + scorer.mean
                problems = RowProblems(rows[side], sides[1 - side], f + 1, ridges, offsets=offsets)
                for _ in range(_ROUNDS):
                    scorer.pulled(problems, side, own.means).solve(solved, "cg", context.pool)
                    own.learn(solved)
            # A new row is asked about as often as it will be rated, and much rated rows differ.
            shares = (rows[side].counts() / len(by_user.columns)).astype(context.dtype)
            own.terms.y[0] += np.einsum("i,if->f", shares, sides[side] - own.means)
            scorer.row_means[side] = 0
    return scorer.changed(**map_fields(maps, pulls))
