"""timeSVD++."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from ..checks import implied, integer, requiring, up_to_one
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
    `load_ratings`. On data without times the time terms are off, and a warning says so.

    Rates, penalties and starting values that you leave unset follow the scale of the ratings, and
    the fitted model shows them in `chosen`. The defaults below are those for five stars.

    Args:
        n_factors: The length of the vectors. Default: 20.
        n_epochs: The number of passes over the ratings. Default: 60.
        init_mean: The mean of the random starting factors. Default: 0.
        init_std_dev: Their standard deviation. Default: 0.05.
        lr_all: The learning rate of the terms that SVD++ has. Default: 0.01.
        reg_all: The penalty on p_u and q_i. Default: 0.08.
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
        lr_factor_drift, reg_factor_drift: Likewise. Default: 1e-5 and 1.
        lr_day_factors, reg_day_factors: Likewise. Default: 0.001 and 0.1.
        {shared}

    Example:
        >>> from surprise_mf import TimeSVDpp, make_ratings
        >>> model = TimeSVDpp().fit(make_ratings().build_full_trainset())
        >>> rating = model.predict(3, 4, timestamp="2021-06-01").est
    """

    checks = SVDpp.checks | {
        "time_terms": requiring(
            f"a list of any of {TIME_TERMS}",
            lambda terms: isinstance(terms, list | tuple) and all(t in TIME_TERMS for t in terms),
        ),
        "n_bins": integer(1, 1000),
        "beta": up_to_one,
    }

    n_epochs: int = implied(60)
    init_std_dev: float = implied(0.05)
    lr_all: float = implied(0.01)
    reg_all: float = implied(0.08)
    reg_bu: float | None = implied(0.02)
    reg_bi: float | None = implied(0.02)
    reg_yj: float | None = implied(0.02)
    _: KW_ONLY
    lr_decay: float = 0.98
    time_terms: Sequence[str] = TIME_TERMS
    n_bins: int = 30
    beta: float = 0.4
    lr_bin: float = implied(5e-4)
    lr_drift: float = implied(1e-5)
    lr_day: float = implied(0.003)
    lr_factor_drift: float = implied(1e-5)
    lr_day_factors: float = implied(0.001)
    reg_bin: float = implied(0.1)
    reg_drift: float = implied(50.0)
    reg_day: float = implied(0.05)
    reg_factor_drift: float = implied(1.0)
    reg_day_factors: float = implied(0.1)

    def _train(self, context: FitContext) -> Scorer:
        terms = self.time_terms if context.data.table.times is not None else ()
        if self.time_terms and not terms:
            context.notes.append(
                "The trainset has no timestamps, so TimeSVDpp fits with its time terms off. To "
                "supply them, load data that has a time column with surprise_mf.load_ratings."
            )
        settings = TimeSettings(terms, self.n_bins, self.beta) if terms else None
        return train_svdpp(
            *self._plan(context, "yj", *terms, is_drop_in=False),
            settings,
            in_order=self.n_threads == 1,
        )
