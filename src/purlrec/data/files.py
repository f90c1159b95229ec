"""A file's container and encoding, told from its first bytes and never from its name."""

import codecs
import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from purlrec.errors import InputError

LONGEST_LINE = 2_000_000

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
    b'{"': "JSON",
    b"[{": "JSON",
}
_REMEDY = "Save it as CSV in UTF-8, or as Parquet."


def read_head(path: Path, name: str) -> tuple[bytes, bool]:
    """The first bytes of a file's content, and whether the file is gzipped."""
    with _explained(name):
        if not path.exists():
            raise InputError(f"{name}: there is no such file. Check the path.")
        if not path.is_file():
            raise InputError(f"{name} is a folder or a stream. Name one CSV, TSV or Parquet file.")
        with path.open("rb") as file:
            head = file.read(LONGEST_LINE)
        if not head.startswith(_GZIP):
            return head, False
        with gzip.open(path) as unzipped:
            return unzipped.read(LONGEST_LINE), True


def is_parquet(head: bytes) -> bool:
    # A CSV file may start with the same four letters, but it holds no zero byte.
    return head.startswith(_PARQUET) and b"\0" in head


def unzip(path: Path, name: str, target: Path) -> Path:
    """Write a gzipped file's content to `target`."""
    with _explained(name), gzip.open(path) as unzipped, target.open("wb") as file:
        shutil.copyfileobj(unzipped, file)
    return target


def decode_head(head: bytes, name: str) -> str:
    """The whole lines at the start of a text file."""
    for magic, description in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {description}, which cannot be read. {_REMEDY}")
    if b"\0" in head:
        raise InputError(f"{name} is a binary file, not a table. {_REMEDY}")
    if len(head) == LONGEST_LINE:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        if not head:
            raise InputError(f"{name}, line 1 is over {LONGEST_LINE:,} bytes long. {_REMEDY}")
    try:
        return head.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = len(head[: error.start + 1].splitlines())
        raise InputError(f"{name}, line {line:,} is not UTF-8 text. {_REMEDY}") from None


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is cut short or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the file.") from None
