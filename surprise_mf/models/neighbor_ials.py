"""NeighborIALS."""

from dataclasses import KW_ONLY
from typing import Any

from ..checks import integer, number
from ..data.trainset import ArrayTrainset
from ..scoring.links import LinkSettings
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.neighbors.neighbor_ials import default_factor_share, train_neighbor_ials
from .ials import ImplicitALS
from .parameters import given_or
from .registry import model


@model
class NeighborIALS(ImplicitALS):
    """The best top-N lists, with no tuning: factors and item-to-item links in one model.

        score = mix * p_u . q_i + the sum of w_ji over the items j that u liked + popularity

    The factors are those of IALS. The weights w regress each item, less a share of its factor
    scores, on the items that most often go with it. Counts, hours and events need no transforming,
    and low ratings are dislikes.

    Args:
        mix: How much the factors count beside the links. Default: None, which is fitted on held-out
            likes, for each length of history.
        n_neighbors: The most links into one item. Default: 80.
        factor_share: The share of the factor scores that the links need not explain. Default: None,
            which is 0.7 at a mean confidence of 2, and less at a higher one.
        reg_link: The penalty on each weight's square. Default: 50.
        reg_popular: A further such penalty for each user of the link's source. Default: 1.
        reg_l1: The penalty on each weight itself, which drops weak links. Default: 0.3.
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

    _: KW_ONLY
    mix: float | None = None
    n_neighbors: int = 80
    factor_share: float | None = None
    reg_link: float = 50.0
    reg_popular: float = 1.0
    reg_l1: float = 0.3
    solver: str = "cg"

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [32, 64, 128],
            "n_neighbors": [40, 80, 160],
            "reg_link": loguniform(10, 200),
            "factor_share": [0.2, 0.5, 0.75],
            "reg_popular": loguniform(0.3, 3),
            "reg_l1": [0, 0.5, 1],
        }

    def _train(self, context: FitContext) -> Scorer:
        settings, mean_confidence = self._settings(context)
        link_settings = LinkSettings(
            n_neighbors=self.n_neighbors,
            factor_share=given_or(self.factor_share, default_factor_share(mean_confidence)),
            reg_link=float(self.reg_link),
            reg_popular=float(self.reg_popular),
            reg_l1=float(self.reg_l1),
        )
        context.choose(**link_settings._asdict())
        return train_neighbor_ials(context, settings, link_settings, self.mix)
