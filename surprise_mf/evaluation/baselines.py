"""The baseline that every comparison of rating models shows."""

from dataclasses import dataclass

import numpy as np

from ..models.model import Model
from ..scoring.prior import PriorScorer
from ..scoring.scorer import Scorer
from ..training.baselines import shrunk_biases
from ..training.context import FitContext
from ..training.population import population


@dataclass(eq=False, repr=False)
class BiasBaseline(Model):
    """What surprise.BaselineOnly predicts by default, but from arrays. With no epochs, the mean."""

    n_factors, random_state, verbose, n_threads, dtype = 0, None, False, None, np.float64

    n_epochs: int = 10

    def _train(self, context: FitContext) -> Scorer:
        bu, bi = shrunk_biases(context.data, context.n_epochs)
        core = context.core(np.zeros((len(bu), 0)), np.zeros((len(bi), 0)), biased=True)
        return PriorScorer(**population(core | {"bu": bu, "bi": bi}, context.data))
