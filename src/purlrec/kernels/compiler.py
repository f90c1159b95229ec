"""The one way that kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums is what lets loops use vector instructions. The other fast-math flags assume
# that no value is infinite, and top-k marks excluded items with −inf.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    """Compile on first call, as a serial loop that other threads may run beside."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba found no folder that it may write its cache to.
        return cast(Function, numba.njit(**_OPTIONS)(function))
