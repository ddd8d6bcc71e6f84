"""SVD."""

from ..checks import implied
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.svd import train_svd
from .base import Seed
from .descent import DescentModel
from .registry import model


@model
class SVD(DescentModel):
    """Biases and factors by gradient descent: a faster drop-in for surprise.SVD.

        rating = mean + b_u + b_i + p_u . q_i

    It takes the parameters of surprise.SVD and, on one thread, makes the same predictions. With
    n_factors=0 it is the least-squares baseline; the shrunk baseline is surprise.BaselineOnly.

    Where the scale spans less than 1 or more than 10 points and you set no rate or penalty, the
    defaults follow the scale instead. The fitted model shows them in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 100.
        n_epochs: The number of passes over the ratings. Default: 20.
        biased: Whether to use the mean and the biases. Default: True.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: 0.1.
        lr_all: The learning rate. Default: 0.005.
        reg_all: The penalty on the size of every term. Default: 0.02.
        lr_bu, lr_bi, lr_pu, lr_qi: The rate for one term. Default: lr_all.
        reg_bu, reg_bi, reg_pu, reg_qi: The penalty for one term. Default: reg_all.
        {shared}

    Example:
        >>> from surprise.model_selection import cross_validate
        >>> from surprise_mf import SVD, make_ratings
        >>> errors = cross_validate(SVD(), make_ratings())["test_rmse"]
    """

    n_factors: int = 100
    n_epochs: int = implied(20)
    biased: bool = True
    init_mean: float = implied(0)
    init_std_dev: float = implied(0.1)
    lr_all: float = implied(0.005)
    reg_all: float = implied(0.02)
    lr_bu: float | None = None
    lr_bi: float | None = None
    lr_pu: float | None = None
    lr_qi: float | None = None
    reg_bu: float | None = None
    reg_bi: float | None = None
    reg_pu: float | None = None
    reg_qi: float | None = None
    random_state: Seed = None
    verbose: bool = False

    def _train(self, context: FitContext) -> Scorer:
        return train_svd(
            *self._plan(context, is_drop_in=True), in_order=self.n_threads == 1, q_follows_p=False
        )
