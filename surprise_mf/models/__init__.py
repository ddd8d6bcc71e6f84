"""From arrays to factors."""

import os

from ..serving import storage
from .als import ALS, ALS1
from .base import Model
from .bayesian import BayesianSVD
from .ials import IALS, IALS1
from .rank_als import RankALS
from .svd import MF, SVD
from .svdpp import SVDpp
from .time_svdpp import TimeSVDpp

MODELS: dict[str, type[Model]] = {
    model.__name__: model
    for model in (MF, SVD, SVDpp, TimeSVDpp, ALS, ALS1, IALS, IALS1, RankALS, BayesianSVD)
}


def load(path: str | os.PathLike) -> Model:
    """Reads a model that `save` wrote. The file holds no code, and is checked before use."""
    return storage.load(path, MODELS)
