"""Counts each item's users."""

import numpy as np

from ..scoring.popular import PopularScorer
from .calibration import calibrated, uncalibrated
from .implicit import observed
from .job import Job


def train_popular(job: Job) -> PopularScorer:
    """A scorer whose item biases are the numbers of users with a positive value."""
    observed(job, "sum")  # which refuses data that has only zeros
    pu, qi = (np.zeros((len(ids), 0), job.dtype) for ids in job.data.ids)
    scorer = PopularScorer(**uncalibrated(job, pu, qi))
    return calibrated(scorer.changed(bi=job.data.item_fans.astype(job.dtype)), job.data)
