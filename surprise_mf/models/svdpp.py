"""SVD++."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise import Dataset

from ..data.dataset import ArrayDataset
from ..data.load import load_ratings
from ..data.rows import Rows, sort_by_key
from ..data.table import Table
from ..data.trainset import USERS, ArrayTrainset
from ..kernels import numeric, padded_zeros
from ..kernels.threads import Team, rating_spans
from .base import Seed, known_rows
from .descent import Descent, Run, Steps


def _read_kind(source: Any) -> Table:
    if not isinstance(source, ArrayDataset):
        ignored = {} if isinstance(source, Dataset) else {"rating": False, "timestamp": False}
        source = load_ratings(source, **ignored)  # type: ignore[arg-type]
    return source.build_full_trainset().table


def _weighted(rows: Rows, n_columns: int, dtype: Any) -> Rows:
    """Each row's distinct columns, each weighing 1 / sqrt(their number)."""
    rows = rows.distinct(n_columns, "last")
    counts = rows.counts()
    return rows._replace(values=np.repeat((np.maximum(counts, 1) ** -0.5).astype(dtype), counts))


def _side_by_side(kinds: list[Rows], sizes: list[int]) -> Rows:
    """One row per user that lists all kinds, each kind's columns after those of the last."""
    if len(kinds) == 1:
        return kinds[0]
    offsets = np.cumsum([0, *sizes]).tolist()
    users = np.concatenate([rows.owners() for rows in kinds])
    columns = np.concatenate([rows.columns + k for rows, k in zip(kinds, offsets, strict=False)])
    weights = np.concatenate([rows.values for rows in kinds])
    return Rows(*sort_by_key(users, kinds[0].n_rows, columns, weights))


@dataclass(eq=False)
class SVDpp(Descent):
    """r = mean + b_u + b_i + q_i . (p_u + z_u), with z_u = sum of y_j over R(u) / sqrt(|R(u)|).

    Takes the parameters of surprise.SVDpp and makes its predictions. `feedback` is a list of
    further (user, item) datasets, such as views, each of which adds such a sum to z_u with its own
    factors. `cache_ratings` changes nothing. docs/models.md describes every parameter.
    """

    n_factors: int = 20
    n_epochs: int = 20
    init_mean: float = 0
    init_std_dev: float = 0.1
    lr_all: float = 0.007
    reg_all: float = 0.02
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
    feedback: Any = None

    def _terms(self, data: ArrayTrainset) -> list[str]:
        return [*super()._terms(data), "yj"]

    def _layout(self) -> dict[str, str]:
        layout = super()._layout() | {"yj": "items factors", "zu": "users factors"}
        further = {"yk": "feedback_items factors", "_further_zu": "users factors"}
        return layout | further if self._feedback else layout

    def _values_needed(self, data: ArrayTrainset) -> float:
        return 2 * super()._values_needed(data)

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        sources = self.feedback.values() if isinstance(self.feedback, dict) else self.feedback
        if not isinstance(self.feedback, dict | list | tuple):
            sources = [] if self.feedback is None else [self.feedback]
        self._feedback = [_read_kind(source) for source in sources]
        super()._train(data, team)

    def _kinds(self, data: ArrayTrainset) -> list[Rows]:
        kinds = [_weighted(data.by_user, data.n_items, self.dtype)]
        for k, table in enumerate(self._feedback):
            users = data.ids[USERS].find_all(table.user_ids.raw)[table.users]
            known = users >= 0
            if not known.any():
                raise ValueError(f"feedback[{k}] shares no user with the trainset. Check its ids.")
            rows = sort_by_key(users[known], data.n_users, table.items[known], table.ratings[known])
            kinds.append(_weighted(Rows(*rows), len(table.item_ids), self.dtype))
        return kinds

    def _start_time(self, data: ArrayTrainset, penalized: dict) -> Any:
        """A function from an epoch's steps to the kernel's time terms."""
        return lambda steps: None

    def _start(self, data: ArrayTrainset, team: Team, rng: np.random.RandomState) -> Run:
        core, penalized = self._start_core(data, rng)
        rows, kernels, f = data.by_user.astype(self.dtype), numeric(self.qi.dtype), self.n_factors
        sizes = [data.n_items, *(len(table.item_ids) for table in self._feedback)]
        implicit = _side_by_side(self._kinds(data), sizes)
        y = self._random_factors(sum(sizes), rng)
        y[data.n_items :] = 0  # most are seen too seldom to unlearn a random start
        self.yj, self.yk = y[: data.n_items, :f], y[data.n_items :, :f]
        visits = np.repeat(rows.counts(), implicit.counts())
        penalized["yj"] = y, np.bincount(implicit.columns, visits, len(y)).astype(np.int64)
        feedback, time_terms = kernels.Feedback(implicit, y), self._start_time(data, penalized)
        spans = rating_spans(rows.starts, 2 * y.shape[1])

        def epoch(steps: Steps) -> float:
            shared: tuple = self._mean, steps, steps["yj"], feedback, time_terms(steps), *core
            return sum(kernels.svdpp_pass(rows, *span, *shared) for span in spans)

        def summed(implicit: Rows) -> NDArray:
            zu = padded_zeros(data.n_users, f, self.dtype)
            kernels.Feedback(implicit, y).sum_into(0, data.n_users, zu)
            return zu[:, :f]

        def settle() -> None:
            self.zu = summed(implicit)
            if self._feedback:
                further = implicit.values * (implicit.columns >= data.n_items)
                self._further_zu = summed(implicit._replace(values=further))

        return Run(epoch, penalized, settle)

    def _user_side(self, users: NDArray, times: NDArray) -> tuple[NDArray, NDArray]:
        vectors, biases = super()._user_side(users, times)
        return vectors + known_rows(self.zu, users), biases

    def _user_vector(self, u: int | slice) -> NDArray:
        return self.pu[u] + self.zu[u]

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        if side == USERS:
            rated = np.unique(others)
            self.zu[row] = self.yj[rated].sum(axis=0) / np.sqrt(len(rated))
            if self._feedback:
                self.zu[row] += self._further_zu[row]
        super()._fold(side, row, others, ratings)
