"""Compiles array loops that run outside the chain."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, Layout
from mppkit.compiler.cache import Entry, compiled
from mppkit.compiler.primitives import unpack


def loop(function: Callable, fastmath: bool = False) -> Any:
    """`numba.njit` without the GIL, cached on disk wherever a folder can be written. It imports numba.

    The cache misses edits in other files, so keep a loop's callees in its own.
    """
    import numba

    try:
        return numba.njit(function, cache=True, nogil=True, fastmath=fastmath)
    except RuntimeError:  # both the installation and the user's cache are read-only
        return numba.njit(function, nogil=True, fastmath=fastmath)


def fast_loop(function: Callable) -> Any:
    """`loop`, free to reorder sums and to assume that no value is NaN or infinite."""
    return loop(function, fastmath=True)


def filling_loop(function: Callable[..., None]) -> Callable[..., None]:
    """A loop that creates nothing, and leaves its results in the arrays that it is given.

    It is compiled and cached as a term is, so it calls plain functions, and a warm run needs no numba.
    """
    entries: dict[Layout, Entry] = {}

    def entry(given: Bundle, _: Bundle) -> float:
        function(*unpack(given))
        return 0.0

    @wraps(function)
    def run(*arguments: object) -> None:
        if not all(value.flags.c_contiguous for value in arguments if isinstance(value, np.ndarray)):
            raise ValueError(f"'{function.__name__}' takes arrays in C order, since it cannot fill a copy")
        given = Bundle(**{f"argument{k}": value for k, value in enumerate(arguments)})
        if given.layout not in entries:
            entries[given.layout] = compiled(entry, given, given, f"the loop '{function.__name__}'")
        entries[given.layout](given, given)

    return run
