"""One object's signal: its values, its reach and its width. Compiled, or run as Python."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from mppkit.compiler.primitives import flat, unpack
from mppkit.observations.layouts import Triple, along, centre_of

UNSIGNED_INDICES = True


class Footprint(NamedTuple):
    """Functions of the signal's bundle and an object."""

    value: Callable
    """At a place, and with the first row of any columns or, for events, their medians."""
    reach_of: Callable
    spread: Callable
    at_point: Callable
    """`(arguments, a, at, point)`. A loop that followed pointers to the arguments would not vectorise."""


def coordinates_of(statistic: Callable) -> int | None:
    """How many of x, y and z a signal's function takes after the object. None if it takes `at` instead."""
    names = [*inspect.signature(statistic).parameters][1:4]
    if names[:1] == ["at"]:
        return None
    return next((k for k, axis in enumerate("xyz") if names[k : k + 1] != [axis]), 3)


def leading_arguments(statistic: Callable) -> int:
    """How many are the object and the place."""
    count = coordinates_of(statistic)
    return 2 if count is None else 1 + count


def _as_given(arguments: tuple, point: int) -> tuple:
    return arguments


def _with_cell(others: Callable, k: int) -> Callable:
    """Argument k is a column, of which the function gets one cell."""
    after = k + 1

    def row_of(arguments: tuple, point: int) -> tuple:
        row = others(arguments, point)
        return row[:k] + (row[k][point],) + row[after:]

    return row_of


def _further_arguments(signal: Callable) -> list[str]:
    return [*inspect.signature(signal).parameters][leading_arguments(signal) :]


def _arguments_of(part: Any) -> tuple:
    return unpack(part.arguments)


def _with_median(others: Callable, k: int, place: int) -> Callable:
    after = k + 1

    def arguments_of(part: Any) -> tuple:
        row = others(part)
        return row[:k] + (part.typical_arguments.medians[place],) + row[after:]

    return arguments_of


def typical_arguments(signal: Callable, columns: Collection[str]) -> Callable:
    """A function of the bundle: the further arguments, with each column's median in its place."""
    arguments_of = _arguments_of
    for k, name in enumerate(_further_arguments(signal)):
        if name in columns:
            arguments_of = _with_median(arguments_of, k, [*columns].index(name))
    return arguments_of


def footprint(
    signal: Callable, own_reach: Callable, dimensions: int, columns: Collection[str], at_medians: bool = False
) -> Footprint:
    """With `at_medians`, its `value` is for the columns' medians, and not for their first row."""
    count, row_of = coordinates_of(signal), _as_given
    for k, name in enumerate(_further_arguments(signal)):
        if name in columns:
            row_of = _with_cell(row_of, k)
    typical = typical_arguments(signal, columns)

    def at_coordinates(arguments: tuple, a: Any, at: Triple, point: int) -> float:
        return signal(a, *(at[:count] + row_of(arguments, point)))

    def at_position(arguments: tuple, a: Any, at: Triple, point: int) -> float:
        return signal(a, at[:dimensions], *row_of(arguments, point))

    at_point = at_position if count is None else at_coordinates

    def in_first_row(part: Any, a: Any, at: Triple) -> float:
        return at_point(unpack(part.arguments), a, at, 0)

    def typical_at_coordinates(part: Any, a: Any, at: Triple) -> float:
        return signal(a, *(at[:count] + typical(part)))

    def typical_at_position(part: Any, a: Any, at: Triple) -> float:
        return signal(a, at[:dimensions], *typical(part))

    value = in_first_row
    if at_medians:
        value = typical_at_position if count is None else typical_at_coordinates

    def reach_of(part: Any, a: Any) -> Triple:
        own = own_reach(a, *unpack(part.reach_arguments))
        x, y, z = flat(own, own, own)[:3]
        return _clipped(x, part.reach), _clipped(y, part.reach), _clipped(z, part.reach)

    def spread(part: Any, a: Any, axis: int) -> float:
        """How far along an axis it is still as strong as a Gaussian is at one sigma."""
        centre, distance = centre_of(a), min(reach_of(part, a)[axis], part.high[axis] - part.low[axis])
        least = 0.6 * abs(value(part, a, centre))
        for _ in range(100):
            if not abs(value(part, a, along(centre, axis, centre[axis] + distance))) < least:
                break
            distance *= 0.85
        return distance

    return Footprint(value, reach_of, spread, at_point)


def _clipped(reach: float, most: float) -> float:
    return min(reach, most) if reach > 0.0 else 0.0
