"""Operations that `intrinsics` builds into compiled code. Those on positions also run as plain Python.

A position is a tuple of one to three floats, x first. Its length is known when code is compiled, so what is
written once over positions costs no more than if it were written out for each axis.
"""

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any

import numpy as np


def position(a: Any) -> tuple[float, ...]:
    """An object's (x,), (x, y) or (x, y, z). A position is returned as it is."""
    if isinstance(a, tuple):
        return a
    fields = a.dtype.names if hasattr(a, "dtype") else vars(a)
    return tuple(getattr(a, axis) for axis in axes_among(fields))


def axes_among(fields: Iterable[str]) -> list[str]:
    """The coordinates among a record's fields. After `slot`, a `z` is a mark."""
    leading = set(takewhile(lambda name: name != "slot", fields))
    return [axis for axis in "xyz" if axis in leading]


def place(a: Any, at: tuple[float, ...]) -> None:
    """Set an object's position."""
    for axis, value in zip("xyz", at, strict=False):
        setattr(a, axis, value)


def per_axis(function: Callable, *arguments: Any) -> tuple:
    """`function` for each axis in turn, given that axis's member of each tuple or array, and the rest whole.

    >>> per_axis(lambda end, start, share: share * (end - start), (4.0, 6.0), (0.0, 4.0), 0.5)
    (2.0, 1.0)
    """
    (count,) = {len(argument) for argument in arguments if isinstance(argument, tuple)}
    columns = [value if isinstance(value, tuple | np.ndarray) else [value] * count for value in arguments]
    return tuple(map(function, *columns))


def summed(values: tuple) -> Any:
    """The sum of a tuple, without a loop."""
    return sum(values)


def flat(*values: Any) -> tuple[float, ...]:
    """Numbers and positions as one tuple of floats, leaving out any None."""
    return tuple(x for value in values if value is not None for x in np.atleast_1d(value).tolist())


def call(entry: int, state: Any, part: int) -> float:
    """Run the compiled entry at one address on `state` and the bundle at the other."""
    raise NotImplementedError


def like(bundle: Any, address: int) -> Any:
    """The bundle at an address, which has the same layout as this one."""
    raise NotImplementedError


def eight_bytes(array: Any, start: int) -> int:
    """Eight elements of a byte array as one integer, the first in its lowest byte."""
    raise NotImplementedError


def prefetch(array: Any, index: int) -> None:
    """Ask the processor to fetch an element that will soon be needed. The index may be past the end."""


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    raise NotImplementedError


def unpack(bundle: Any) -> tuple:
    """A bundle's fields in order."""
    return tuple(getattr(bundle, name) for name, _, _ in bundle.layout.fields)


def as_floats(value: Any) -> tuple[float, ...]:
    """A number, or a tuple of numbers, as a tuple of floats."""
    raise NotImplementedError


def reals(values: Any) -> tuple[float, ...]:
    """A zero, so that the tuple is never empty, and then the floats of a number or a tuple."""
    raise NotImplementedError


def nudged(values: Any, k: int, step: float) -> Any:
    """A number or a tuple, with `step` added to the member that `reals` puts at place k."""
    raise NotImplementedError
