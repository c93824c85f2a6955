"""Operations that exist only in compiled code. `lowering` gives them their meaning."""

from typing import Any


def call(entry: int, state: Any, part: int) -> float:
    """Run the compiled entry at one address on `state` and the bundle at the other."""
    raise NotImplementedError


def unpack(bundle: Any) -> tuple:
    """A bundle's fields in order."""
    raise NotImplementedError


def as_floats(value: Any) -> tuple[float, ...]:
    """A number, or a tuple of numbers, as a tuple of floats."""
    raise NotImplementedError


def next_double(function: int, state: int) -> float:
    """Call a NumPy bit generator through its C interface."""
    raise NotImplementedError
