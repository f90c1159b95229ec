"""Turn the failures that a user can cause into one message and an exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from purlrec.cli.messages import note, printing_warnings
from purlrec.errors import InputError

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Print warnings and expected failures plainly. Anything else is a bug and keeps its trace."""
    try:
        with printing_warnings():
            yield
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except MemoryError:
        _fail("Out of memory. Try a smaller rank, or fewer rows with --where.", FAILED)
    except OSError as error:
        _drop_unwritable_output()
        _fail(str(error), FAILED)


def _fail(message: str, status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)


def _drop_unwritable_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
