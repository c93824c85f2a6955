"""One object's signal: its values, its reach, its width and its integral. Compiled, or run as Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import flat, unpack
from mppkit.observations.brush import Triple, along, centre_of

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


def integrator(shape: Footprint, dimensions: int, separable: bool) -> Callable:
    value, reach_of = shape.value, shape.reach_of

    def node(part: Any, centre: Triple, reach: Triple, axis: int, k: int) -> tuple[float, float]:
        """A place along an axis within the data's box, and its share of the length."""
        if axis >= dimensions:
            return 0.0, 1.0
        low = max(centre[axis] - reach[axis], part.low[axis])
        high = min(centre[axis] + reach[axis], part.high[axis])
        middle = min(max(centre[axis], low), high)
        side = (high if k & 1 else low) - middle
        return middle + side * _NODES[k >> 1], abs(side) * _SHARES[k >> 1] * (low < high)

    def integral(part: Any, a: Any) -> float:
        """The number of events that an object is expected to add."""
        centre, reach, count, total = centre_of(a), reach_of(part, a), 2 * len(_NODES), 0.0
        peak = value(part, a, centre) if separable else 0.0
        if peak:
            product = peak
            for axis in range(dimensions):
                total = 0.0
                for k in range(count):
                    at, share = node(part, centre, reach, axis, k)
                    total += share * value(part, a, along(centre, axis, at))
                product *= total / peak
            return product
        for i in range(count if dimensions > 2 else 1):
            z, deep = node(part, centre, reach, 2, i)
            for j in range(count if dimensions > 1 else 1):
                y, high = node(part, centre, reach, 1, j)
                for k in range(count):
                    x, wide = node(part, centre, reach, 0, k)
                    total += deep * high * wide * value(part, a, (x, y, z))
        return total

    return integral
