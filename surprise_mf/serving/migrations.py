"""Brings the header and the arrays of an older file up to the current format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.values import full_weight

# The model names that a file of format 1 can hold.
_SCORERS = {
    "MF": "prior",
    "SVD": "prior",
    "SVDpp": "implicit terms",
    "TimeSVDpp": "implicit terms",
    "ALS": "ridge",
    "ALS1": "ridge",
    "IALS": "confidence",
    "IALS1": "confidence",
    "RankALS": "pairwise",
    "BayesianSVD": "bayesian",
}
_RENAMED_IN_FORMAT_4 = {
    "_pivot": "_like_above",
    "_per_fan": "_popularity_unit",
    "_fade": "_link_scale",
    "_user_doubts": "_user_uncertainties",
    "_item_doubts": "_item_uncertainties",
    "_unknown_doubts": "_unknown_uncertainties",
    "_usual_doubt": "_usual_uncertainty",
    "_kin_features": "_rare_features",
    "_kin_items": "_rare_items",
    "_kin_weights": "_rare_weights",
}


def _from_format_1(header: dict[str, Any], arrays: dict[str, NDArray]) -> dict[str, Any]:
    """Format 1 left several of a scorer's numbers to the model's parameters."""
    name, given, (low, high) = header["model"], dict(header["parameters"]), header["rating_scale"]
    kind = "time" if name == "TimeSVDpp" and header["timed"] else _SCORERS[name]
    values = {key: array.item() for key, array in arrays.items() if not array.ndim}
    spread, is_implicit = values["_spread"], kind in ("confidence", "pairwise")
    defaults = {
        "_biased": given.get("biased", name != "MF" and not is_implicit),
        "_noise": spread**2 / 2,
        "_low": low,
        "_high": high,
        "_reg_all": 0.035 * spread,
        "_reg_row": 8 * spread,
        "_p1": 1,
        "_fade": 1,
        "_share_power": given.get("item_weights") == "support",
    }
    defaults |= dict.fromkeys(
        ["_merges", "_pivot", "_per_fan", "_lean", "_newcomer_lean", "_gain", "_signs_only"], 0
    )
    defaults |= {f"_{key}": value for key, value in given.items() if value is not None}
    if given.get("confidence") == "linear":
        defaults["_epsilon"] = 0
    if kind == "pairwise":
        by_support = defaults["_share_power"]
        defaults["_share_unit"] = (
            1 / arrays["_counts"].sum() if by_support else arrays["_shares"][0]
        )
    for term in "bu", "bi", "pu", "qi", "yj":  # these were saved with what they inherit
        for key, shared in (f"lr_{term}", "lr_all"), (f"reg_{term}", "reg_all"):
            if key in given and given[key] == given[shared]:
                given[key] = None
    histories = {"loss_history", "validation_history"} & set(arrays)
    report: dict[str, Any] = {key: arrays[key].tolist() for key in histories} | {"chosen": {}}
    return header | {
        "scorer": kind,
        "values": defaults | values,
        "parameters": given,
        "user_based": None if header["user_based"] else False,
        "report": report,
    }


def _parameters_for_format_4(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Giving one parameter used to switch others, which now have to be named."""
    given, has_penalty = dict(given), given.get("reg_row") is not None
    if name in ("IALS", "IALS1", "NeighborIALS"):
        if given.get("alpha") is not None:
            given.setdefault("confidence", "linear")
        if given.get("confidence") != "log":
            given.pop("epsilon", None)
        given["popularity"] = not has_penalty
    if name == "NeighborIALS":
        given = {key: value for key, value in given.items() if value is not None}
    if name == "RankALS" and (has_penalty or "item_weights" in given):
        given = {"item_weights": "uniform", "reg_all": 0.02, "popularity": False} | given
    return given


def _from_format_3(header: dict[str, Any], arrays: dict[str, NDArray]) -> dict[str, Any]:
    """Up to format 3, the weight of popularity was a formula, which becomes a blend's table."""
    values = dict(header["values"])
    if "_lean" in values:
        lengths = np.unique(np.geomspace(1, 2**31, 2000).round())
        leans = values["_lean"] + values["_newcomer_lean"] / lengths**2
        parts = np.broadcast_arrays(1.0, values["_fade"], leans * values["_per_fan"])
        arrays["_blend_lengths"], arrays["_blend"] = lengths, np.column_stack(parts)
        arrays["_factor_weights"] = np.full(len(arrays["pu"]), values["_fade"], float)
        values["_plain_popularity"] = True
    for old, new in _RENAMED_IN_FORMAT_4.items():
        for stored in values, arrays:
            if old in stored:
                stored[new] = stored.pop(old)
    return header | {
        "scorer": header["scorer"].replace("neighbours", "neighbors"),
        "values": values,
        "parameters": _parameters_for_format_4(header["model"], header["parameters"]),
        "kind": None,
    }


def _from_format_4(header: dict[str, Any], arrays: dict[str, NDArray]) -> dict[str, Any]:
    """Format 4 kept no features of single users, and counted even the lightest like in full."""
    values = dict(header["values"])
    if "_like_above" in values:
        values["_full_weight"] = full_weight(arrays["table0_values"], values["_like_above"])
    return header | {"values": values, "folded_features": []}


def migrate(header: dict[str, Any], arrays: dict[str, NDArray]) -> dict[str, Any]:
    """The header in the current format. The arrays are changed in place.

    Format 3 only added optional fields to format 2.
    """
    if header["surprise_mf"] < 2:
        header = _from_format_1(header, arrays)
    if header["surprise_mf"] < 4:
        header = _from_format_3(header, arrays)
    if header["surprise_mf"] < 5:
        header = _from_format_4(header, arrays)
    return header
