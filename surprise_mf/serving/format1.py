"""Migrates format 1, which left several of a scorer's numbers to the model's parameters."""

from typing import Any

from numpy.typing import NDArray

# The model names that such a file can hold.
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


def migrate(header: dict[str, Any], arrays: dict[str, NDArray]) -> dict[str, Any]:
    """The header that format 2 would have for these arrays."""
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
