"""Decides which columns hold the user, the item, the rating and the time."""

import re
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
    "timestamp": ["timestamp(ms|s)?|unix.*time.*", "(date)?time|date|ts",
                  "(rating|rated|review|event|purchase|order|created)(date|time|timestamp|at|on)"
                  "|date(rated|added)"],
}  # fmt: skip
GROUPED = "^[0-9]{1,3}([,. \u00a0\u202f][0-9]{3}){2,}$"  # 1,600,000,000
_ROW_NUMBERS = re.compile(r"|id|index|row|no|unnamed\d*")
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
        is_counter = names and _ROW_NUMBERS.fullmatch(_plain(names[k]))
        return bool(is_counter) and len(set(cells[k])) == len(sample)

    free = [k for k in range(width) if k not in roles.values() and any(cells[k])]
    missing = [role for role in ("user", "item") if role not in roles]
    if len(free) > len(missing):
        free = [k for k in free if not numbers_rows(k)]
    if missing and (len(free) < len(missing) or (names and len(free) + len(roles) > 4)):
        columns = f"the columns {list(names)[:12]}" if names else f"{width} column(s)"
        wanted = " and ".join(missing)
        raise ValueError(f"cannot tell the {wanted} among {columns}. Set {wanted}.")
    for role in missing:
        roles[role] = free.pop(0)

    in_usual_order = not {"user", "item"} <= set(named)
    times = [k for k in free[:2] if mostly(_is_time, k)]
    if "timestamp" not in roles and choices["timestamp"] is None and in_usual_order and times:
        roles["timestamp"] = times[0]
    if "rating" not in roles and choices["rating"] is None:
        free = [k for k in free if not mostly(_is_time, k)]
        matches = free[:1] if in_usual_order else [k for k in free if mostly(has_digit, k)]
        roles |= _only("rating", matches, names)
    return roles
