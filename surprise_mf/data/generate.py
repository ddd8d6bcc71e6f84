"""Ratings with a known structure, for trials and tests."""

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..checks import MAX_FACTORS, MAX_RATINGS, integer, number, require_memory
from .dataset import ArrayDataset
from .ids import Ids
from .table import Table

_FIRST_DAY, _N_DAYS, _SESSIONS = 18262, 1000, 8  # from 1 January 2020


def _distinct_pairs(
    rng: np.random.RandomState, n_users: int, n_items: int, n_ratings: int
) -> tuple[NDArray, NDArray]:
    activity, popularity = rng.lognormal(0, 0.8, n_users), rng.lognormal(0, 1.2, n_items)
    if n_ratings > 0.1 * n_users * n_items:
        # Redrawing repeats would take too long. The first of many exponential clocks do as well.
        clocks = rng.exponential(size=(n_users, n_items)) / np.outer(activity, popularity)
        cells = np.argsort(clocks, axis=None)[:n_ratings]
    else:
        cells = np.empty(0, np.int64)
        while len(cells) < n_ratings:
            count = 2 * (n_ratings - len(cells)) if len(cells) else n_ratings
            users = np.repeat(np.arange(n_users), rng.multinomial(count, activity / activity.sum()))
            items = np.repeat(
                np.arange(n_items), rng.multinomial(count, popularity / popularity.sum())
            )
            cells = np.sort(
                np.append(cells, users.astype(np.int64) * n_items + rng.permutation(items))
            )
            cells = cells[np.diff(cells, prepend=-1) > 0]
    users, items = np.divmod(rng.permutation(cells)[:n_ratings], n_items)
    return users.astype(np.intc), items.astype(np.intc)


def make_ratings(
    n_users: int = 1000,
    n_items: int = 800,
    n_ratings: int | None = None,
    *,
    n_factors: int = 5,
    noise: float = 0.5,
    drift: float = 0.3,
    random_state: int | np.random.RandomState | None = 0,
) -> ArrayDataset:
    """Generates whole ratings from 1 to 5, with times and integer ids, and no repeated pair.

    Some users and items are far more active than others, and one that draws no rating is absent.

        rating = biases + planted factors + time effects + normal noise, rounded

    Args:
        n_users, n_items: How many there are at most. Default: 1,000 and 800.
        n_ratings: Default: 60 for each user, or a quarter of the items if that is less.
        n_factors: The number of planted factors. Default: 5.
        noise: The standard deviation of the noise. Default: 0.5.
        drift: The size of the time effects, which are item trends, user trends, daily moods,
            drifting tastes and daily tastes. Default: 0.3.
        random_state: A seed or a RandomState. Default: 0.

    Example:
        >>> from surprise_mf import make_ratings
        >>> trainset = make_ratings(300, 200).build_full_trainset()
    """
    integer(1, MAX_RATINGS)("n_users", n_users)
    integer(1, MAX_RATINGS)("n_items", n_items)
    if n_ratings is None:
        n_ratings = n_users * min(60, -(-n_items // 4))
    integer(1, min(MAX_RATINGS, n_users * n_items))("n_ratings", n_ratings)
    integer(0, MAX_FACTORS)("n_factors", n_factors)
    number(0)("noise", noise)
    number(0)("drift", drift)
    needed = 250 * n_ratings + 200 * (n_users + n_items)
    require_memory(needed, "Generating these ratings", "Ask for fewer.")

    rng = get_rng(random_state)
    users, items = _distinct_pairs(rng, n_users, n_items, n_ratings)
    sessions = users.astype(np.int64) * _SESSIONS + rng.randint(_SESSIONS, size=n_ratings)
    days = rng.randint(_N_DAYS, size=n_users * _SESSIONS)[sessions]
    trend = drift * (days / _N_DAYS - 0.5) * 12**0.5

    def per_user() -> NDArray:
        return rng.normal(size=n_users)[users]

    def per_item() -> NDArray:
        return rng.normal(size=n_items)[items]

    def per_session() -> NDArray:
        return rng.normal(size=n_users * _SESSIONS)[sessions]

    scores = 3.4 + 0.35 * per_user() + 0.4 * per_item() + noise * rng.normal(size=n_ratings)
    scores += trend * (per_user() + per_item()) + drift * per_session()
    for _ in range(n_factors):
        taste = 0.6 * per_user() + trend * per_user() + drift * per_session()
        scores += taste * per_item() / n_factors**0.5
    ratings = scores.round().clip(1, 5).astype(np.float32)
    times = ((_FIRST_DAY + days) * 86400 + rng.randint(86400, size=n_ratings)).astype(np.uint32)
    ids = Ids(list(range(n_users))), Ids(list(range(n_items)))
    return ArrayDataset(Table(*ids, users, items, ratings, times).renumbered(), (1, 5), "ratings")
