"""Text for people. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from purlrec.errors import PurlrecWarning

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str = "") -> None:
    """Print a result."""
    print(_printable(text), flush=True)


def say_json(summary: Mapping[str, Any]) -> None:
    """Print a result as one JSON object."""
    say(json.dumps(summary, indent=2))


def note(text: str) -> None:
    """Print a remark that is not part of the result."""
    print(_printable(text), file=sys.stderr, flush=True)


@contextmanager
def printing_warnings() -> Iterator[list[str]]:
    """Print each distinct warning as one plain line, and yield the list of those printed."""
    printed: list[str] = []

    def print_once(message: Warning | str, *_origin: Any, **_more: Any) -> None:
        if str(message) not in printed:
            printed.append(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", PurlrecWarning)
        warnings.showwarning = print_once
        yield printed


def _printable(text: str) -> str:
    """Escape what a terminal would obey: messages quote ids and column names from any file."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
