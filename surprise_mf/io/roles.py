"""Decides which columns hold the user, the item, the rating and the time."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ..parameters import is_integer

_ID = "(id|idx|index|no|number|key|code)"
_USER = "(user|customer|cust|reviewer|member|visitor|client|account|reader|person|profile)"
_ITEM = (
    "(item|movie|book|product|article|song|track|artist|game|app|anime|business|joke|film|video"
    "|recipe|content|course|place|show)"
)
# For each role, patterns from the surest to the least sure.
_NAMES = {
    "user": [f"{_USER}{_ID}|uid|id{_USER}", _USER, f"{_USER}name|u"],
    "item": [f"item{_ID}?|iid", f"{_ITEM}{_ID}|id{_ITEM}|isbn(1[03])?|(parent)?asin|sku", _ITEM,
             f"{_ITEM}?(title|name)|i"],
    "rating": ["ratings?",
               f"({_USER}|{_ITEM}|review|star|overall)(rating|score)|score|stars?|overall",
               "rate|grade|vote|value|r|rui|weight|(play|listen|view|click)?count|plays|views|clicks"
               "|quantity|accessed"],
    "timestamp": ["timestamp(ms|s|utc)?|unix.*time.*", "date(time)?|datum", "time|ts",
                  "(rating|rated|review|event|purchase|order|created)(date|time|timestamp|at|on)"
                  "|date(rated|added|updated)"],
}  # fmt: skip
GROUPED = "^[0-9]{1,3}([,. \u00a0\u202f][0-9]{3}){2,}$"  # 1,600,000,000
_ROW_NUMBERS = re.compile(r"|index|unnamed\d*|(index)?level\d+")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|[A-Za-z]{3}.*\d{4}|\d[- ][A-Za-z]{3}[- ]\d")


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell))


def _is_time(cell: str) -> bool:
    if re.fullmatch(GROUPED, cell):
        cell = re.sub(r"\D", "", cell)
    if is_number(cell):
        compact_date = re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell)
        return bool(compact_date) or 1e8 <= float(cell.replace(",", ".")) < 1e19
    return len(cell) < 40 and bool(_DATE.search(cell)) and not cell.endswith(")")


def _is_no_id(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*|\d{4}-\d\d-\d\d([T ].*)?", cell))


def _could_be_rating(cell: str) -> bool:
    return is_number(cell) or cell.lower() in ("true", "false")


def _plain(name: Any) -> str:
    """`User-ID`, `user_id:token` and `userId (number)` all become `userid`."""
    return re.sub(r"\(.*|:\w+$|[\W_]", "", str(name).lower())


def named_roles(names: Sequence) -> dict[str, list[int]]:
    """The positions of the columns whose names best suit each role."""
    plain, found = [_plain(name) for name in names], {}
    for role, patterns in _NAMES.items():
        for pattern in patterns:
            if matches := [k for k, name in enumerate(plain) if re.fullmatch(pattern, name)]:
                found[role] = matches
                break
    return found


def _position(role: str, choice: Any, names: Sequence | None, width: int) -> int:
    if names is not None and choice in names:
        return list(names).index(choice)
    if is_integer(choice) and 0 <= choice < width:
        return choice
    columns = list(range(width)) if names is None else list(names)
    raise ValueError(f"{role}={choice!r} is not one of the columns {columns}.")


def _only(role: str, matches: list[int], names: Sequence) -> dict[str, int]:
    if len(matches) > 1:
        rivals = [names[k] for k in matches]
        raise ValueError(f"any of the columns {rivals} could be the {role}. Set {role}.")
    return {role: matches[0]} if matches else {}


def assign_roles(
    names: Sequence | None, sample: list[list[str]], width: int, choices: dict[str, Any]
) -> dict[str, int]:
    """Each role's position: as chosen (False for none), else by name, else by order and look."""
    roles = {
        role: _position(role, choice, names, width)
        for role, choice in choices.items()
        if choice is not None and choice is not False
    }
    if len(set(roles.values())) < len(roles):
        raise ValueError(f"one column is given two roles: {roles}.")
    names = names or []
    named = named_roles(names)
    for role, matches in named.items():
        if choices[role] is None:
            roles |= _only(role, [k for k in matches if k not in roles.values()], names)

    cells = [[row[k] for row in sample if k < len(row)] for k in range(width)]

    def mostly(test: Callable[[str], bool], k: int) -> bool:
        return 2 * sum(map(test, cells[k])) >= len(sample)

    def numbers_rows(k: int) -> bool:
        name = _plain(names[k]) if names else "unknown"
        is_distinct = len(set(cells[k])) == len(sample)
        return bool(_ROW_NUMBERS.fullmatch(name)) or (name in ("id", "no", "row") and is_distinct)

    free = [k for k in range(width) if k not in roles.values() and any(cells[k])]
    missing = [role for role in ("user", "item") if role not in roles]
    if len(free) > len(missing):
        free = [k for k in free if not numbers_rows(k)]
    # A user by item matrix has many columns, or only one with a known name.
    most = 12 if not names else 3 if set(named) in ({"user"}, {"item"}) else 4
    too_wide = len(free) + len(roles) > most
    if missing and (
        len(free) < len(missing)
        or too_wide
        or any(mostly(_is_no_id, k) for k in free[: len(missing)])
    ):
        columns = f"the columns {list(names)[:12]}" if names else f"{width} column(s)"
        wanted = " and ".join(missing)
        raise ValueError(
            f"cannot tell the {wanted} among {columns}. Set {wanted} or, if this is a user by item "
            "matrix, pass it as a NumPy array."
        )
    for role in missing:
        roles[role] = free.pop(0)

    in_usual_order = not {"user", "item"} <= set(named)
    times = [k for k in free[:2] if mostly(_is_time, k)]
    if "timestamp" not in roles and choices["timestamp"] is None and in_usual_order and times:
        roles["timestamp"] = times[0]
    if "rating" in roles or choices["rating"] is not None:
        return roles
    free = [k for k in free if not mostly(_is_time, k)]
    if in_usual_order:
        return roles | _only("rating", free[:1], names)
    free = [k for k in free if not re.search(r"(^|[\W_])(id|ID)$|[a-z]I[dD]$", str(names[k]))]
    guess = _only("rating", [k for k in free if mostly(_could_be_rating, k)], names)
    for k in guess.values():
        message = f"Took the column {names[k]!r} as the rating. Set rating to confirm or change it."
        warnings.warn(message, stacklevel=1)
    return roles | guess
