"""Trains factors and links together, and chooses their balance on held-out likes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...data.rows import Rows
from ...data.trainset import ITEMS
from ...scoring.confidence import ConfidenceScorer
from ...scoring.neighbors import PASSES, NeighborScorer, packed
from ...scoring.patched import whole
from ..als.ials import NEWCOMER_LEAN, Confidence, boost_for, train_factors
from ..calibration import calibrated
from ..context import FitContext
from ..implicit import (
    are_ratings,
    best_lean,
    observed,
    sparseness,
    widened_if_diverse,
    with_popularity,
)
from ..trial import Trial
from .feature_links import kin_fields
from .links import Neighborhoods, Penalties

_MIXES = 0.04, 0.1, 0.2, 0.32, 0.5, 0.8, 1.3, 2.2, 4.0


class _Plan(NamedTuple):
    """One way to set everything that the user left unset."""

    boost: float
    caution: float
    penalties: Penalties
    mix: float
    number: int = 0  # its place among the plans for its data, from 1


def _plans(rows: Rows, n_items: int) -> list[_Plan]:
    """The plans worth trying at this density, the likeliest first."""
    boost = boost_for(rows, n_items)
    by_factors = _Plan(1, 0.4, Penalties(0.75, 20, 1.5, 0.5), 0.5)
    by_links = _Plan(1, 0.45, Penalties(0.55, 20, 0.7, 1), 0.32)  # one shared user makes no link
    by_any_link = _Plan(boost, 0.45, Penalties(0.6 * (2 / (1 + boost)) ** 0.5, 20, 0.5, 0), 0.32)
    if sparseness(rows, n_items) < 100:
        return [by_factors, by_links]
    return [by_any_link, by_links] if boost > 3 else [by_links, by_any_link]


def _pivot(context: FitContext) -> float:
    """For ratings, the point on the scale below which one is no like."""
    values = context.data.by_user.without_zeros().values
    if not (len(values) and are_ratings(values)):
        return 0.0
    return max(0.0, float(values.min() + 0.3 * (values.max() - values.min())) * (1 + 1e-4))


def _joined(factors: ConfidenceScorer, links: tuple, mix: float, **numbers: Any) -> NeighborScorer:
    """Scales the factors' whole problem, so that their scores are `mix` times what they were."""
    root = factors.qi.dtype.type(mix**0.5)
    fields = {name: getattr(factors, name) for name in factors.storage} | numbers
    fields |= {
        "pu": whole(factors.pu) * root,
        "qi": whole(factors.qi) * root,
        "bases": factors.bases * mix,
    }
    fields |= {"reg_all": factors.reg_all * mix, "p0": factors.p0 * mix, "p1": mix}
    fields |= {"shifts": factors.shifts * mix**1.5, "share": numbers["share"] / (mix or np.inf)}
    for name, scale in ("user_map", root), ("item_map", root), ("pulls", mix):
        fields[name] = None if fields[name] is None else fields[name] * scale
    return NeighborScorer(**fields, sources=links[0], weights=links[1])


class _Fitter:
    """Fits plans to one context's likes, which share the work of finding neighbors."""

    def __init__(
        self, context: FitContext, settings: Confidence, n_neighbors: int, rows: Rows
    ) -> None:
        self.context, self.settings, self.rows = context, settings, rows
        self.neighborhoods = Neighborhoods(context, rows.where(rows.values > 0), n_neighbors)

    def fit(self, plan: _Plan, passes: int = PASSES) -> Any:
        """A function from a mix to the scorer."""
        settings = replace(self.settings, boost=plan.boost, caution=plan.caution)
        factors = train_factors(self.context, settings, self.rows)
        links = self.neighborhoods.solve(factors, plan.penalties, passes)
        numbers = plan.penalties._asdict() | {"usual_count": self.neighborhoods.usual_count}
        return lambda mix: _joined(factors, links, mix, **{k: float(v) for k, v in numbers.items()})


def _best_plan(trial: Trial, fitter: _Fitter, plans: list[_Plan]) -> tuple[_Plan, tuple]:
    """The best plan and its scored shortlists. Mixes are tried on the lists of a plan's own mix."""
    results = []
    for rank, plan in enumerate(plans):
        rows, items, scores = trial.shortlists(scorer := fitter.fit(plan, PASSES - 1)(plan.mix))
        of_factors = scorer.scores(trial.users[rows], items)
        mixed = [scores + (mix / plan.mix - 1) * of_factors for mix in _MIXES]
        gains = [trial.gain_of_pairs(rows, items, each) for each in mixed]
        # Neighboring mixes vote too, which steadies the choice.
        gains = np.convolve([gains[0], *gains, gains[-1]], [0.25, 0.5, 0.25], "valid").tolist()
        gains[_MIXES.index(plan.mix)] *= 1.005  # a near tie goes to the usual mix
        best = int(np.argmax(gains))
        results.append(
            (gains[best] * 0.995**rank, plan._replace(mix=_MIXES[best]), (rows, items, mixed[best]))
        )
    return max(results, key=lambda result: result[0])[1:]


def train_neighbor_ials(
    context: FitContext,
    settings: Confidence,
    *,
    n_neighbors: int,
    mix: float | None,
    given: dict[str, float],
) -> NeighborScorer:
    """`given` has the fields of Penalties that the user set. With a mix, nothing is held out."""
    settings = replace(settings, pivot=_pivot(context))
    rows, lean = observed(context, "sum", settings.pivot), 0.0
    context = widened_if_diverse(context, rows, 128)
    plans = [
        plan._replace(penalties=plan.penalties._replace(**given), number=number)
        for number, plan in enumerate(_plans(rows, context.data.n_items), 1)
    ]
    plan = plans[0]
    if context.start and (before := context.start.chosen).get("plan"):
        plan = plans[(before["plan"] - 1) % 2]._replace(mix=before["mix"])
        lean = before.get("popularity", 0)
    elif mix is None and (trial := Trial.of(context, rows)):
        fitter = _Fitter(
            trial.context, settings, n_neighbors, observed(trial.context, "sum", settings.pivot)
        )
        plan, shortlists = _best_plan(trial, fitter, plans)
        lean = best_lean(trial, 0, *shortlists)
        del fitter, trial
    plan = plan if mix is None else plan._replace(mix=float(mix))
    scorer = _Fitter(context, settings, n_neighbors, rows).fit(plan)(plan.mix)
    if described := context.features[ITEMS]:
        likes = rows.where(rows.values > 0)
        links = packed(
            whole(scorer.sources), whole(scorer.weights), min(n_neighbors, context.data.n_items)
        )
        kin = kin_fields(described, likes, context.data.n_items)
        scorer = scorer.changed(sources=links[0], weights=links[1], **kin)
    names = "factor_share", "reg_link", "reg_popular", "reg_l1"
    context.choose(
        plan=plan.number,
        mix=plan.mix,
        like_above=settings.pivot,
        **dict(zip(names, plan.penalties, strict=True)),
    )
    if settings.leaves_a_factor(context):
        scorer = with_popularity(scorer, context, lean, NEWCOMER_LEAN)
    return calibrated(scorer, context.data)
