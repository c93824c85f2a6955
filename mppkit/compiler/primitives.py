"""Operations that `intrinsics` builds into compiled code. Those on positions also run as plain Python.

A position is a tuple of one to three floats, x first. Its length is known when code is compiled, so what is
written once over positions costs no more than if it were written out for each axis.
"""

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.parts.record import ObjectRecord

AnyBundle = TypeVar("AnyBundle", bound=Bundle)
Numbers = float | tuple[float, ...]
"""A number, or a tuple of numbers."""


def position(a: Any) -> tuple[float, ...]:
    """The coordinates of an object as a tuple: (x,), (x, y) or (x, y, z).

    It works in compiled code and in Python. Use it to write a part that serves any number of dimensions.

    Args:
        a: an object. A position is returned as it is.

    Example:
        >>> from types import SimpleNamespace
        >>> position(SimpleNamespace(x=1.0, y=2.0, radius=5.0))
        (1.0, 2.0)
    """
    if isinstance(a, tuple):
        return a
    fields = a.dtype.names if hasattr(a, "dtype") else vars(a)
    return tuple(getattr(a, axis) for axis in axes_among(fields))


def axes_among(fields: Iterable[str]) -> list[str]:
    """The coordinates among a record's fields. After `slot`, a `z` is a mark."""
    leading = set(takewhile(lambda name: name != "slot", fields))
    return [axis for axis in "xyz" if axis in leading]


def place(a: ObjectRecord, at: tuple[float, ...]) -> None:
    """Set an object's position. It works in compiled code and in Python.

    Args:
        a: an object that may be changed, such as the one that `Move.add` returns.
        at: one coordinate for each axis.

    Example:
        ```python
        a = move.replace(move.pick())
        mpp.place(a, move.anywhere())
        ```
    """
    for axis, value in zip("xyz", at, strict=False):
        setattr(a, axis, value)


def per_axis(function: Callable, *arguments: object) -> tuple:
    """Call a function once for each axis, and return the results as a tuple.

    Compiled code cannot build a tuple in a loop, so this is how it computes a position.

    Args:
        function: a plain function of one axis's values.
        *arguments: a tuple or a 1-D array gives each call the member for its axis, and anything else is
            passed whole. At least one must be a tuple.

    Example:
        >>> per_axis(lambda end, start, share: share * (end - start), (4.0, 6.0), (0.0, 4.0), 0.5)
        (2.0, 1.0)
    """
    (count,) = {len(argument) for argument in arguments if isinstance(argument, tuple)}
    columns = [value if isinstance(value, tuple | np.ndarray) else [value] * count for value in arguments]
    return tuple(map(function, *columns))


def summed(values: tuple) -> Any:
    """The sum of a tuple, without a loop."""
    return sum(values)


def flat(*values: Numbers | None) -> tuple[float, ...]:
    """Numbers and positions as one tuple of floats, leaving out any None."""
    return tuple(x for value in values if value is not None for x in np.atleast_1d(value).tolist())


def call(entry: int, state: Bundle, part: int) -> float:
    """Run the compiled entry at one address on `state` and the bundle at the other."""
    raise NotImplementedError


def like(bundle: AnyBundle, address: int) -> AnyBundle:
    """The bundle at an address, which has the same layout as this one."""
    raise NotImplementedError


def eight_bytes(array: np.ndarray, start: int) -> int:
    """Eight elements of a byte array as one integer, the first in its lowest byte."""
    raise NotImplementedError


def prefetch(array: np.ndarray, index: int) -> None:
    """Ask the processor to fetch an element that will soon be needed. The index may be past the end."""


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    raise NotImplementedError


def unpack(bundle: Bundle) -> tuple:
    """A bundle's fields in order."""
    return tuple(getattr(bundle, name) for name, _, _ in bundle.layout.fields)


def as_floats(value: Numbers) -> tuple[float, ...]:
    """A number, or a tuple of numbers, as a tuple of floats."""
    raise NotImplementedError


def reals(values: Numbers) -> tuple[float, ...]:
    """A zero, so that the tuple is never empty, and then the floats of a number or a tuple."""
    raise NotImplementedError


def nudged(values: Numbers, k: int, step: float) -> Numbers:
    """A number or a tuple, with `step` added to the member that `reals` puts at place k."""
    raise NotImplementedError
