"""What the values in the data mean, what a like is, and how the list models weigh them."""

import numpy as np
from numpy.typing import NDArray

from .rows import Rows

KINDS = "ratings", "amounts", "events"
# A rating above this share of the top of the scale is a like: 3 of 5, or 5 of 10, and upwards.
_LIKE_SHARE = 0.45
_FEWEST_LIKES = 1 / 3  # the share of likes that even harsh raters give


def guess_kind(
    values: NDArray, rating_scale: tuple[float, float], is_called_rating: bool = False
) -> str:
    """The kind that values suggest. Many ratings are good ones, while most amounts are small.

    Counts too are often in a column called "rating", so that name only lowers the bar.
    """
    if not len(values) or values.min() == values.max():
        return "events"
    observed = values[values != 0]
    low, high = observed.min(), observed.max()
    are_high = observed.mean(dtype=float) - low > _LIKE_SHARE * (high - low)
    like_share = np.mean(observed > _line(observed, rating_scale))
    are_ratings = low < high and like_share >= _FEWEST_LIKES and (are_high or is_called_rating)
    return "ratings" if are_ratings else "amounts"


def _line(observed: NDArray, rating_scale: tuple[float, float]) -> float:
    if min(observed.min(), rating_scale[0]) < 0:  # the sign already tells good from bad
        return 0.0
    return _LIKE_SHARE * float(max(observed.max(), rating_scale[1]))


def like_threshold(kind: str, values: NDArray, rating_scale: tuple[float, float]) -> float:
    """The value above which a user likes an item. It is 0 unless ratings tell good from bad."""
    if kind != "ratings" or not len(observed := values[values != 0]):
        return 0.0
    line = _line(observed, rating_scale)
    # Ratings may have been edited since they were loaded, and then lie all below the line.
    return line if observed.max() > max(line, observed.min()) else 0.0


def implicit_weights(
    rows: Rows, n_columns: int, like_above: float, epsilon: float = 0, repeats: str = "sum"
) -> Rows:
    """One weight for each observed pair: above 0 for a like, and below 0 for a dislike.

    A value of 0 is unobserved. Any other counts by its distance from `like_above`, and the repeats
    of a pair give their "sum" or their "mean". An `epsilon` above 0 then turns a size x into
    log(1 + x / epsilon).
    """
    rows = rows.without_zeros()
    if like_above:
        rows = rows._replace(values=rows.values - rows.values.dtype.type(like_above))
    rows = rows.distinct(n_columns, repeats).without_zeros()
    return rows._replace(values=logarithmic(rows.values, epsilon)) if epsilon else rows


def logarithmic(weights: NDArray, epsilon: float) -> NDArray:
    """Weights whose sizes are log(1 + size / epsilon), or the same ones for an epsilon of 0."""
    if not epsilon:
        return weights
    return np.copysign(np.log1p(np.abs(weights) / weights.dtype.type(epsilon)), weights)


def likes_in(rows: Rows, n_columns: int, like_above: float) -> Rows:
    """The distinct pairs that are likes."""
    weights = implicit_weights(rows, n_columns, like_above)
    is_like = weights.values > 0
    return weights if is_like.all() else weights.where(is_like)


def full_weight(values: NDArray, like_above: float) -> float:
    """The weight from which a like counts in full: 1, or the least that these values have."""
    least = float(values.min(where=values > like_above, initial=np.inf)) - like_above
    return min(least, 1) * (1 - 1e-5)  # so that rounding leaves no value of the data short of it


def strengths(weights: NDArray, full: float) -> NDArray:
    """The share of a like that each weight counts as: 1, unless it is a like below `full`."""
    is_weak = (weights > 0) & (weights < full)
    return np.where(is_weak, weights / (full or 1), 1).astype(np.float32)


def chance_level(rows: Rows) -> float:
    """The largest singular value that as many ones, scattered at random, have beyond their mean.

    A ridge penalty on both sides drops directions weaker than itself, so a multiple of this suits
    data of any size and density.
    """
    n_pairs = len(rows.columns)
    n_users = np.count_nonzero(rows.counts())
    n_items = np.count_nonzero(rows.support(rows.columns.max() + 1))
    return float((n_pairs / n_users) ** 0.5 + (n_pairs / n_items) ** 0.5)
