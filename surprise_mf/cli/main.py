"""Runs a verb, and turns a user's mistake into one line."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from . import compare, serve, train
from .arguments import parse

_VERBS = {
    "compare": compare.compare,
    "tune": train.tune_model,
    "fit": train.fit,
    "recommend": serve.recommend,
    "explain": serve.explain,
}


def _say(kind: str, message: Any) -> None:
    print(f"surprise-mf: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    said = set()

    def show_once(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("note", message)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_once
            _VERBS[arguments.verb](arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, ArithmeticError, MemoryError, ImportError) as error:
        _say("error", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
