"""SVD++."""

from dataclasses import KW_ONLY, field
from typing import Any

from surprise import Dataset

from ..checks import implied
from ..data.dataset import ArrayDataset
from ..data.table import Table
from ..io.load import load_ratings
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.svdpp import train_svdpp
from .base import Seed
from .descent import DescentModel
from .registry import model


def _read_kind(source: Any) -> Table:
    if not isinstance(source, ArrayDataset):
        ignored = {} if isinstance(source, Dataset) else {"rating": False, "timestamp": False}
        source = load_ratings(source, **ignored)  # type: ignore[arg-type]
    return source.build_full_trainset().table


@model
class SVDpp(DescentModel):
    """SVD that also learns from which items a user rated: a faster drop-in for surprise.SVDpp.

        rating = mean + b_u + b_i + q_i . (p_u + z_u)
        z_u = (the sum of y_j over the n items that u rated) / sqrt(n)

    It takes the parameters of surprise.SVDpp, and on one thread makes the same predictions.

    Where the scale spans less than 1 or more than 10 points and you set no rate or penalty, the
    defaults follow the scale instead. The fitted model shows them in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: 20.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: 0.1.
        lr_all: The learning rate. Default: 0.007.
        reg_all: The penalty on the size of every term. Default: 0.02.
        lr_bu, lr_bi, lr_pu, lr_qi, lr_yj: The rate for one term. Default: lr_all.
        reg_bu, reg_bi, reg_pu, reg_qi, reg_yj: The penalty for one term. Default: reg_all.
        cache_ratings: Accepted for Surprise's sake. It changes nothing. Default: False.
        feedback: A list of further (user, item) sources, such as views or purchases. Each adds a
            sum of its own to z_u. Default: None.
        {shared}

    Example:
        >>> from surprise_mf import SVDpp, make_ratings
        >>> views = [(3, "trailer 9"), (3, "trailer 2"), (4, "trailer 9")]
        >>> model = SVDpp(feedback=[views]).fit(make_ratings().build_full_trainset())
    """

    n_factors: int = 20
    n_epochs: int = implied(20)
    init_mean: float = implied(0)
    init_std_dev: float = implied(0.1)
    lr_all: float = implied(0.007)
    reg_all: float = implied(0.02)
    lr_bu: float | None = None
    lr_bi: float | None = None
    lr_pu: float | None = None
    lr_qi: float | None = None
    lr_yj: float | None = None
    reg_bu: float | None = None
    reg_bi: float | None = None
    reg_pu: float | None = None
    reg_qi: float | None = None
    reg_yj: float | None = None
    random_state: Seed = None
    verbose: bool = False
    cache_ratings: bool = False
    _: KW_ONLY
    feedback: Any = field(default=None, repr=False)

    def _read_feedback(self) -> list[Table]:
        sources = self.feedback.values() if isinstance(self.feedback, dict) else self.feedback
        if not isinstance(self.feedback, dict | list | tuple):
            sources = [] if self.feedback is None else [self.feedback]
        return [_read_kind(source) for source in sources]

    def _train(self, context: FitContext) -> Scorer:
        return train_svdpp(
            *self._plan(context, "yj", is_drop_in=True), in_order=self.n_threads == 1
        )
