"""Plain Python threads over kernel calls that release the GIL.

Work is cut into tasks by the data alone, so results never depend on the number of threads.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from multiprocessing import parent_process
from typing import Any, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Span = tuple[int, int]

# In multiply-adds: the least work that is worth a task, and the most that Ctrl-C should wait for.
_SMALLEST_TASK = 2e6
_LARGEST_TASK = 4e8
_cpu_count = cache(joblib.cpu_count)


def in_worker() -> bool:
    """Whether joblib is running this call."""
    return bool(joblib.parallel.get_active_backend()[0].nesting_level)


def usable_threads(n_threads: int | None) -> int:
    """What None or -1 stands for: every core, or this worker's share under joblib or Dask."""
    if n_threads is not None and n_threads > 0:
        return n_threads
    share = os.environ.get("OMP_NUM_THREADS", "")
    # Dask sets that variable for its workers, and leaves it set in the process that started them.
    is_left_over = "distributed" in sys.modules and not (in_worker() or parent_process())
    if share.isdecimal() and int(share) and not is_left_over:
        return min(int(share), _cpu_count())
    return 1 if in_worker() else _cpu_count()


def even_spans(ends: NDArray, count: int) -> list[Span]:
    """Up to `count` ranges of rows of about equal cost, given the cumulative cost from 0."""
    cuts = np.searchsorted(ends, np.arange(1, count) * (ends[-1] / count))
    return list(pairwise(sorted({0, *cuts.tolist(), len(ends) - 1})))


def _task_count(cost: float, most: int = 32) -> int:
    return int(max(1, min(cost / _SMALLEST_TASK, most), cost / _LARGEST_TASK))


def row_spans(n_rows: int, per_row: float, most_tasks: int = 32) -> list[Span]:
    """Tasks over rows of equal cost. Only long ones number more than `most_tasks`."""
    step = max(1, -(-n_rows // _task_count(n_rows * per_row, most_tasks)))
    return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def rating_spans(starts: NDArray, per_rating: float, per_row: float = 0) -> list[Span]:
    """Tasks over rows whose cost grows with their number of ratings."""
    ends = starts * float(per_rating) + np.arange(len(starts)) * float(per_row)
    return even_spans(ends, _task_count(ends[-1]))


class ThreadPool:
    """The calling thread and its helpers. It lasts for one call, so a fork inherits no pool."""

    def __init__(self, n_threads: int | None) -> None:
        self.size = usable_threads(n_threads)
        self._executor = ThreadPoolExecutor(self.size)
        self._running: list[threading.Lock] = []

    def __enter__(self) -> "ThreadPool":
        return self

    def __exit__(self, *error: object) -> None:
        self._executor.shutdown()

    def wait_for(self, index: int) -> None:
        """Blocks a task until an earlier task of the same `map` has ended."""
        # The timeout lets a waiter notice that Ctrl-C abandoned the task.
        while not self._stopped:
            if self._running[index].acquire(timeout=0.1):
                self._running[index].release()
                return
        raise InterruptedError("another task of this step was stopped")

    def map(self, task: Callable[..., Result], arguments: list[Any]) -> list[Result]:
        """[task(*each) for each in arguments], started in that order."""
        results: list[Any] = [None] * len(arguments)
        self._running = [threading.Lock() for _ in arguments]
        for lock in self._running:
            lock.acquire()
        self._stopped = False
        unclaimed = dict.fromkeys(range(len(arguments)), True)
        count = min(self.size, len(arguments))

        def work() -> None:
            try:
                for index in range(len(arguments)):
                    if self._stopped or not unclaimed.pop(index, False):
                        continue
                    results[index] = task(*arguments[index])
                    self._running[index].release()
            except InterruptedError:
                return
            except BaseException:
                self._stopped = True
                raise

        helpers: list[Future] = []
        try:
            helpers += [self._executor.submit(work) for _ in range(1, count)]
            work()
            wait(helpers)
        finally:
            self._stopped = True
        for helper in helpers:
            helper.result()
        return results
