"""True answers for randomly chosen pairs, on the grid."""

from typing import NamedTuple

import numpy as np


class Labels(NamedTuple):
    """Labels on distinct unlogged cells. The answer of a positive or a negative is known."""

    rows: np.ndarray
    columns: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    """How many cells each one stands for, up to a common factor."""
    warnings: list[str]
