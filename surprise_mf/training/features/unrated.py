"""Gives a row to each user and item that has features and no ratings."""

from dataclasses import replace

import numpy as np

from ...data.side_features import SideFeatures
from ...data.table import ITEMS, USERS
from ...kernels import numeric, padded, padded_zeros
from ...scoring.fitted import Fitted
from ...scoring.scorer import BIASES, PRIORS, VECTORS, Known, Scorer
from ...scoring.top_n import NOTHING


def _with_side(scorer: Scorer, side: int, described: SideFeatures, is_rated: np.ndarray) -> Scorer:
    weights, count = scorer.feature_map(side), len(described.ids)
    assert weights is not None
    dtype, dim, f = weights.dtype, weights.shape[1], scorer.qi.shape[1]
    priors = padded_zeros(count, dim, dtype)
    summer = numeric(dtype).Feedback(described.rows.astype(dtype), padded(weights, dtype))
    summer.sum_into(0, count, priors)
    # Such rows differ only by their priors, so one without any shows all else that they need.
    blank = scorer.embed(side, -1, Known(NOTHING, np.zeros(0), np.zeros(dim)))
    unrated, arrays = np.append(~is_rated, np.ones(count - len(is_rated), bool)), {}
    for name in scorer.row_fields[side]:
        if (old := getattr(scorer, name)) is not None:
            arrays[name] = np.zeros((count, *old.shape[1:]), old.dtype)
            arrays[name][: len(old)], arrays[name][unrated] = old, blank.get(name, 0)
    weight = blank.get("factor_weights", 1)
    arrays[VECTORS[side]][unrated] += weight * priors[unrated, :f]
    arrays[BIASES[side]][unrated] += priors[unrated, f] if scorer.biased else 0
    places = np.flatnonzero(unrated & (side == ITEMS) & bool(scorer.links))
    for part in np.array_split(places, len(places) // 2000 + 1)[: len(places)]:
        for name, links in scorer.unrated_links(described.rows.take(part)).items():
            arrays[name][part] = links
    return scorer.changed(**arrays, **{PRIORS[side]: priors[:, :dim].copy()})


def with_unrated(fitted: Fitted, features: tuple[SideFeatures | None, ...]) -> Fitted:
    """The value with every row's prior, and with the ids that only the features have."""
    scorer, data = fitted.scorer, fitted.data
    rows, ids = data.by_user.without_zeros() if scorer.implicit else data.by_user, list(data.ids)
    for side, described in enumerate(features):
        if described:
            counts = rows.counts() if side == USERS else rows.support(data.n_items)
            scorer, ids[side] = _with_side(scorer, side, described, counts > 0), described.ids
    table = replace(data.table, user_ids=ids[USERS], item_ids=ids[ITEMS])
    encodings = tuple(described and described.encoding for described in features)
    grown = data.with_table(table, data.folded_features)
    people = features[USERS]
    texts = people.encoding.texts_in(people.rows) if people else None
    return fitted._replace(scorer=scorer, data=grown, encodings=encodings, user_texts=texts)
