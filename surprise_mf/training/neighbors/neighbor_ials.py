"""Trains factors, links for what they leave unexplained, and the blend of the two."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from ...data.table import ITEMS
from ...data.trainset import ArrayTrainset
from ...scoring.links import Links, LinkSettings, fit_links, user_weights, usual_count_of
from ...scoring.neighbors import NeighborScorer
from ...scoring.scorer import Scorer
from ..als.ials import IALSSettings, IALSTrainer
from ..context import FitContext
from ..holdout import Trainer, train_blended
from .feature_links import rare_feature_fields

_FACTOR_SHARE = 0.7  # at a mean confidence of 2


def default_factor_share(mean_confidence: float) -> float:
    """A high confidence inflates the factors' scores, so less of them may be taken for granted."""
    return _FACTOR_SHARE * (2 / mean_confidence) ** 0.5


def _trainer(settings: IALSSettings, link_settings: LinkSettings, context: FitContext) -> Trainer:
    train_factors = IALSTrainer(settings, context)

    def train(data: ArrayTrainset, epochs: Iterable[int]) -> NeighborScorer:
        factors = train_factors(data, epochs)
        likes = factors.liked(data.by_user)
        usual_count = usual_count_of(likes.counts())
        weights = user_weights(likes.counts(), usual_count)
        pu, qi = np.asarray(factors.pu), np.asarray(factors.qi)
        links = fit_links(likes, weights, pu, qi, link_settings, context.pool)
        penalties = link_settings._asdict()
        del penalties["n_neighbors"]
        fields = factors.fields() | links._asdict() | penalties
        return NeighborScorer(**fields, usual_count=usual_count, link_scale=1.0)

    return train


def train_neighbor_ials(
    context: FitContext, settings: IALSSettings, link_settings: LinkSettings, mix: float | None
) -> Scorer:
    """A `mix` of None is fitted on held-out likes."""
    data, make_trainer = context.data, partial(_trainer, settings, link_settings)
    scorer = train_blended(context, make_trainer, settings.popularity, has_links=True, mix=mix)
    assert isinstance(scorer, NeighborScorer)
    if mix is None:
        mix = float(scorer.blend_weights(data.n_ratings / data.n_users)[0])
    context.choose(mix=mix)
    if not (features := context.features[ITEMS]):
        return scorer
    # An item without likes may need more links than any trained one has.
    width = min(link_settings.n_neighbors, data.n_items)
    links = Links.packed(np.asarray(scorer.sources), np.asarray(scorer.weights), width)
    rare = rare_feature_fields(features, scorer.liked(data.by_user), data.n_items)
    return scorer.changed(**links._asdict(), **rare)
