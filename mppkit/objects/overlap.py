"""What two objects have in common: compiled functions that give the shared size, and then each one's own."""

import math
from collections.abc import Callable
from typing import Any

from mppkit.compiler.primitives import per_axis, position, summed
from mppkit.space.geometry import ball_volume, lens_area, lens_volume

Sizes = tuple[float, float, float]  # the last two count only if the first is not 0
ROUNDING = 1e-11  # of an area


def of_balls(steps: tuple[float, ...]) -> Callable[[Any, Any], Sizes]:
    """`steps` are the lengths of one unit along each axis."""
    axes = len(steps)

    def sizes(a: Any, b: Any) -> Sizes:
        r, s = a.radius, b.radius
        d = math.sqrt(summed(per_axis(_squared_gap, position(a), position(b), steps)))
        if axes == 1:
            shared = max(min(r + s - d, 2.0 * r, 2.0 * s), 0.0)
        else:
            shared = lens_area(r, s, d) if axes == 2 else lens_volume(r, s, d)
        return shared, ball_volume(r, axes), ball_volume(s, axes)

    return sizes


def _squared_gap(a: float, b: float, step: float) -> float:
    return ((a - b) * step) ** 2


def of_intervals(vertices: Callable) -> Callable[[Any, Any], Sizes]:
    def sizes(a: Any, b: Any) -> Sizes:
        (low, high), (other_low, other_high) = _ends(vertices(a)), _ends(vertices(b))
        return max(min(high, other_high) - max(low, other_low), 0.0), high - low, other_high - other_low

    return sizes


def _ends(vertices: Any) -> tuple[float, float]:
    return min(vertices[0][0], vertices[-1][0]), max(vertices[0][0], vertices[-1][0])


def of_polygons(vertices: Callable) -> Callable[[Any, Any], Sizes]:
    def sizes(a: Any, b: Any) -> Sizes:
        first, second = vertices(a), vertices(b)
        own, other = _area(first), _area(second)
        shared = abs(_signed_intersection(first, second))
        return shared if shared > ROUNDING * max(own, other) else 0.0, own, other

    return sizes


def _area(polygon: Any) -> float:
    twice, (x, y), level = 0.0, polygon[-1], polygon[0][1]
    for next_x, next_y in polygon:
        twice += (next_x - x) * ((y - level) + (next_y - level))
        x, y = next_x, next_y
    return abs(twice) / 2


def _signed_intersection(first: Any, second: Any) -> float:
    """A polygon is a signed sum of the regions under its edges, so two share a sum over pairs of edges.

    Unlike clipping, this has no special cases, and holds for polygons that are not convex too.
    """
    total, start = 0.0, first[-1]
    for end in first:
        other_start = second[-1]
        for other_end in second:
            total += _between(start, end, other_start, other_end)
            other_start = other_end
        start = end
    return total / 2


def _between(p: Any, q: Any, r: Any, s: Any) -> float:
    """The area between the edges pq and rs over the x that they share; negative if they run opposite ways."""
    left, right = max(min(p[0], q[0]), min(r[0], s[0])), min(max(p[0], q[0]), max(r[0], s[0]))
    if left >= right:
        return 0.0
    slope, other_slope = (q[1] - p[1]) / (q[0] - p[0]), (s[1] - r[1]) / (s[0] - r[0])
    u = (p[1] - r[1]) + slope * (left - p[0]) - other_slope * (left - r[0])
    v = (p[1] - r[1]) + slope * (right - p[0]) - other_slope * (right - r[0])
    height = abs(u + v) if u * v >= 0.0 else (u * u + v * v) / (abs(u) + abs(v))
    return (right - left) * height * (0.5 if (q[0] > p[0]) == (s[0] > r[0]) else -0.5)
