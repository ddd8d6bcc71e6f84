"""MF."""

from ..checks import Implied, implied
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.defaults import starting_at_the_mean
from ..training.sgd.svd import train_svd
from .base import Seed
from .descent import DescentModel
from .registry import model


@model
class MF(DescentModel):
    """Plain matrix factorization without biases, as most tutorials teach it.

        rating = p_u . q_i

    For each rating, with error e, it steps p += lr_all * (e * q - reg_all * p), and then q in the
    same way with the new p. An unknown user or item gets the training mean.

    Rates, penalties and starting values that you leave unset follow the scale of the ratings, and
    the fitted model shows them in `chosen`. The defaults below are those for five stars.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: 40.
        init_mean: The mean of the random starting factors. Default: what makes p_u . q_i start at
            the mean rating. Most tutorials use 0.
        init_std_dev: Their standard deviation. Default: 0.1.
        lr_all: The learning rate. Default: 0.005.
        reg_all: The penalty on the size of the factors. Default: 0.07.
        {shared}

    Example:
        >>> from surprise_mf import MF, make_ratings
        >>> model = MF(n_factors=5).fit(make_ratings().build_full_trainset())
        >>> rating = model.predict(3, 4).est
    """

    biased = False

    n_factors: int = 20
    n_epochs: int = implied(40)
    init_mean: float = implied(0)
    init_std_dev: float = implied(0.1)
    lr_all: float = implied(0.005)
    reg_all: float = implied(0.07)
    random_state: Seed = None
    verbose: bool = False

    def _train(self, context: FitContext) -> Scorer:
        context, schedule = self._plan(context, is_drop_in=False)
        if isinstance(self.init_mean, Implied):
            schedule = starting_at_the_mean(context, schedule)
        return train_svd(context, schedule, in_order=self.n_threads == 1, q_follows_p=True)
