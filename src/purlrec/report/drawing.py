"""What every chart shares: its size, its look, and its way into the page."""

import base64
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Charts are drawn at a phone's width, in points that are CSS pixels, and only grow from there.
WIDTH = 340
TEXT_SIZE = 13
_POINTS_PER_INCH = 72

INK, MUTED, RULE = "#16202e", "#556173", "#dde2ea"
LEADER, OTHER, BASELINE = "#2160d3", "#93b4ee", "#a3acba"

_STYLE = {
    # Text stays text, in the reader's own fonts. DejaVu is wider than those, so they all fit.
    "svg.fonttype": "none",
    "font.sans-serif": ["Segoe UI", "Helvetica Neue", "Roboto", "Liberation Sans", "DejaVu Sans"],
    "svg.hashsalt": "purlrec",
    "font.size": TEXT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": RULE,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.pad": 6,
    "legend.frameon": False,
    "legend.handlelength": 0.8,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.borderaxespad": 0,
}
# Matplotlib's settings belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


class Chart(NamedTuple):
    source: str
    """An SVG image as a data URL."""
    alt: str
    width: int
    height: int


@contextmanager
def canvas(height: int) -> Iterator[Axes]:
    """Axes in our style, whatever the user's own. Call `finished` before leaving."""
    with _ONE_AT_A_TIME, style.context(["default", _STYLE]):
        size = WIDTH / _POINTS_PER_INCH, height / _POINTS_PER_INCH
        yield Figure(figsize=size, layout="constrained").subplots()


def finished(axes: Axes, alt: str) -> Chart:
    figure, svg = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Chart(source, alt, WIDTH, round(figure.get_figheight() * _POINTS_PER_INCH))
