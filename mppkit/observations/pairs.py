"""Compiled: two objects as the one that they would merge into, and how they differ.

They differ by the first's share of what they add, by the log of the ratio of their widths, and by an offset
in units of the merged one's spread, which is kept in `move.scratch`. Both directions return the log volume,
in the pair's own coordinates, of a unit of those and of the merged one's position, log amplitude and
log width.
"""

import math
from typing import Any

from mppkit.engine.move import Move
from mppkit.observations.traits import Roles

UNSIGNED_INDICES = True
OFFSET = 0


def mark_of(move: Move, slot: int, k: int) -> float:
    return move.floats[slot, move.first_mark + k] if k >= 0 else 1.0


def set_mark(move: Move, slot: int, k: int, value: float) -> None:
    if k >= 0:
        move.floats[slot, move.first_mark + k] = value


def copy_to(move: Move, source: int, slot: int) -> Any:
    move.objects[slot] = move.objects[source]
    move.objects[slot].slot = slot
    return move.objects[slot]


def _per_amplitude(roles: Roles, width: float) -> float:
    return width if roles.power == 1.0 else width**roles.power if roles.power else 1.0


def mass_of(move: Move, roles: Roles, slot: int) -> float:
    return mark_of(move, slot, roles.amplitude) * _per_amplitude(roles, mark_of(move, slot, roles.width))


def set_shape(move: Move, roles: Roles, slot: int, mass: float, width: float) -> None:
    set_mark(move, slot, roles.width, width)
    set_mark(move, slot, roles.amplitude, mass / _per_amplitude(roles, width))


def _between(move: Move, share: float) -> float:
    """The part of the second moment that the offset makes."""
    square = 0.0
    for axis in range(move.dimensions):
        square += move.scratch[OFFSET, axis] ** 2
    return share * (1 - share) * square / move.dimensions


def merge(move: Move, roles: Roles, pair: int, one: int) -> tuple[float, float, float]:
    """Set the object in slot `one` from the two at `pair`. Returns the log volume, share and ratio."""
    mass, width = mass_of(move, roles, pair) + mass_of(move, roles, pair + 1), 1.0
    share = mass_of(move, roles, pair) / mass if roles.amplitude >= 0 else 0.5
    first, second = mark_of(move, pair, roles.width), mark_of(move, pair + 1, roles.width)
    for axis in range(move.dimensions):
        gap = move.floats[pair, axis] - move.floats[pair + 1, axis]
        move.floats[one, axis] = move.floats[pair + 1, axis] + share * gap
        move.scratch[OFFSET, axis] = gap * roles.typical_width / move.lengths[axis]
    if roles.width >= 0:
        width = math.sqrt(share * first**2 + (1 - share) * second**2 + _between(move, share))
        for axis in range(move.dimensions):
            move.scratch[OFFSET, axis] /= width
    set_shape(move, roles, one, mass, width)
    return _log_volume(move, roles, pair, share, width), share, math.log(first / second)


def split(move: Move, roles: Roles, one: int, pair: int, share: float, ratio: float) -> float:
    """The reverse of `merge`. The log volume is NaN if there is no such pair."""
    mass, width = mass_of(move, roles, one), mark_of(move, one, roles.width)
    first = second = 1.0
    for axis in range(move.dimensions):
        gap = move.scratch[OFFSET, axis] * move.lengths[axis] * width / roles.typical_width
        move.floats[pair, axis] = move.floats[one, axis] + (1 - share) * gap
        move.floats[pair + 1, axis] = move.floats[one, axis] - share * gap
    if roles.width >= 0:
        second = width * math.sqrt((1 - _between(move, share)) / (share * math.exp(2 * ratio) + 1 - share))
        first = second * math.exp(ratio)
    set_shape(move, roles, pair, share * mass, first)
    set_shape(move, roles, pair + 1, (1 - share) * mass, second)
    return _log_volume(move, roles, pair, share, width)


def _log_volume(move: Move, roles: Roles, pair: int, share: float, width: float) -> float:
    volume = 1.0
    for axis in range(move.dimensions):
        volume *= move.lengths[axis] * width / roles.typical_width
    if roles.amplitude >= 0:
        volume *= (
            mark_of(move, pair, roles.amplitude)
            * mark_of(move, pair + 1, roles.amplitude)
            / (share * (1 - share))
        )
    if roles.width >= 0:
        volume *= (
            mark_of(move, pair, roles.width)
            * mark_of(move, pair + 1, roles.width)
            / (1 - _between(move, share))
        )
    return math.log(volume)
