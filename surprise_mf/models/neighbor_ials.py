"""NeighborIALS."""

from dataclasses import KW_ONLY
from typing import Any

from ..checks import implied, integer, number
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.neighbors.neighbor_ials import train_neighbor_ials
from .ials import ImplicitALS
from .registry import model


@model
class NeighborIALS(ImplicitALS):
    """The best top-N lists, with no tuning: factors and item-to-item links in one model.

        score = mix * p_u . q_i + the sum of w_ji over the items j that u liked

    The factors are those of IALS. The weights w regress each item, less a share of its factor
    scores, on the items that most often go with it. Counts, hours and events need no transforming.
    Where the values are ratings, those in the lowest 30% of the scale are not likes.

    Settings left as None are chosen on likes that `fit` holds out, and shown in `model.chosen`.

    Args:
        mix: How much the factors count beside the links. If you give it, nothing is held out, and
            the other settings follow the data's density. Default: None.
        n_neighbors: The most links into one item. Default: 100.
        factor_share: The share of the factor scores that the links need not explain. Default: None.
        reg_link: The penalty on each weight's square. Default: None.
        reg_popular: A further such penalty for each user of the link's source. Default: None.
        reg_l1: The penalty on each weight itself, which drops weak links. Default: None.
        solver: "cg" or "cholesky", as in IALS. Default: "cg".
        {shared}

    Example:
        >>> from surprise_mf import NeighborIALS, load_ratings
        >>> events = [("ann", "tea"), ("ann", "jam"), ("bo", "tea"), ("cy", "jam"), ("cy", "bun")]
        >>> model = NeighborIALS().fit(load_ratings(events).build_full_trainset())
        >>> best = model.recommend("bo", n=2)
    """

    checks = ImplicitALS.checks | {
        "mix": number(0),
        "n_neighbors": integer(1, 10_000),
        "factor_share": number(0),
    }

    n_epochs: int = implied(8)
    _: KW_ONLY
    mix: float | None = None
    n_neighbors: int = 100
    factor_share: float | None = None
    reg_link: float | None = None
    reg_popular: float | None = None
    reg_l1: float | None = None
    solver: str = "cg"

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [32, 64, 128],
            "n_neighbors": [50, 100, 200],
            "mix": loguniform(0.1, 2),
            "factor_share": [0.2, 0.5, 0.75],
            "reg_popular": loguniform(0.3, 3),
            "reg_l1": [0, 0.5, 1],
        }

    def _train(self, context: FitContext) -> Scorer:
        penalties = {
            "share": self.factor_share,
            "ridge": self.reg_link,
            "dropout": self.reg_popular,
            "l1": self.reg_l1,
        }
        given = {name: value for name, value in penalties.items() if value is not None}
        return train_neighbor_ials(
            context, self._confidence(), n_neighbors=self.n_neighbors, mix=self.mix, given=given
        )
