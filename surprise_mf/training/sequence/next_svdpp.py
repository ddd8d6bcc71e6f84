"""Trains the parts of NextSVDpp, first without the ends of some histories so as to blend them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ...data.rows import Rows
from ...data.trainset import ArrayTrainset
from ...kernels import numeric, padded, padded_zeros
from ...scoring.sequence import PARTS, SequenceScorer, normalised, presence_after
from ...scoring.trending import decayed
from ..als.ials import IALSSettings, IALSTrainer, default_alpha, default_reg_row
from ..context import FitContext
from .holdout import USUAL_WEIGHTS, fitted_weights, hold_out_latest
from .network import Network, NetworkSettings
from .transitions import links_of
from .trending import trend_fields

_TASTE_EPOCHS = 4  # of IALS, without the holdout and again with it


class _Parts:
    """The parts of the model, each of which continues from its last training."""

    def __init__(self, context: FitContext, settings: NetworkSettings, events: Rows) -> None:
        self.context, n_items = context, context.data.n_items
        self.network = Network(context, settings, events.support(n_items))
        likes = events.distinct(n_items, "last")
        alpha = default_alpha(likes, n_items)
        plain = IALSSettings("cg", alpha, None, 0, 1, 0.03, default_reg_row(likes, alpha), False)
        self._train_taste = IALSTrainer(plain, replace(context, start=None))

    def finish(self, events: Rows) -> None:
        """Fits the order-blind factors and the links to these events."""
        data, likes = self.context.data, events.distinct(self.context.data.n_items, "last")
        taste = self._train_taste(
            ArrayTrainset.from_rows(data.ids, likes, (1, 1), "events"), range(_TASTE_EPOCHS)
        )
        self.events, self.taste_items = events, np.asarray(taste.qi)
        # The solution of IALS for a user, without that user's own small share of the matrix.
        self.projection = np.linalg.pinv(taste.bases[0], hermitian=True).astype(self.context.dtype)
        self.projection /= np.abs(self.projection).max() or 1
        self.links = links_of(events, data.n_items, self.context.pool)

    def scorer(
        self, fields: dict[str, Any], histories: Rows, weights: NDArray, presence: NDArray
    ) -> SequenceScorer:
        """A scorer with a user for each history. `fields` has those of a TrendScorer."""
        context, own, dtype = self.context, self.network.fields(), self.context.dtype
        support, trends = self.events.support(context.data.n_items), fields["trends"]
        popularity = np.log1p(support)
        trend = np.log1p(trends * (support.sum() / (trends.sum() or 1)))
        qi = np.column_stack(
            [own.pop("qi"), self.taste_items, own.pop("biases"), trend, popularity]
        ).astype(dtype, order="C")
        sums = padded_zeros(histories.n_rows, context.n_factors, dtype)
        likes = histories.distinct(len(qi), "last").astype(dtype)
        numeric(dtype).Feedback(likes, padded(self.taste_items, dtype)).sum_into(0, len(sums), sums)
        tastes = normalised(np.einsum("uf,fg->ug", sums[:, : context.n_factors], self.projection))
        vectors = np.hstack([self.network.vectors(histories), tastes])
        fields = context.core(vectors, qi, False) | fields | own | self.links._asdict()
        fields |= {
            "qi": qi,
            "projection": self.projection,
            "part_weights": weights,
            "presence": presence,
        }
        scorer = SequenceScorer(**fields)
        return scorer.changed(pu=scorer.weighted(vectors, presence))


def _fitted_blend(
    parts: _Parts, fields: dict, events: Rows, times: NDArray, epochs: Iterable[int]
) -> NDArray:
    """Trains without the holdout. Returns the weights for users who are here, and who are away."""
    context, is_kept = parts.context, np.ones(len(times), bool)
    all_cases = hold_out_latest(events, times, get_rng(context.random_state))
    for cases in all_cases:
        is_kept[cases.targets(events).values] = False
    rest, weights = events.where(is_kept), [USUAL_WEIGHTS]
    for epoch in epochs:
        parts.network.train_epoch(rest, epoch, context.n_epochs)
    parts.finish(rest)
    for cases in all_cases:
        found = None
        if len(cases.users):
            known = is_kept & (times <= cases.now)
            amounts = decayed(times[known], cases.now, fields["half_life"])
            trends = np.bincount(events.columns[known], amounts, context.data.n_items)
            histories, ones = rest.take(cases.users), np.ones((2, len(PARTS)))
            scorer = parts.scorer(
                fields | {"trends": trends}, histories, ones, np.ones(len(cases.users))
            )
            found = fitted_weights(scorer, histories, cases.targets(events), context.pool)
        weights.append(weights[-1] if found is None else found)
    return np.array(weights[1:])


def train_next_svdpp(
    context: FitContext, settings: NetworkSettings, half_life: float | None
) -> SequenceScorer:
    """A continued model keeps its blend, since it has seen the events that would be held out."""
    context.require_memory(20)
    data, fields = context.data, trend_fields(context, half_life)
    if not (is_like := data.by_user.values > data.like_above).any():
        raise ValueError("No value is a like, so there is no next item to learn.")
    starts, items, _ = data.by_user.where(is_like)
    events, times = (
        Rows(starts, items, np.ones(len(items), np.float32)),
        np.asarray(data.timestamps),
    )
    parts, epochs = _Parts(context, settings, events), iter(context.epochs())
    if context.start:
        weights = vars(context.start.scorer)["part_weights"]
    else:
        first_epochs = islice(epochs, context.n_epochs * 3 // 4)
        weights = _fitted_blend(parts, fields, events, times[is_like], first_epochs)
    for epoch in epochs:
        parts.network.train_epoch(events, epoch, context.n_epochs)
    parts.finish(events)
    shown = {
        who: dict(zip(PARTS, own.tolist(), strict=True))
        for who, own in zip(("here", "away"), weights, strict=True)
    }
    context.choose(blend=shown, like_above=data.like_above)
    presence = presence_after(times[data.by_user.starts[1:] - 1], fields["now"])
    return parts.scorer(fields, events, weights, presence).calibrated(data)
