"""Turn flags and `--set KEY=VALUE` into a model's settings."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from purlrec.errors import InputError

Value = bool | int | float | str | None

_WORDS: dict[str, Value] = {"true": True, "false": False, "none": None}


def given(**flags: Any) -> dict[str, Any]:
    """The flags that the user gave, so that the others keep the library's defaults."""
    return {name: value for name, value in flags.items() if value is not None}


def parse_settings(assignments: Iterable[str]) -> dict[str, Value]:
    """The model checks the names and values. The last of a repeated key wins."""
    settings = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise InputError(f"--set {assignment!r} is not KEY=VALUE. Write, say, --set rank=32.")
        settings[key] = _parse_value(text)
    return settings


def _parse_value(text: str) -> Value:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)
