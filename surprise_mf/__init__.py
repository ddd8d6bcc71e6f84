"""Fast, accurate matrix factorization for scikit-surprise."""

from .data.generate import make_ratings
from .data.load import load_ratings
from .evaluation.ranking import ranking_metrics
from .evaluation.split import TimeSplit
from .evaluation.tuning import tune
from .evaluation.validation import cross_validate_ranking
from .models import load
from .models.als import ALS, ALS1
from .models.bayesian import BayesianSVD
from .models.ials import IALS, IALS1
from .models.rank_als import RankALS
from .models.svd import MF, SVD
from .models.svdpp import SVDpp
from .models.time_svdpp import TimeSVDpp

__all__ = [
    "ALS",
    "ALS1",
    "IALS",
    "IALS1",
    "MF",
    "SVD",
    "BayesianSVD",
    "RankALS",
    "SVDpp",
    "TimeSVDpp",
    "TimeSplit",
    "cross_validate_ranking",
    "load",
    "load_ratings",
    "make_ratings",
    "ranking_metrics",
    "tune",
]
