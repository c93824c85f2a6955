"""Operations that exist only in compiled code. `lowering` gives them their meaning."""

from typing import Any


def call(entry: int, state: Any, part: int) -> float:
    """Run the compiled entry at one address on `state` and the bundle at the other."""
    raise NotImplementedError


def eight_bytes(array: Any, start: int) -> int:
    """Eight elements of a byte array as one integer, the first in its lowest byte."""
    raise NotImplementedError


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    raise NotImplementedError


def unpack(bundle: Any) -> tuple:
    """A bundle's fields in order."""
    raise NotImplementedError


def as_floats(value: Any) -> tuple[float, ...]:
    """A number, or a tuple of numbers, as a tuple of floats."""
    raise NotImplementedError


def reals(values: Any) -> tuple[float, ...]:
    """A zero, so that the tuple is never empty, and then the floats of a number or a tuple."""
    raise NotImplementedError


def nudged(values: Any, k: int, step: float) -> Any:
    """A number or a tuple, with `step` added to the member that `reals` puts at place k."""
    raise NotImplementedError
