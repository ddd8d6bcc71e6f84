"""Decides which columns hold the user, the item, the rating and the time, or asks to be told."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from ..checks import is_integer
from ..data.dates import looks_like_time

_ID = "(id|idx|index|no|number|key|code)"
_USER = (
    "(user|customer|cust|reviewer|member|visitor|client|account|reader|person|profile|buyer"
    "|shopper|player|listener|viewer|student)"
)
_ITEM = (
    "(item|movie|book|product|article|song|track|artist|game|app|anime|business|joke|film|video"
    "|recipe|content|course|place|show|hotel|restaurant|listing)"
)
_SCORE = "(ratings?|score|stars?|overall)"
_AMOUNT = (
    "weight|(play|listen|view|click)?counts?|plays|views|clicks|quantity|qty|accessed"
    "|hours(played)?"
)
# For each role, patterns from the surest to the least sure. Two matches of one are a tie.
_NAMES = {
    "user": [f"user{_ID}|uid", "user", f"{_USER}{_ID}|id{_USER}", _USER, f"{_USER}name|u",
             f"(session|visit){_ID}?"],
    "item": [f"item{_ID}?|iid", f"{_ITEM}{_ID}|id{_ITEM}|isbn(1[03])?|(parent)?asin|sku|stockcode",
             _ITEM, f"{_ITEM}?title|{_ITEM}name|i"],
    "rating": [f"(my|your|{_USER})?ratings?|(my|your|{_USER})(score|stars)",
               f"({_ITEM}|review|star|overall)?{_SCORE}",
               f"rate|grade|vote|value|r|rui|liked?|{_AMOUNT}"],
    "timestamp": ["timestamp(ms|s|utc)?|unix.*time.*", "date(time)?|datum", "time|ts",
                  "(rating|rated|review|event|purchase|order|invoice|created)(date|time|timestamp|at|on)"
                  "|date(rated|added|updated)"],
}  # fmt: skip
_ROW_NUMBERS = r"|index|unnamed\d*|(index)?level\d+"
_RECORDS = f"(review|rating|order|invoice|transaction|event|session|row|record){_ID}|invoice"
_LABELS = ".*(name|title)|review(text)?|comments?|text|description|genres?"
_OTHER_DATES = ".*(release|publi|birth|dob|signup|regist|join|since|expir).*"
_TIMES = ".*(date|time|stamp|day|when|edat|edon).*"
_PLACES = "year|month|week|day|hour|rank|position|pos|order|step|seq(uence)?"
TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean):?"
_OTHER_LAYOUTS = (
    'For a user by item table set layout="grid", and for lists of items layout="lists".'
)


def has_digit(cell: str) -> bool:
    """Whether the cell has a digit anywhere."""
    return any(map(str.isdigit, cell))


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", cell))


def _has_amount(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d[\d.,]*([eE][-+]?\d+)?\W*|[Tt]rue|[Ff]alse", cell))


def _is_no_id(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*|\d{4}-\d\d-\d\d([T ].*)?", cell))


def _plain(name: Any) -> str:
    """`User-ID`, `user_id:token` and `userId (number)` all become `userid`."""
    return re.sub(r"\(.*|:\w+$|[\W_]", "", str(name).lower())


def is_row_number(name: Any) -> bool:
    """Whether this heading is one that a library gives its index."""
    return bool(re.fullmatch(_ROW_NUMBERS, _plain(name)))


def is_row_label(name: Any) -> bool:
    """Whether this heading suits a column that labels each row with a user."""
    return bool(re.fullmatch(f"{_ROW_NUMBERS}|id|name", _plain(name))) or "user" in named_roles(
        [name]
    )


def names_a_rating(name: Any) -> bool:
    """Whether this heading says outright that a column holds ratings."""
    return any(re.fullmatch(pattern, _plain(name)) for pattern in _NAMES["rating"][:2])


def names_an_amount(name: Any) -> bool:
    """Whether a column with this heading holds amounts, however its values are spread."""
    further = "amount|units|price|spend|spent|revenue|duration|minutes|seconds|playtime"
    return bool(re.fullmatch(f"(total|num|n)?({_AMOUNT}|{further})", _plain(name)))


def named_roles(names: Iterable) -> dict[str, list[int]]:
    """The positions of the columns whose names best suit each role."""
    plain, found = [_plain(name) for name in names], {}
    for role, patterns in _NAMES.items():
        for pattern in patterns:
            if matches := [k for k, name in enumerate(plain) if re.fullmatch(pattern, name)]:
                found[role] = matches
                break
    return found


def position(role: str, choice: Any, names: Sequence | None, width: int) -> int:
    """The column that the caller chose by its name or its position."""
    if names is not None and choice in names:
        return list(names).index(choice)
    if is_integer(choice) and 0 <= choice < width:
        return choice
    columns = list(range(width)) if names is None else list(names)
    raise ValueError(f"there is no column {choice!r} for the {role}, only {columns}.")


def looks_like_grid(columns: list[list[str]], has_header: bool = False) -> bool:
    """Whether these columns hold ratings on one small scale, with gaps, rather than ids."""
    if columns and not any(map(is_number, columns[0])):  # the users' names
        if len(set(columns[0])) < len(columns[0]):
            return False
        columns, n_ids = columns[1:], 1
    else:
        n_ids, has_header = 2, False
    if len(columns) < 2 or not all(is_number(cell) for c in columns for cell in c if cell):
        return False
    numbers = [[float(cell.replace(",", ".") or 0) for cell in column] for column in columns]
    gaps = [0 in column for column in numbers]
    is_small = max(abs(number) for column in numbers for number in column) <= 10
    has_gaps = any(gaps[:n_ids]) and any(gaps[n_ids:])
    return is_small and len(numbers[0]) > 1 and (has_gaps or has_header or any(gaps[n_ids + 1 :]))


class _Roles:
    """Each step gives roles only to columns that are still free."""

    def __init__(self, names: Sequence | None, cells: list[list[str]], choices: dict) -> None:
        self.names, self.cells, self.choices = names, cells, choices
        self.found = {
            role: position(role, choice, names, len(cells))
            for role, choice in choices.items()
            if choice is not None and choice is not False
        }
        if len(set(self.found.values())) < len(self.found):
            raise ValueError(f"one column is given two roles: {self.found}.")

    def is_open(self, role: str) -> bool:
        return role not in self.found and self.choices[role] is None

    def free(self) -> list[int]:
        return [k for k, c in enumerate(self.cells) if k not in self.found.values() and any(c)]

    def mostly(self, test: Callable[[str], bool], k: int) -> bool:
        return 2 * sum(map(test, cells := self.cells[k][:40])) >= len(cells)

    def called(self, pattern: str, k: int) -> bool:
        return bool(self.names and re.fullmatch(pattern, _plain(self.names[k])))

    def is_id(self, k: int) -> bool:
        return bool(self.names and re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", str(self.names[k])))

    def is_distinct(self, k: int) -> bool:
        return len(set(self.cells[k])) == len(self.cells[k])

    def numbers_rows(self, k: int) -> bool:
        is_serial = self.called("id|no|row", k) and self.is_distinct(k)
        return is_serial or self.called(f"{_ROW_NUMBERS}|{_RECORDS}", k)

    def refuse(self, roles: str, advice: str = "") -> NoReturn:
        shown = self.names or [f"{k}: {c[0]:.20}" for k, c in enumerate(self.cells)]
        raise ValueError(
            f"cannot tell the {roles} among the columns {list(shown)[:20]}. "
            f"Set {roles} to a column's name, or its position from 0. {advice}".strip()
        )

    def take(self, role: str, matches: list[int]) -> None:
        if self.is_open(role) and len(matches) > 1:
            rivals = [self.names[k] if self.names else k for k in matches]
            raise ValueError(f"any of the columns {rivals} could be the {role}. Set {role}.")
        if self.is_open(role) and matches:
            self.found[role] = matches[0]

    def by_name(self, named: dict[str, list[int]]) -> None:
        for role, matches in named.items():
            matches = [k for k in matches if k not in self.found.values()]
            if role == "item" and matches and self.called(_NAMES["item"][-1], matches[0]):
                # A title may describe an item whose id has a name that is not known here.
                users = named.get("user", [])
                others = (k for k in self.free() if k not in users and not self.numbers_rows(k))
                matches += [k for k in others if self.is_id(k) and users]
            self.take(role, matches)

    def by_order(self) -> None:
        """Surprise's order, where no name says which columns are the ids."""
        free = [k for k in self.free() if not self.numbers_rows(k)]
        missing = [role for role in ("user", "item") if role not in self.found]
        if len(free) + len(self.found) > 4 and missing or len(free) < len(missing):
            self.refuse(" and ".join(missing), _OTHER_LAYOUTS)
        if len(missing) == 2 and not self.names and len(free) > 2 and self._starts_with_index(free):
            self.refuse("user and item", "The first column looks like row numbers.")
        for role in missing:
            if self.mostly(_is_no_id, free[0]):
                self.refuse(role, _OTHER_LAYOUTS)
            self.found[role] = free.pop(0)
        self.take("timestamp", [k for k in free[:2] if self.mostly(looks_like_time, k)][:1])
        free = [k for k in free if not self.mostly(looks_like_time, k)]
        if len(free) + len(self.found) > 4 and free and self.is_open("rating"):
            self.refuse("rating", "Set rating=False to count every row as 1.")
        if self.is_open("rating") and free:
            self.found["rating"] = free.pop(0)
            if not self.names:
                self.take("timestamp", [k for k in free if all(map(is_number, self.cells[k]))])

    def _starts_with_index(self, free: list[int]) -> bool:
        first, last = self.cells[free[0]], self.cells[free[-1]]
        is_serial = len(first) > 2 and self.is_distinct(free[0]) and all(map(str.isdecimal, first))
        if not (is_serial and all(map(is_number, last))) or self.mostly(looks_like_time, free[-1]):
            return False
        counts_up = first == list(map(str, range(len(first))))
        return len(free) == 4 or (counts_up and max(len(cell.split(".")[0]) for cell in last) > 2)

    def by_elimination(self, words: set[str]) -> None:
        """With a header that names some roles, another takes the only column that could be it."""
        for role in "user", "item":
            if role not in self.found:
                free = [k for k in self.free() if not self.numbers_rows(k)]
                free = [k for k in free if not self.mostly(_is_no_id, k)]
                free = [k for k in free if not self.called(_LABELS, k)] or free
                if len(free) != 1:
                    self.refuse(role, _OTHER_LAYOUTS)
                self.found[role] = free[0]
        dated = [k for k in self.free() if self.mostly(looks_like_time, k) and not self.is_id(k)]
        timely = [k for k in dated if self.called(_TIMES, k)]
        self.take("timestamp", [k for k in timely if not self.called(_OTHER_DATES, k)])
        rest = [k for k in self.free() if k not in dated and not self.numbers_rows(k)]
        self.take("rating", [k for k in rest if self.mostly(lambda c: c.lower() in words, k)])
        rest = [k for k in rest if not (self.is_id(k) or self.called(_LABELS, k))]
        # Beside a user and an item alone, numbers are the values, unless they could be an order.
        is_third = len(rest) == 1 == len([k for k in self.free() if not self.numbers_rows(k)])
        if is_third and self.mostly(_has_amount, rest[0]) and not self.called(_PLACES, rest[0]):
            self.take("rating", rest)
        if rest and self.is_open("rating"):
            self.refuse(
                "rating",
                f"If it is {self.names[rest[0]]!r} and holds words, also set values. "  # type: ignore[index]
                "Set rating=False to count every row as 1.",
            )


def assign_roles(
    names: Sequence | None, cells: list[list[str]], choices: dict[str, Any], words: set[str]
) -> dict[str, int]:
    """Each role's position, given a sample of each column. `words` are known to be ratings."""
    roles, named = _Roles(names, cells, choices), named_roles(names or [])
    roles.by_name(named)
    if names and {"user", "item"} & set(roles.found):
        roles.by_elimination(words)
    else:
        roles.by_order()
    return roles.found


def describe(names: list | None, width: int, roles: dict[str, int]) -> str:
    """Which column took which role, and which were left out, in words."""
    shown = [repr(names[k]) if names else f"column {k}" for k in range(width)]
    text = ", ".join(f"{role} = {shown[roles[role]]}" for role in _NAMES if role in roles)
    left_out = ", ".join(name for k, name in enumerate(shown) if k not in roles.values())
    ones = "" if "rating" in roles else "; every rating is 1"
    return f"{text}{ones}; left out: {left_out}" if left_out else text + ones
