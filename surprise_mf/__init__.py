"""Fast, accurate matrix factorization for scikit-surprise."""

from .data.generate import make_ratings
from .evaluation.comparison import compare
from .evaluation.next_item import next_item_metrics
from .evaluation.ranking import ranking_metrics
from .evaluation.split import ColdSplit, LeaveLastOut, TimeSplit
from .evaluation.tuning import tune
from .evaluation.validation import cross_validate_ranking
from .io.load import load_ratings
from .models.als import ALS, ALS1
from .models.bayesian import BayesianSVD
from .models.ials import IALS, IALS1
from .models.mf import MF
from .models.most_popular import MostPopular
from .models.neighbor_ials import NeighborIALS
from .models.next_svdpp import NextSVDpp
from .models.rank_als import RankALS
from .models.registry import load
from .models.svd import SVD
from .models.svdpp import SVDpp
from .models.time_svdpp import TimeSVDpp
from .models.trending import Trending

__all__ = [
    "ALS",
    "ALS1",
    "IALS",
    "IALS1",
    "MF",
    "SVD",
    "BayesianSVD",
    "ColdSplit",
    "LeaveLastOut",
    "MostPopular",
    "NeighborIALS",
    "NextSVDpp",
    "RankALS",
    "SVDpp",
    "TimeSVDpp",
    "TimeSplit",
    "Trending",
    "compare",
    "cross_validate_ranking",
    "load",
    "load_ratings",
    "make_ratings",
    "next_item_metrics",
    "ranking_metrics",
    "tune",
]
