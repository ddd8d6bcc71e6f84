"""The command line's grammar."""

import argparse
import ast
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any, NoReturn

import numpy as np

from ..data.values import KINDS
from ..io.options import LAYOUTS
from ..models.model import Model
from ..models.registry import MODELS


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _model(name: str) -> type[Model]:
    plain = re.sub(r"[\s_-]", "", name.lower()).replace("++", "pp").replace("plusplus", "pp")
    by_name = {key.lower(): model for key, model in MODELS.items()}
    by_name |= dict.fromkeys(["bayesian", "bayes"], MODELS["BayesianSVD"])
    if plain not in by_name:
        raise argparse.ArgumentTypeError(
            f"no model is called {name!r}. Put FILE first, and choose from {', '.join(MODELS)}"
        )
    return by_name[plain]


def _models(names: str) -> list[type[Model]]:
    return [_model(name) for name in names.split(",") if name]


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def _name_and_text(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.replace("-", "_"), value


def _setting(text: str) -> tuple[str, Any]:
    name, value = _name_and_text(text)
    return name, _value(value)


def _range(text: str) -> tuple[str, Any]:
    name, values = _name_and_text(text)
    if ":" not in values:
        return name, [_value(value) for value in values.split(",")]
    ends = [_value(end) for end in values.split(":")]
    if len(ends) != 2 or not all(isinstance(end, int | float) and end > 0 for end in ends):
        raise argparse.ArgumentTypeError(f"write LOW:HIGH with two numbers above 0, not {values!r}")
    from scipy import stats

    if all(isinstance(end, int) for end in ends):
        steps, counts = np.unique(
            np.geomspace(ends[0], ends[1], 1000).round().astype(int), return_counts=True
        )
        return name, stats.rv_discrete(values=(steps, counts / 1000))
    return name, stats.loguniform(*sorted(ends)) if ends[0] != ends[1] else ends[:1]


def _cutoffs(text: str) -> int | list[int]:
    return list(map(int, text.split(","))) if "," in text else int(text)


def _column(text: str) -> Any:
    return False if text.lower() in ("none", "false") else int(text) if text.isdecimal() else text


def _markers(text: str) -> list:
    return [
        float(marker) if re.fullmatch(r"-?\d+(\.\d*)?", marker) else marker
        for marker in text.split(",")
    ] * (text != "[]")


def _words(text: str) -> dict[str, float]:
    try:
        return {word: float(number) for word, number in (p.rsplit("=", 1) for p in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError(f"write it like view=1,purchase=5, not {text!r}") from None


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


# The keyword arguments of load_ratings.
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
LOAD_OPTIONS: dict[str, dict[str, Any]] = {
    "user": {"type": _column, "help": "the column's name, or its position from 0"},
    "item": {"type": _column, "help": "likewise"},
    "rating": {"type": _column, "help": "likewise, or none to count every row as 1"},
    "timestamp": {"type": _column, "help": "likewise, or none to leave times out"},
    "rating_scale": {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")},
    "kind": {"choices": KINDS, "help": "what the values mean"},
    "duplicates": {"choices": ["keep", "last", "mean", "sum"], "default": "keep"},
    "layout": {"choices": LAYOUTS, "help": "default: one rating in each row"},
    "ordered": {"action": "store_true", "help": "rows, or a line's items, are in order of time"},
    "table": {"metavar": "NAME", "help": "a workbook's sheet or a SQLite table"},
    "missing": {"type": _markers, "metavar": "A,B", "help": "markers that mean unrated"},
    "values": {"type": _words, "metavar": "WORD=N,...", "help": "a number for each word"},
    "bad_rows": {"choices": ["error", "skip"], "default": "error"},
    "sep": {"type": _separator, "help": "the separator, or tab or space"},
    "header": _SWITCH,
    "skip_lines": {"type": int, "metavar": "N", "help": "lines above the header or the data"},
    "skip_columns": {"type": int, "metavar": "N", "help": "of a grid"},
    "encoding": {},
    "decimal": {"metavar": "MARK", "help": "the decimal mark: . or ,"},
    "dayfirst": _SWITCH | {"help": "whether 01/02/2024 is in February"},
    "yearfirst": _SWITCH | {"help": "whether 24-01-31 is in 2024"},
    "time_unit": {"metavar": "UNIT", "help": "s, ms, us, ns, days or excel"},
}
PAIR_OPTIONS = (
    *("user", "item", "layout", "sep", "header", "skip_lines", "encoding", "table"),
    *("timestamp", "dayfirst", "yearfirst", "time_unit"),
)


_KEYWORDS = "|".join([*LOAD_OPTIONS, "include_seen", "unknown_users", "threshold"])


def in_flags(message: str) -> str:
    """A message of the library, with the flags that stand for the arguments that it names."""

    def with_value(found: re.Match) -> str:
        value = {"False": " none", "True": "", '""': ' ""', "[]": " []"}.get(found[2])
        value = " " + re.sub(r"""[\s"'\[\]]""", "", found[2]) if value is None else value
        return f"--{found[1].replace('_', '-')}{value}"

    def alone(found: re.Match) -> str:
        return re.sub(
            rf"\b({_KEYWORDS})\b", lambda name: f"--{name[0].replace('_', '-')}", found[0]
        )

    message = re.sub(rf"""\b({_KEYWORDS})=("[^"]*"|'[^']*'|\[.*?\]|[-\w]+)""", with_value, message)
    return re.sub(
        rf"\b([Ss]et|Check|lower) ({_KEYWORDS})\b( (or|and) ({_KEYWORDS})\b)*", alone, message
    )


def _add_training(verb: argparse.ArgumentParser) -> None:
    verb.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="NAME=VALUE",
        help="a model parameter; may be repeated",
    )  # fmt: skip
    for side in "user", "item":
        verb.add_argument(
            f"--{side}-features", metavar="FILE", help=f"a row of features for each {side}"
        )
    verb.add_argument("--seed", type=int, default=0, help="default: 0")
    _add_reading(verb, LOAD_OPTIONS)


def _add_reading(verb: argparse.ArgumentParser, names: Iterable[str]) -> None:
    reading = verb.add_argument_group("reading the file (by default, worked out from it)")
    for name in names:
        reading.add_argument(f"--{name.replace('_', '-')}", **LOAD_OPTIONS[name])


def _add_evaluation(verb: argparse.ArgumentParser, folds: int) -> None:
    verb.add_argument("--folds", type=int, default=folds, help=f"default: {folds}")
    splits = verb.add_mutually_exclusive_group()
    splits.add_argument("--time-split", action="store_true", help="test on later ratings")
    splits.add_argument(
        "--leave-last-out", type=int, metavar="N", help="test on each user's last N"
    )
    splits.add_argument(
        "--cold-split", choices=["items", "users"], help="test on some that are held out whole"
    )
    splits.add_argument("--test", metavar="FILE", help="test on these ratings instead of on folds")
    verb.add_argument(
        "-k", type=_cutoffs, default=10, metavar="K[,K...]", help="list lengths; default: 10"
    )
    verb.add_argument(
        "--unknown-users", choices=["exclude", "include"], default="exclude",
        help="whether ranking measures score users whom the model does not know",
    )  # fmt: skip
    verb.add_argument("--include-seen", action="store_true", help="items from training count too")
    verb.add_argument("--threshold", type=float, help="the lowest rating that is relevant")
    verb.add_argument("--jobs", type=int, default=1, help="processes; -1 for one per core")
    verb.add_argument("--plot", metavar="IMAGE", help="draw accuracy, time and learning curves")


def _add_formats(verb: argparse.ArgumentParser) -> None:
    formats = verb.add_mutually_exclusive_group()
    for name in "json", "csv":
        formats.add_argument(
            f"--{name}",
            action="store_const",
            const=name,
            dest="format",
            help=f"print {name.upper()}",
        )


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="surprise-mf", description="Matrix factorization on a file of ratings.")
    parser.add_argument("--version", action="version", version=version("surprise-mf"))
    verbs = parser.add_subparsers(dest="verb", required=True)

    def verb(name: str, purpose: str) -> argparse.ArgumentParser:
        added = verbs.add_parser(name, help=purpose, description=purpose)
        added.set_defaults(verb=name)
        _add_formats(added)
        return added

    compare = verb("compare", "cross-validate models on the same folds")
    compare.add_argument("file", nargs="?", help="ratings; without one, generated data")
    compare.add_argument(
        "-m", "--models", type=_models, nargs="+", metavar="NAME", help=f"of {', '.join(MODELS)}"
    )
    compare.add_argument("--stock", action="store_true", help="add Surprise's own models")
    compare.add_argument("--measures", help="default: rmse,mae,ndcg,precision,recall")
    _add_evaluation(compare, folds=5)

    tune = verb("tune", "search a model's parameters")
    tune.add_argument("file", help="ratings")
    tune.add_argument("--measure", help="default: ndcg for ranking models, else rmse")
    tune.add_argument(
        "--range", type=_range, action="append", metavar="NAME=A,B|LOW:HIGH",
        help="values to try instead of the built-in ranges; may be repeated",
    )  # fmt: skip
    tune.add_argument("--trials", type=int, help="the most candidates to try")
    tune.add_argument("-o", "--output", metavar="MODEL", help="save the winner, fitted on all data")
    _add_evaluation(tune, folds=3)

    fit = verb("fit", "fit a model on all ratings, and save it")
    fit.add_argument("file", help="ratings")
    fit.add_argument("-o", "--output", metavar="MODEL", required=True, help="the file to write")
    for each in tune, fit:
        choice = each.add_mutually_exclusive_group()
        choice.add_argument("-m", "--model", type=_model, help=f"one of {', '.join(MODELS)}")
        choice.add_argument(
            "--for", dest="purpose", choices=["lists", "next", "ratings"], default="lists",
            help="lists, the default, chooses NeighborIALS, next NextSVDpp, ratings BayesianSVD",
        )  # fmt: skip
    fit.add_argument("--start-from", metavar="MODEL", help="continue from this saved model")
    for each in compare, tune, fit:
        _add_training(each)

    recommend = verb("recommend", "list the best items for users")
    explain = verb("explain", "show why a user gets an item's score")
    similar = verb("similar", "list the items most like one item, or like several")
    predict = verb("predict", "predict a rating for each user and item in a file")
    forget = verb("forget", "remove users from a saved model")
    for each in recommend, explain, similar, predict, forget:
        each.add_argument("model", help="a file from fit or tune")
    for each, count in (recommend, 10), (explain, 5), (similar, 10):
        each.add_argument("-n", type=int, default=count, help=f"items to show; default: {count}")
        each.add_argument("--titles", metavar="FILE", help="item ids and their titles")
        each.add_argument("--encoding", help="of the titles, if it is not UTF-8 or one of Excel's")
    for each in recommend, predict:
        each.add_argument("--at", metavar="TIME", help="Unix seconds or a date")
    recommend.add_argument("users", nargs="*", help="default: every user")
    recommend.add_argument(
        "--from", dest="history", nargs="+", metavar="ITEM", help="for a visitor with these items"
    )
    recommend.add_argument("--include-seen", action="store_true", help="also items already rated")
    explain.add_argument("user")
    explain.add_argument("item")
    similar.add_argument("items", nargs="+")
    predict.add_argument("file", help="pairs of a user and an item")
    _add_reading(predict, PAIR_OPTIONS)
    forget.add_argument("users", nargs="+")
    # Only a parser without subparsers lets options stand between its positional arguments.
    if argv and argv[0] in verbs.choices:
        return verbs.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
