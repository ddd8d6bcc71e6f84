"""SVD++."""

import os
from collections.abc import Hashable
from dataclasses import KW_ONLY, field
from typing import Any

from surprise import Dataset

from ..data.dataset import ArrayDataset
from ..data.table import Table
from ..io.load import load_ratings
from ..scoring.scorer import Scorer
from ..serving.forgetting import without_user
from ..training.context import FitContext
from ..training.sgd.svdpp import train_svdpp
from .descent import DescentModel
from .parameters import Seed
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

    A rate, a penalty or a deviation that you leave as None has the value below where the scale
    spans 1 to 10 points, and is scaled to any other. The fitted model shows it in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: None, which is 20 or, with
            start_from, a sixth of that.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: None, for 0.1.
        lr_all: The learning rate. Default: None, for 0.007.
        reg_all: The penalty on the size of every term. Default: None, for 0.02.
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

    default_epochs = 20
    star_defaults = {"init_std_dev": 0.1, "lr_all": 0.007, "reg_all": 0.02}

    n_factors: int = 20
    n_epochs: int | None = None
    init_mean: float = 0
    init_std_dev: float | None = None
    lr_all: float | None = None
    reg_all: float | None = None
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

    def _sources(self) -> list:
        if isinstance(self.feedback, dict):
            return list(self.feedback.values())
        if isinstance(self.feedback, list | tuple):
            return list(self.feedback)
        return [] if self.feedback is None else [self.feedback]

    def _read_feedback(self) -> list[Table]:
        return list(map(_read_kind, self._sources()))

    def _forget_in_parameters(self, uid: Hashable) -> None:
        kept = []
        for source in self._sources():
            if isinstance(source, str | os.PathLike):  # a path holds no user
                kept.append(source)
            elif len(table := without_user(_read_kind(source), uid)):
                kept.append(ArrayDataset(table.renumbered(), (1, 1)))
        self.feedback = kept or None

    def _train(self, context: FitContext) -> Scorer:
        return train_svdpp(context, self._settings(context, "yj"), in_order=self.n_threads == 1)
