"""timeSVD++."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from ..checks import integer, number, optional, requiring, up_to_one
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sgd.svdpp import train_svdpp
from ..training.sgd.time_terms import TimeSettings
from .registry import model
from .svdpp import SVDpp

TIME_TERMS = ("bin", "drift", "day", "factor_drift", "day_factors")


@model
class TimeSVDpp(SVDpp):
    """SVD++ for ratings that drift over time (Koren 2009).

        rating = mean + b_i + bin[i, t] + b_u + drift[u] * dev + day[u, t]
                 + q_i . (p_u + factor_drift[u] * dev + day_factors[u, t] + z_u)
        dev = sign(t - t_u) * |t - t_u| ** beta

    t is the day, and t_u is the user's mean training day. Times come with the data from
    `load_ratings`. On data without times the time terms are off, and a warning says so. A repeated
    pair counts once, at its mean and its last time.

    A rate, a penalty or a deviation that you leave as None has the value below where the scale
    spans 1 to 10 points, and is scaled to any other. The fitted model shows it in `chosen`.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: None, which is 60 or, with
            start_from, a sixth of that.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: None, for 0.05.
        lr_all: The learning rate of the terms that SVD++ has. Default: None, for 0.01.
        reg_all: The penalty on p_u and q_i. Default: None, for 0.045.
        lr_bu, lr_bi, lr_pu, lr_qi, lr_yj: The rate for one term. Default: lr_all.
        reg_pu, reg_qi: The penalty for one side's factors. Default: reg_all.
        reg_bu, reg_bi, reg_yj: The penalty for these terms. Default: 0.02.
        cache_ratings, feedback: As in SVDpp.
        time_terms: The time terms that are on. Default: all five.
        n_bins: The number of equal periods in which an item has a bias. Default: 30.
        beta: The exponent of the drift. Default: 0.4.
        lr_bin, reg_bin: The rate and penalty of that term. Default: 5e-4 and 0.1.
        lr_drift, reg_drift: Likewise. Default: 1e-5 and 50.
        lr_day, reg_day: Likewise. Default: 0.003 and 0.05.
        lr_factor_drift, reg_factor_drift: Likewise. Default: None, for 1e-5 and 1.
        lr_day_factors, reg_day_factors: Likewise. Default: None, for 0.001 and 0.1.
        {shared}

    Example:
        >>> from surprise_mf import TimeSVDpp, make_ratings
        >>> model = TimeSVDpp().fit(make_ratings().build_full_trainset())
        >>> rating = model.predict(3, 4, timestamp="2021-06-01").est
    """

    checks = SVDpp.checks | {
        **dict.fromkeys(["reg_bu", "reg_bi", "reg_yj"], optional(number(0))),
        "time_terms": requiring(
            f"a list of any of {TIME_TERMS}",
            lambda terms: isinstance(terms, list | tuple) and all(t in TIME_TERMS for t in terms),
        ),
        "n_bins": integer(1, 1000),
        "beta": up_to_one,
    }

    default_epochs = 60
    star_defaults = {
        "init_std_dev": 0.05,
        "lr_all": 0.01,
        "reg_all": 0.045,
        "lr_factor_drift": 1e-5,
        "reg_factor_drift": 1.0,
        "lr_day_factors": 0.001,
        "reg_day_factors": 0.1,
    }

    reg_bu: float | None = 0.02
    reg_bi: float | None = 0.02
    reg_yj: float | None = 0.02
    _: KW_ONLY
    lr_decay: float = 0.98
    time_terms: Sequence[str] = TIME_TERMS
    n_bins: int = 30
    beta: float = 0.4
    lr_bin: float = 5e-4
    lr_drift: float = 1e-5
    lr_day: float = 0.003
    lr_factor_drift: float | None = None
    lr_day_factors: float | None = None
    reg_bin: float = 0.1
    reg_drift: float = 50.0
    reg_day: float = 0.05
    reg_factor_drift: float | None = None
    reg_day_factors: float | None = None

    def _needs_reg_row(self, context: FitContext) -> bool:
        return True

    def _train(self, context: FitContext) -> Scorer:
        terms = self.time_terms if context.data.table.times is not None else ()
        if self.time_terms and not terms:
            context.warnings.append(
                "The trainset has no timestamps, so TimeSVDpp fits with its time terms off. To "
                "supply them, load data that has a time column with surprise_mf.load_ratings."
            )
        context = context.without_repeats()
        time = TimeSettings(terms, self.n_bins, self.beta) if terms else None
        settings = self._settings(context, "yj", *terms)
        return train_svdpp(context, settings, time, in_order=self.n_threads == 1)
