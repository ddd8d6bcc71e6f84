"""What each compiled copy of numeric.pxi offers."""

from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

Rows = tuple[NDArray, NDArray, NDArray]  # starts, columns and values
Step = dict[str, float]

class Noise:
    def __init__(self, quantiles: NDArray, deviations: NDArray, seed: int) -> None: ...

class TaskQueue:
    def __init__(self, after: NDArray) -> None: ...

class Pass:
    def __init__(
        self, ratings: tuple, mean: float, n_factors: int, sequential: bool, arrays: list[NDArray]
    ) -> None: ...
    def in_order(self, steps: dict[str, Step], start: int, stop: int) -> float: ...
    def on_grid(
        self, steps: dict[str, Step], queue: TaskQueue, blocks: NDArray, losses: NDArray
    ) -> None: ...

class Feedback:
    def __init__(self, rows: Rows, yj: NDArray) -> None: ...
    def sum_into(self, start: int, stop: int, zu: NDArray) -> None: ...

class TimeTerms:
    def __init__(
        self,
        bins: NDArray,
        slots: NDArray,
        deviations: NDArray,
        terms: dict[str, NDArray],
        steps: dict[str, Step],
    ) -> None: ...

class HalfSweep:
    def __init__(self, problems: Any, solved: NDArray | None) -> None: ...
    def improve(self, start: int, stop: int, by_coordinate: bool) -> None: ...
    def solve(self, start: int, stop: int, noise: Any = None, stride: float = 1) -> None: ...
    def shares(self, probe: NDArray, out: NDArray) -> float: ...
    def solve_coupled(
        self, start: int, stop: int, centre: NDArray, h: NDArray, wait_turn: Callable[[], None]
    ) -> None: ...
    def errors(
        self, start: int, stop: int, squares: NDArray, group_sums: Any, each: NDArray | None
    ) -> None: ...

class Latents:
    def __init__(self, ordinal: Any, quantiles: NDArray, areas: NDArray) -> None: ...
    def draw(self, start: int, stop: int, seed: int) -> None: ...

class Factors:
    def __init__(self, scorer: Any) -> None: ...
    def user_term(self, u: int, time: float) -> tuple[NDArray, float, int | None]: ...
    def user_terms(self, users: NDArray, times: NDArray | None) -> tuple[NDArray, NDArray]: ...
    def one(self, u: int, i: int, time: float) -> float: ...
    def many(self, users: NDArray, items: NDArray, times: NDArray | None) -> NDArray: ...

class TimedFactors(Factors):
    def periods(self, users: NDArray, times: NDArray | None) -> NDArray: ...

class Cooccurrence:
    def __init__(self, by_user: Rows, by_item: Rows, slots: NDArray, kept: NDArray) -> None: ...
    def choose(
        self,
        start: int,
        stop: int,
        scales: NDArray,
        neighbors: NDArray,
        products: NDArray,
        counts: NDArray,
    ) -> None: ...
    def descend(self, sources: NDArray, links: Any, regressions: Any) -> None: ...

class Links:
    def __init__(
        self, n_items: int, original: tuple, by_source: Rows, changed: tuple, n_kinds: int = 1
    ) -> None: ...
    def one(
        self, item: int, items: NDArray, values: NDArray, like_above: float, full: float
    ) -> float: ...
    def add_to(self, liked: tuple, asked: tuple, scores: NDArray) -> None: ...

class Prefixes:
    def __init__(
        self, starts: NDArray, items: NDArray, counts: NDArray, decays: NDArray
    ) -> None: ...
    def forward(
        self, y: NDArray, n_factors: int, dropout: float, seed: int, out: NDArray
    ) -> None: ...
    def backward(self, slopes: NDArray, n_factors: int, out: NDArray) -> None: ...

class Adam:
    def __init__(self, values: NDArray, n_lanes: int) -> None: ...
    def step(self, parts: list, rate: float, decay: float, number: int, lane: int) -> None: ...

class Sketch:
    def __init__(self, vectors: NDArray, order: NDArray | None = None) -> None: ...

class Catalogue:
    def __init__(
        self,
        vectors: Any,
        biases: NDArray,
        candidates: NDArray,
        many_users: bool,
        links: Links | None = None,
        sketch: Sketch | None = None,
        by_cosine: bool = False,
    ) -> None: ...
    def best(
        self,
        user: NDArray,
        level: float,
        room: int,
        unwanted: NDArray,
        liked: NDArray,
        strengths: NDArray | None = None,
    ) -> tuple[list[int], list[float]]: ...
    def direction(self, rows: NDArray, dim: int) -> NDArray: ...
    def set_biases(self, biases: NDArray) -> None: ...
    def rank(
        self,
        users: NDArray,
        levels: NDArray,
        unwanted: tuple,
        liked: tuple | None,
        items: NDArray,
        scores: NDArray,
    ) -> None: ...

class Numeric(Protocol):
    Prefixes: type[Prefixes]
    Adam: type[Adam]
    Noise: type[Noise]
    TaskQueue: type[TaskQueue]
    Pass: type[Pass]
    Feedback: type[Feedback]
    TimeTerms: type[TimeTerms]
    HalfSweep: type[HalfSweep]
    Cooccurrence: type[Cooccurrence]
    Links: type[Links]
    Latents: type[Latents]
    Sketch: type[Sketch]
    Factors: type[Factors]
    TimedFactors: type[TimedFactors]
    Catalogue: type[Catalogue]
    def row_dots(self, a: NDArray, b: NDArray) -> NDArray: ...
    def weighted_squares(self, rows: NDArray, weights: NDArray) -> float: ...
    def polar_normals(self, points: NDArray, out: NDArray) -> int: ...
    def gram(self, left: NDArray, right: NDArray, out: NDArray) -> None: ...
    def subtract_dots(
        self,
        start: int,
        stop: int,
        neighbors: NDArray,
        counts: NDArray,
        left: NDArray,
        right: NDArray,
        out: NDArray,
    ) -> None: ...
    def merge_copies(
        self, shared: NDArray, first: NDArray, second: NDArray, weight: float
    ) -> None: ...
    def svdpp_pass(
        self,
        rows: Rows,
        start: int,
        stop: int,
        mean: float,
        steps: dict[str, Step],
        y_step: Step,
        feedback: Any,
        time: Any,
        *parameters: NDArray,
    ) -> float: ...
    def step_terms(
        self,
        terms: Any,
        start: int,
        stop: int,
        ratios: NDArray,
        residuals: NDArray,
        noise: Any,
        freedoms: NDArray | None,
    ) -> None: ...
    def add_matrix_product(
        self, left: NDArray, right: NDArray, out: NDArray, transposed: bool = False
    ) -> None: ...
    def strongest_transitions(
        self,
        starts: NDArray,
        places: NDArray,
        items: NDArray,
        owners: NDArray,
        closeness: NDArray,
        direction: int,
        scales: NDArray,
        start: int,
        stop: int,
        sources: NDArray,
        weights: NDArray,
    ) -> None: ...
