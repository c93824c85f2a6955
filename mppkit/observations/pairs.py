"""Compiled: two objects described as the one that they would merge into, and how they differ.

They differ by the first one's share of their mass, by the log of the ratio of their widths, and by an offset
in units of the merged object's spread. The offset is kept in `move.scratch`.

`merge` and `split` both return the same log Jacobian. It is that of the pair's own coordinates with respect
to those differences and the merged object's position, log amplitude and log width.
"""

import math

from mppkit.engine.move import Move
from mppkit.observations.traits import Roles
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
OFFSET = 0


def mark_of(move: Move, slot: int, k: int) -> float:
    """Return mark k of an object, or 1 if k is -1, which stands for a role that no mark has."""
    return move.floats[slot, move.first_mark + k] if k >= 0 else 1.0


def set_mark(move: Move, slot: int, k: int, value: float) -> None:
    """Set mark k of an object, unless k is -1."""
    if k >= 0:
        move.floats[slot, move.first_mark + k] = value


def copy_to(move: Move, source: int, slot: int) -> ObjectRecord:
    """Copy an object to another slot, and return the copy."""
    move.objects[slot] = move.objects[source]
    move.objects[slot].slot = slot
    return move.objects[slot]


def _per_amplitude(roles: Roles, width: float) -> float:
    """Return the mass of an object with an amplitude of 1. The usual powers avoid a slow `pow`."""
    if roles.power == 1.0:
        return width
    if roles.power == 0.0:
        return 1.0
    return width**roles.power


def mass_of(move: Move, roles: Roles, slot: int) -> float:
    """Return what an object's signal adds up to, up to a constant factor."""
    return mark_of(move, slot, roles.amplitude) * _per_amplitude(roles, mark_of(move, slot, roles.width))


def set_shape(move: Move, roles: Roles, slot: int, mass: float, width: float) -> None:
    """Give an object this width, and the amplitude at which it has this mass."""
    set_mark(move, slot, roles.width, width)
    set_mark(move, slot, roles.amplitude, mass / _per_amplitude(roles, width))


def _between(move: Move, share: float) -> float:
    """Return the part of the second moment that is due to the offset."""
    square = 0.0
    for axis in range(move.dimensions):
        square += move.scratch[OFFSET, axis] ** 2
    return share * (1 - share) * square / move.dimensions


def merge(move: Move, roles: Roles, pair: int, one: int) -> tuple[float, float, float]:
    """Set the object in slot `one` from the two at `pair`. Return the log Jacobian, share and log ratio."""
    mass = mass_of(move, roles, pair) + mass_of(move, roles, pair + 1)
    width = 1.0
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
    return _log_jacobian(move, roles, pair, share, width), share, math.log(first / second)


def split(move: Move, roles: Roles, one: int, pair: int, share: float, log_ratio: float) -> float:
    """Set the two objects at `pair` from that in slot `one`. Return the log Jacobian, or NaN if none fit."""
    mass = mass_of(move, roles, one)
    width = mark_of(move, one, roles.width)
    first = second = 1.0
    for axis in range(move.dimensions):
        gap = move.scratch[OFFSET, axis] * move.lengths[axis] * width / roles.typical_width
        move.floats[pair, axis] = move.floats[one, axis] + (1 - share) * gap
        move.floats[pair + 1, axis] = move.floats[one, axis] - share * gap
    if roles.width >= 0:
        mean_square = share * math.exp(2 * log_ratio) + 1 - share  # of the widths, in units of the second
        second = width * math.sqrt((1 - _between(move, share)) / mean_square)
        first = second * math.exp(log_ratio)
    set_shape(move, roles, pair, share * mass, first)
    set_shape(move, roles, pair + 1, (1 - share) * mass, second)
    return _log_jacobian(move, roles, pair, share, width)


def _log_jacobian(move: Move, roles: Roles, pair: int, share: float, width: float) -> float:
    volume = 1.0
    for axis in range(move.dimensions):
        volume *= move.lengths[axis] * width / roles.typical_width
    if roles.amplitude >= 0:
        amplitudes = mark_of(move, pair, roles.amplitude) * mark_of(move, pair + 1, roles.amplitude)
        volume *= amplitudes / (share * (1 - share))
    if roles.width >= 0:
        widths = mark_of(move, pair, roles.width) * mark_of(move, pair + 1, roles.width)
        volume *= widths / (1 - _between(move, share))
    return math.log(volume)
