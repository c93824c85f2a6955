"""One object's signal: its values, its reach and its width. Compiled, or run as Python."""

import inspect
from collections.abc import Callable, Collection
from typing import NamedTuple

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import flat, unpack
from mppkit.observations.data import Triple
from mppkit.observations.layouts import along, centre_of
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True


class Footprint(NamedTuple):
    """The functions that describe one object's signal. `part` is the signal's bundle, and `a` the object.

    Attributes:
        value: `value(part, a, at)` is the signal at a position. Any columns are at their first row or, for
            events, at their medians.
        reach_of: `reach_of(part, a)` is how far the object counts along x, y and z.
        spread: `spread(part, a, axis)` is about its sigma along an axis.
        at_point: `at_point(arguments, a, at, point)` is the signal at a data point. It takes the arguments
            unpacked, since a loop that followed pointers to them would not vectorise.
    """

    value: Callable
    reach_of: Callable
    spread: Callable
    at_point: Callable


def coordinates_of(statistic: Callable) -> int | None:
    """Return how many of x, y and z a signal's function takes after the object, or None if it takes `at`."""
    names = list(inspect.signature(statistic).parameters)[1:]
    if names and names[0] == "at":
        return None
    count = 0
    for name, axis in zip(names, "xyz", strict=False):
        if name != axis:
            break
        count += 1
    return count


def leading_arguments(statistic: Callable) -> int:
    """Return how many of a signal's arguments are the object and the position."""
    count = coordinates_of(statistic)
    return 2 if count is None else 1 + count


def _as_given(arguments: tuple, point: int) -> tuple:
    return arguments


def _with_cell(others: Callable, k: int) -> Callable:
    """Wrap `others` so that it also replaces argument k, a column, by its value at the data point."""
    after = k + 1

    def row_of(arguments: tuple, point: int) -> tuple:
        row = others(arguments, point)
        return row[:k] + (row[k][point],) + row[after:]

    return row_of


def further_arguments(signal: Callable) -> list[str]:
    """Return the names of a signal's arguments after the object and the position."""
    return [*inspect.signature(signal).parameters][leading_arguments(signal) :]


def _arguments_of(part: Bundle) -> tuple:
    return unpack(part.arguments)


def _with_median(others: Callable, k: int, index: int) -> Callable:
    """Wrap `others` so that it also replaces argument k, a column, by the median with this index."""
    after = k + 1

    def arguments_of(part: Bundle) -> tuple:
        row = others(part)
        return row[:k] + (part.typical_arguments.medians[index],) + row[after:]

    return arguments_of


def typical_arguments(signal: Callable, columns: Collection[str]) -> Callable:
    """Return a function of the bundle that gives the further arguments, with columns at their medians."""
    arguments_of = _arguments_of
    for k, name in enumerate(further_arguments(signal)):
        if name in columns:
            arguments_of = _with_median(arguments_of, k, [*columns].index(name))
    return arguments_of


def new_footprint(
    signal: Callable, own_reach: Callable, dimensions: int, columns: Collection[str], at_medians: bool = False
) -> Footprint:
    """Build the footprint of a signal's function. With `at_medians`, `value` takes the columns' medians."""
    count = coordinates_of(signal)
    row_of = _as_given
    for k, name in enumerate(further_arguments(signal)):
        if name in columns:
            row_of = _with_cell(row_of, k)
    typical = typical_arguments(signal, columns)

    def at_coordinates(arguments: tuple, a: ObjectRecord, at: Triple, point: int) -> float:
        return signal(a, *(at[:count] + row_of(arguments, point)))

    def at_position(arguments: tuple, a: ObjectRecord, at: Triple, point: int) -> float:
        return signal(a, at[:dimensions], *row_of(arguments, point))

    at_point = at_position if count is None else at_coordinates

    def in_first_row(part: Bundle, a: ObjectRecord, at: Triple) -> float:
        return at_point(unpack(part.arguments), a, at, 0)

    def typical_at_coordinates(part: Bundle, a: ObjectRecord, at: Triple) -> float:
        return signal(a, *(at[:count] + typical(part)))

    def typical_at_position(part: Bundle, a: ObjectRecord, at: Triple) -> float:
        return signal(a, at[:dimensions], *typical(part))

    value = in_first_row
    if at_medians:
        value = typical_at_position if count is None else typical_at_coordinates

    def reach_of(part: Bundle, a: ObjectRecord) -> Triple:
        own = own_reach(a, *unpack(part.reach_arguments))
        x, y, z = flat(own, own, own)[:3]
        return _clipped(x, part.reach), _clipped(y, part.reach), _clipped(z, part.reach)

    def spread(part: Bundle, a: ObjectRecord, axis: int) -> float:
        """Return how far along an axis the signal is still as strong as a Gaussian is at one sigma."""
        centre = centre_of(a)
        distance = min(reach_of(part, a)[axis], part.high[axis] - part.low[axis])
        least = 0.6 * abs(value(part, a, centre))
        for _ in range(100):
            strength = abs(value(part, a, along(centre, axis, centre[axis] + distance)))
            if not strength < least:  # which also stops at NaN
                break
            distance *= 0.85
        return distance

    return Footprint(value, reach_of, spread, at_point)


def _clipped(reach: float, most: float) -> float:
    return min(reach, most) if reach > 0.0 else 0.0
