"""Compiles array loops that run outside the chain. This imports numba, so import it late."""

from collections.abc import Callable
from typing import Any

import numba


def loop(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """`numba.njit` without the GIL, cached on disk wherever a folder can be written.

    The cache misses edits in other files, so keep a loop's callees in its own.
    """
    try:
        return numba.njit(function, cache=True, nogil=True, fastmath=fastmath)
    except RuntimeError:  # both the installation and the user's cache are read-only
        return numba.njit(function, nogil=True, fastmath=fastmath)


def fast_loop(function: Callable[..., Any]) -> Any:
    """`loop`, free to reorder sums and to assume that no value is NaN or infinite."""
    return loop(function, fastmath=True)
