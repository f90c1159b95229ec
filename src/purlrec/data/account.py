"""The record of how a log was read, so that nothing is guessed or dropped in silence."""

from dataclasses import asdict, dataclass, field
from typing import Any

from purlrec.data.text import counted, quoted


@dataclass(frozen=True)
class Account:
    """What was read, which columns were chosen, and which rows were left out."""

    source: str
    rows_read: int
    columns: dict[str, str] = field(default_factory=dict)
    """The column that plays each role: user, item, and perhaps weight and time."""
    layout: str | None = None
    """What was guessed about a text file: its separator, header and comments."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The number of rows left out for each reason."""
    warnings: tuple[str, ...] = ()
    times: str | None = None
    """The form in which the time column was read, and its range."""
    features: tuple[str, ...] = ()
    """A line for each feature table, with the kinds of its columns."""

    def lines(self) -> list[str]:
        """The account for people. It omits the warnings, which were raised during the reading."""
        layout = f" ({self.layout})" if self.layout else ""
        lines = [f"Read {counted(self.rows_read, 'row')} from {self.source}{layout}."]
        if self.columns:
            roles = (f"{role} = {quoted(name)}" for role, name in self.columns.items())
            lines.append(f"Columns: {', '.join(roles)}.")
        if self.times:
            lines.append(f"Times: {self.times}.")
        lines += self.features
        return lines + [
            f"Left out {counted(count, 'row')}: {why}."
            for why, count in self.left_out.items()
            if not any(why in warning for warning in self.warnings)
        ]

    def to_json(self) -> dict[str, Any]:
        """The account as plain values."""
        return asdict(self) | {"warnings": list(self.warnings)}
