"""Runs a verb, and turns a user's mistake into one line."""

import io
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from . import compare, serve, train
from .arguments import in_flags, parse
from .output import write

_VERBS = {
    "compare": compare.compare_models,
    "tune": train.tune_model,
    "fit": train.fit,
    "recommend": serve.recommend,
    "explain": serve.explain,
    "similar": serve.similar,
    "predict": serve.predict,
    "forget": serve.forget,
}


def _say(kind: str, message: Any) -> None:
    write(f"surprise-mf: {kind}: {in_flags(' '.join(str(message).splitlines()))}", sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if argv is None and threading.current_thread() is threading.main_thread():
        # Unwinding lets a save remove its unfinished file.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    said = set()

    def show_once(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("note", message)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_once
            _VERBS[arguments.verb](arguments)
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, ArithmeticError, MemoryError, ImportError) as error:
        _say("error", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
