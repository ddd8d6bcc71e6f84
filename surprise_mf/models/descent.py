"""The parameters that the models trained by gradient descent share."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from ..checks import flag, fraction, integer, number, up_to_one
from ..data.trainset import ArrayTrainset
from ..training.context import FitContext
from ..training.sgd.descent import DescentSettings, vectors_for_the_mean
from .model import Model
from .parameters import Dtype, given_or

FACTOR_TERMS = "pu", "qi", "yj", "factor_drift", "day_factors"
_STAR_SPREAD = 1.12  # the standard deviation of five-star ratings
_REG_ROW = 6  # in standard deviations of the ratings
# What is kept of an earlier model before it trains for the usual epochs. Stopping early is what
# keeps these models from overfitting, so a chain of refits must give up as much as it adds.
_FADING = 1 / 3


def star_size(data: ArrayTrainset) -> float:
    """The size of one star. It is 1 where the scale spans 1 to 10 points, as Surprise assumes."""
    ratings, (low, high) = data.table.ratings, data.rating_scale
    span = max(high, ratings.max()) - min(low, ratings.min())
    return 1.0 if 1 <= span <= 10 else data.spread / _STAR_SPREAD


@dataclass(eq=False, repr=False)
class DescentModel(Model):
    """Each term x has a rate lr_x and a penalty reg_x. None stands for lr_all or reg_all.

    A None that is left then takes its value from `star_defaults`, scaled to the ratings.
    """

    shared_parameters: ClassVar[str] = """
        reg_row: A fixed penalty on each user's and item's factors, which holds back rows with few
            ratings. Default: None, which is 0 as in Surprise or, in TimeSVDpp and with feedback,
            6 times the ratings' standard deviation.
        lr_decay: What every rate is multiplied by after each epoch. Default: 1, or 0.98 in
            TimeSVDpp.
        tol: Training stops once the loss is below this. Default: None.
        early_stopping: Whether to find the best number of epochs on held-out ratings first, and
            then train that long on all ratings. Default: False.
        validation_fraction: The share of the ratings that is held out for that. Default: 0.1.
        patience: How many epochs to wait for a better one. Default: 3.
        n_threads: With 1, ratings are visited in Surprise's order. Any other value trains in
            parallel, and None or -1 uses every core. Default: 1.
    """
    checks = {
        "init_mean": number(),
        "init_std_dev": number(0),
        "lr_decay": up_to_one,
        "tol": number(0),
        "early_stopping": flag,
        "validation_fraction": fraction,
        "patience": integer(1),
    }

    star_defaults: ClassVar[dict[str, float]]

    _: KW_ONLY
    reg_row: float | None = None
    lr_decay: float = 1.0
    tol: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    patience: int = 3
    n_threads: int | None = 1
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [8, 16, 32, 64, 128],
            "n_epochs": [20, 40, 60],
            "lr_all": loguniform(0.004 / data.spread, 0.03 / data.spread),
            "lr_decay": [0.9, 0.95, 1.0],
            "reg_all": loguniform(0.02 * data.spread, 0.2 * data.spread),
            "init_std_dev": [0.02, 0.05, 0.1],
        }

    def _resolved(self, kind: str, term: str, scale: float) -> float:
        """The rate or the penalty of one term. Only the defaults of factors need scaling."""
        for name in f"{kind}_{term}", f"{kind}_all":
            if (value := getattr(self, name, None)) is not None:
                return float(value)
            if name in self.star_defaults:
                break
        return self.star_defaults[name] * (scale if term in FACTOR_TERMS else 1)

    def _settings(self, context: FitContext, *further_terms: str) -> DescentSettings:
        """The parameters with none left as None."""
        data, star = context.data, star_size(context.data)
        terms = ("bu", "bi") * bool(self.biased) + ("pu", "qi", *further_terms)
        init_means: tuple = (float(self.init_mean or 0),) * 2
        if self.init_mean is None:
            init_means = vectors_for_the_mean(data, context.n_factors)
        init_std_dev = self.star_defaults["init_std_dev"] * star**0.5
        return DescentSettings(
            rates={term: self._resolved("lr", term, self._rate_scale(data)) for term in terms},
            penalties={term: self._resolved("reg", term, star) for term in terms},
            reg_row=given_or(self.reg_row, _REG_ROW * data.spread * self._needs_reg_row(context)),
            init_means=init_means,
            init_std_dev=given_or(self.init_std_dev, init_std_dev),
            lr_decay=self.lr_decay,
            tol=self.tol,
            early_stopping=self.early_stopping,
            validation_fraction=self.validation_fraction,
            patience=self.patience,
            fading=_FADING ** (context.n_epochs / self.default_epochs),
        )

    def _rate_scale(self, data: ArrayTrainset) -> float:
        """What the default rates of the factors are multiplied by on this data."""
        return 1 / star_size(data)

    def _needs_reg_row(self, context: FitContext) -> bool:
        """Whether the model has more terms than Surprise's or a tutorial's, to be held back."""
        return bool(context.feedback)
