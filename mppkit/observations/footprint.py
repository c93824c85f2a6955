"""One object's signal: its values, its reach, its width and its integral. Compiled, or run as Python."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import flat, unpack
from mppkit.observations.brush import Triple, along, centre_of, differs

UNSIGNED_INDICES = True

# Gauss-Legendre nodes crowded towards the object, to suit any width down to a hundredth of the reach.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(20)
_NODES, _SHARES = ((1 + _ROOTS) / 2) ** 3, 1.5 * _WEIGHTS * ((1 + _ROOTS) / 2) ** 2


class Footprint(NamedTuple):
    """Functions of the signal's bundle and an object."""

    value: Callable
    reach_of: Callable
    spread: Callable
    unpacked: Callable
    """`value` given the arguments themselves: a loop that follows pointers to them does not vectorise."""


def footprint(signal: Callable, own_reach: Callable, dimensions: int, takes_position: bool) -> Footprint:
    def at_coordinates(arguments: tuple, a: Any, at: Triple) -> float:
        return signal(a, *(at[:dimensions] + arguments))

    def at_position(arguments: tuple, a: Any, at: Triple) -> float:
        return signal(a, at[:dimensions], *arguments)

    unpacked = at_position if takes_position else at_coordinates

    def value(part: Any, a: Any, at: Triple) -> float:
        return unpacked(unpack(part.arguments), a, at)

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

    return Footprint(value, reach_of, spread, unpacked)


def _clipped(reach: float, most: float) -> float:
    return min(reach, most) if reach > 0.0 else 0.0


def _along_axis(axis: int, inner: Callable) -> Callable:
    """The integral of `inner` along one axis through `at`, within the object's reach and the data's box."""

    def edge(part: Any, a: Any, at: Triple, inside: float, outside: float) -> float:
        """Where it ends, as a disc does. Nodes on both sides of that would be off by a tenth."""
        for _ in range(16):
            middle = (inside + outside) / 2
            is_inside = inner(part, a, along(at, axis, middle)) != 0.0
            inside, outside = (middle, outside) if is_inside else (inside, middle)
        return outside

    def integral(part: Any, a: Any, at: Triple, centre: Triple, reach: Triple) -> float:
        low = max(centre[axis] - reach[axis], part.low[axis])
        high = min(centre[axis] + reach[axis], part.high[axis])
        middle, total = min(max(centre[axis], low), high), 0.0
        for side in range(2 if low < high else 0):
            end = high if side else low
            if not inner(part, a, along(at, axis, end)) and inner(part, a, along(at, axis, middle)):
                end = edge(part, a, at, middle, end)
            for k in range(len(_NODES)):
                place = along(at, axis, middle + (end - middle) * _NODES[k])
                total += abs(end - middle) * _SHARES[k] * inner(part, a, place)
        return total

    return integral


def integrator(shape: Footprint, dimensions: int, separable: bool) -> Callable:
    value, reach_of = shape.value, shape.reach_of

    def over(axis: int, inner: Callable) -> Callable:
        integral = _along_axis(axis, inner)
        return lambda part, a, at: integral(part, a, at, centre_of(a), reach_of(part, a))

    along_x, along_y, along_z = (over(axis, value) for axis in range(3))
    whole = reduce(lambda inner, axis: over(axis, inner), range(1, dimensions), along_x)

    def is_product(part: Any, a: Any, peak: float) -> bool:
        (x, y, z), reach = centre_of(a), reach_of(part, a)
        for share in 0.03, 0.12, 0.4:
            dx, dy, dz = share * reach[0], share * reach[1], share * reach[2] * (dimensions > 2)
            product = value(part, a, (x + dx, y, z)) * value(part, a, (x, y + dy, z)) / peak
            if differs(
                value(part, a, (x + dx, y + dy, z + dz)),
                product * value(part, a, (x, y, z + dz)) / peak,
                peak,
            ):
                return False
        return True

    def integral(part: Any, a: Any) -> float:
        """The number of events that an object is expected to add."""
        centre = centre_of(a)
        peak = value(part, a, centre) if separable else 0.0
        if not (peak and is_product(part, a, peak)):
            return whole(part, a, centre)
        product = along_x(part, a, centre) * along_y(part, a, centre) / peak
        return product * along_z(part, a, centre) / peak if dimensions > 2 else product

    return integral
