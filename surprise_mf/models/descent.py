"""The parameters that the models trained by gradient descent share."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from ..checks import Implied, Inherited, flag, fraction, integer, number, up_to_one
from ..data.trainset import ArrayTrainset
from ..training.context import FitContext
from ..training.sgd.defaults import has_usual_scale, scaled, with_row_penalties
from ..training.sgd.descent import Schedule
from .base import Dtype, Model


@dataclass(eq=False, repr=False)
class DescentModel(Model):
    """Each term x has a rate lr_x and a penalty reg_x, which default to lr_all and reg_all."""

    shared_parameters: ClassVar[str] = """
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

    _: KW_ONLY
    lr_decay: float = 1.0
    tol: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    patience: int = 3
    n_threads: int | None = 1
    dtype: Dtype = np.float32

    def __post_init__(self) -> None:
        terms = [name for name in self.__dataclass_fields__ if name.startswith(("lr_", "reg_"))]
        # dataclasses.replace passes every parameter on, so then none of them is None.
        is_replacing = all(getattr(self, name) is not None for name in terms)
        super().__post_init__()
        for name in terms:
            value = getattr(self, name)
            inherits = value is None or (is_replacing and isinstance(value, Inherited))
            setattr(self, name, None if inherits else value)

    def __setattr__(self, name: str, value: Any) -> None:
        kind = name.partition("_")[0]
        if kind in ("lr", "reg") and hasattr(self, "sim_options"):  # the constructor has finished
            if isinstance(value, Inherited):
                value = float(value)
            if name == f"{kind}_all" and isinstance(value, int | float | np.number):
                for term, old in list(vars(self).items()):
                    if isinstance(old, Inherited) and term.startswith(kind):
                        self.__dict__[term] = Inherited(value)
            elif value is None and name in self.__dataclass_fields__ and name != "lr_decay":
                value = Inherited(getattr(self, f"{kind}_all"))
        super().__setattr__(name, value)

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

    def _given(self) -> set[str]:
        """The rates, penalties and starting values that the user set, or that inherit one."""
        names = [k for k in self.__dataclass_fields__ if k.startswith(("lr_", "reg_", "init_"))]
        given = {name for name in names if not isinstance(getattr(self, name), Implied | None)}
        for kind in {"lr", "reg"} & {name.removesuffix("_all") for name in given}:
            terms = (f"{kind}_{term}" for term in ("bu", "bi", "pu", "qi", "yj"))
            given |= {k for k in terms if isinstance(getattr(self, k, None), Inherited | None)}
        return given - {"lr_decay"}

    def _nominal_schedule(self, further_terms: tuple[str, ...]) -> Schedule:
        def setting(kind: str, term: str) -> float:
            value = getattr(self, f"{kind}_{term}", None)
            return float(getattr(self, f"{kind}_all") if value is None else value)

        terms = ("bu", "bi") * bool(self.biased) + ("pu", "qi", *further_terms)
        rates, penalties = ({t: setting(kind, t) for t in terms} for kind in ("lr", "reg"))
        start = (float(self.init_mean),) * 2, float(self.init_std_dev)
        stopping: tuple = self.tol, self.early_stopping, self.validation_fraction, self.patience
        return Schedule(rates, penalties, *start, self.lr_decay, *stopping)

    def _plan(
        self, context: FitContext, *further_terms: str, is_drop_in: bool
    ) -> tuple[FitContext, Schedule]:
        """The ratings to train on and the schedule, with unset values fitted to the ratings."""
        schedule, given = self._nominal_schedule(further_terms), self._given()
        is_tuned = any(name.startswith(("lr_", "reg_")) for name in given)
        is_usual = has_usual_scale(context.data)
        is_surprises = is_drop_in and (is_tuned or (is_usual and not context.feedback))
        if is_surprises or (is_tuned and is_usual):
            return context, schedule
        context = context if is_tuned else context.without_repeats()
        schedule = scaled(context, schedule, given)
        # SVD without biases starts from zero, where a fixed penalty would hold its factors.
        starts_at_zero = is_drop_in and not self.biased
        if starts_at_zero or any(name.startswith("reg_") for name in given):
            return context, schedule
        return context, with_row_penalties(context, schedule)
