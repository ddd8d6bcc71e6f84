"""SVD."""

from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.svd import train_svd
from .descent import DescentModel
from .parameters import Seed
from .registry import model


@model
class SVD(DescentModel):
    """Biases and factors by gradient descent: a faster drop-in for surprise.SVD.

        rating = mean + b_u + b_i + p_u . q_i

    It takes the parameters of surprise.SVD and, on one thread, makes the same predictions. With
    n_factors=0 it is the least-squares baseline; the shrunk baseline is surprise.BaselineOnly.

    A rate, a penalty or a deviation that you leave as None has the value below where the scale
    spans 1 to 10 points, and is scaled to any other. The fitted model shows it in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 100.
        n_epochs: The number of passes over the ratings. Default: None, which is 20 or, with
            start_from, a sixth of that.
        biased: Whether to use the mean and the biases. Default: True.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: None, for 0.1.
        lr_all: The learning rate. Default: None, for 0.005.
        reg_all: The penalty on the size of every term. Default: None, for 0.02.
        lr_bu, lr_bi, lr_pu, lr_qi: The rate for one term. Default: lr_all.
        reg_bu, reg_bi, reg_pu, reg_qi: The penalty for one term. Default: reg_all.
        {shared}

    Example:
        >>> from surprise.model_selection import cross_validate
        >>> from surprise_mf import SVD, make_ratings
        >>> errors = cross_validate(SVD(), make_ratings())["test_rmse"]
    """

    default_epochs = 20
    star_defaults = {"init_std_dev": 0.1, "lr_all": 0.005, "reg_all": 0.02}

    n_factors: int = 100
    n_epochs: int | None = None
    biased: bool = True
    init_mean: float = 0
    init_std_dev: float | None = None
    lr_all: float | None = None
    reg_all: float | None = None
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
        settings = self._settings(context)
        return train_svd(context, settings, in_order=self.n_threads == 1, q_follows_p=False)
