"""The links of NextSVDpp: what comes after an item, before it, and beside it in any order."""

import numpy as np

from ...data.rows import Rows, sort_by_key
from ...kernels import numeric
from ...kernels.threads import ThreadPool, rating_spans
from ...scoring.links import Links, LinkSettings, fit_links, user_weights, usual_count_of
from ...scoring.sequence import LINKS
from ...scoring.top_n import all_rows

_CLOSENESS = 1 / np.arange(1, 31)  # what two events count that are 1, 2, ... steps apart
_N_SOURCES = 40  # of the transitions in each direction, for one item
_DAMPING = 5  # added to an item's count, so that one chance meeting of rare items is no strong link
_SOURCE_POWER, _TARGET_POWER = -0.6, -0.2  # of the two items' counts, which a link is scaled by
_KNEE = 0.1  # the weight past which a link grows only as its logarithm
_BLIND = LinkSettings(80, factor_share=0, reg_link=50, reg_popular=1, reg_l1=0.3)


def transitions(events: Rows, n_items: int, direction: int, pool: ThreadPool) -> Links:
    """For each item, those that most often come shortly before it (-1), or after it (1)."""
    numbers = np.arange(len(events.columns), dtype=np.intc)
    starts, places = sort_by_key(events.columns, n_items, numbers)
    counts, shape = (
        (np.diff(starts) + _DAMPING).astype(np.float32),
        (n_items, min(_N_SOURCES, n_items)),
    )
    links = Links(np.zeros(shape, np.intc), np.zeros(shape, np.float32))
    shared = (
        starts,
        places,
        events.columns,
        events.owners(),
        _CLOSENESS,
        direction,
        counts**_SOURCE_POWER,
    )
    spans = rating_spans(starts, 20 * len(_CLOSENESS))
    pool.map(
        numeric(np.float32).strongest_transitions, [(*shared, *span, *links) for span in spans]
    )
    return links._replace(
        weights=np.log1p(links.weights * counts[:, None] ** _TARGET_POWER / _KNEE)
    )


def links_of(events: Rows, n_items: int, pool: ThreadPool) -> Links:
    """The links of all kinds, from each user's likes in order."""
    likes = events.distinct(n_items, "last")
    weights = user_weights(likes.counts(), usual_count_of(likes.counts()))
    pu, qi = (np.zeros((count, 1), np.float32) for count in (likes.n_rows, n_items))
    itself = Links(all_rows(n_items)[:, None], np.ones((n_items, 1), np.float32))
    kinds = {
        "after": transitions(events, n_items, -1, pool),
        "before": transitions(events, n_items, 1, pool),
        "seen_lately": itself,
        "beside": fit_links(likes, weights, pu, qi, _BLIND, pool),
        "seen": itself,
    }
    sources = np.hstack([len(LINKS) * kinds[name].sources + k for k, name in enumerate(LINKS)])
    return Links.packed(sources, np.hstack([kinds[name].weights for name in LINKS]))
