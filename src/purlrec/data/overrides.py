"""What a user may say about a file, in place of the reader's guesses."""

import codecs
from dataclasses import dataclass

from purlrec.data.text import quoted
from purlrec.errors import InputError

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""

_SEPARATOR_WORDS = {"tab": "\t", r"\t": "\t", "space": SPACES, "spaces": SPACES, r"\s+": SPACES}
_LONGEST_SEPARATOR = 4


@dataclass(frozen=True)
class Overrides:
    """None leaves a matter to be guessed."""

    sep: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip_bad_rows: bool = False

    def separator(self) -> str | None:
        """The characters between cells, which `sep` may also give as a word."""
        if self.sep is None:
            return None
        separator = _SEPARATOR_WORDS.get(str(self.sep).lower(), str(self.sep))
        is_plain = not set(separator) & set('"\r\n\0')
        if not (is_plain and 0 < len(separator.encode(errors="replace")) <= _LONGEST_SEPARATOR):
            raise InputError(
                f"The separator {quoted(str(self.sep))} cannot be used. Give --sep (sep= in "
                "Python) a short one such as ';' or '::', or the word tab or space."
            )
        return separator

    def codec(self) -> str | None:
        """Python's name for `encoding`."""
        if self.encoding is None:
            return None
        try:
            # Encoding some text refuses codecs such as base64, which are not for text.
            "a".encode(self.encoding)
            return codecs.lookup(self.encoding).name
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"The encoding {quoted(str(self.encoding))} is unknown. Give --encoding "
                "(encoding= in Python) a name such as utf-8, utf-16, cp1252 or shift-jis."
            ) from None


GUESS_ALL = Overrides()
