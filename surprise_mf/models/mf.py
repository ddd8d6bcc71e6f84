"""MF."""

from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.descent import product_size
from ..training.sgd.svd import train_svd
from .descent import DescentModel, star_size
from .parameters import Seed
from .registry import model

_STAR_MEAN = 3.6  # the mean of five-star ratings
_FEW_RATINGS = 10  # for each user and item, at which the default rate is halved


@model
class MF(DescentModel):
    """Plain matrix factorization without biases, as most tutorials teach it.

        rating = p_u . q_i

    For each rating, with error e, it steps p += lr_all * (e * q - reg_all * p), and then q in the
    same way with the new p. An unknown user or item gets the training mean. A repeated pair
    counts once, at its mean.

    A penalty or a deviation that you leave as None has the value below where the scale
    spans 1 to 10 points, and is scaled to any other. The fitted model shows it in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: None, which is 40 or, with
            start_from, a sixth of that.
        init_mean: The mean of the random starting factors. Default: None, which makes p_u . q_i
            start at the mean rating. Most tutorials use 0.
        init_std_dev: Their standard deviation. Default: None, for 0.1.
        lr_all: The learning rate. Default: None, for 0.008. Unless init_mean is 0, it is less
            where the ratings are larger than five stars, or few for each user and item.
        reg_all: The penalty on the size of the factors. Default: None, for 0.07.
        {shared}

    Example:
        >>> from surprise_mf import MF, make_ratings
        >>> model = MF(n_factors=5).fit(make_ratings().build_full_trainset())
        >>> rating = model.predict(3, 4).est
    """

    biased = False
    default_epochs = 40
    star_defaults = {"init_std_dev": 0.1, "lr_all": 0.008, "reg_all": 0.07}

    n_factors: int = 20
    n_epochs: int | None = None
    init_mean: float | None = None
    init_std_dev: float | None = None
    lr_all: float | None = None
    reg_all: float | None = None
    random_state: Seed = None
    verbose: bool = False

    def _rate_scale(self, data: ArrayTrainset) -> float:
        if self.init_mean == 0:  # every row has all the way to the mean to climb
            return 1 / star_size(data)
        # Nothing but slow learning keeps a row with few ratings near its start.
        per_row = data.n_ratings / (data.n_users + data.n_items)
        return _STAR_MEAN / product_size(data) * per_row / (per_row + _FEW_RATINGS)

    def _train(self, context: FitContext) -> Scorer:
        context = context.without_repeats()
        settings = self._settings(context)
        return train_svd(context, settings, in_order=self.n_threads == 1, q_follows_p=True)
