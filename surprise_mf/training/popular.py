"""Counts each item's users."""

import numpy as np

from ..scoring.popular import PopularScorer
from .calibration import calibrated, uncalibrated
from .context import FitContext
from .implicit import observed


def train_popular(context: FitContext) -> PopularScorer:
    """A scorer whose item biases are the numbers of users with a positive value."""
    observed(context, "sum")  # which refuses data that has only zeros
    pu, qi = (np.zeros((len(ids), 0), context.dtype) for ids in context.data.ids)
    scorer = PopularScorer(**uncalibrated(context, pu, qi))
    return calibrated(scorer.changed(bi=context.data.item_fans.astype(context.dtype)), context.data)
