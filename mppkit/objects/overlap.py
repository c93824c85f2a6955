"""What two objects have in common: compiled functions that give the shared size, and then each one's own."""

import math
from collections.abc import Callable
from typing import Any

from mppkit.compiler.primitives import per_axis, position, summed
from mppkit.parts.record import ObjectRecord
from mppkit.space.geometry import ball_volume, lens_area, lens_volume

Sizes = tuple[float, float, float]  # the last two count only if the first is not 0
Overlap = Callable[[Any, Any], Sizes]
Vertex = tuple[float, ...]
Vertices = tuple[Vertex, ...]
ROUNDING = 1e-11  # of an area


def of_balls(steps: tuple[float, ...]) -> Overlap:
    """The overlap of intervals, discs or spheres. `steps` are the lengths of one unit along each axis."""
    axes = len(steps)

    def sizes(a: ObjectRecord, b: ObjectRecord) -> Sizes:
        r, s = a.radius, b.radius
        d = math.sqrt(summed(per_axis(_squared_gap, position(a), position(b), steps)))
        if axes == 1:
            shared = max(min(r + s - d, 2.0 * r, 2.0 * s), 0.0)
        elif axes == 2:
            shared = lens_area(r, s, d)
        else:
            shared = lens_volume(r, s, d)
        return shared, ball_volume(r, axes), ball_volume(s, axes)

    return sizes


def _squared_gap(a: float, b: float, step: float) -> float:
    return ((a - b) * step) ** 2


def of_intervals(vertices: Callable) -> Overlap:
    """The overlap of objects on a line, whose ends `vertices(a)` gives."""

    def sizes(a: ObjectRecord, b: ObjectRecord) -> Sizes:
        low, high = _ends(vertices(a))
        other_low, other_high = _ends(vertices(b))
        shared = max(min(high, other_high) - max(low, other_low), 0.0)
        return shared, high - low, other_high - other_low

    return sizes


def _ends(vertices: Vertices) -> tuple[float, float]:
    return min(vertices[0][0], vertices[-1][0]), max(vertices[0][0], vertices[-1][0])


def of_polygons(vertices: Callable) -> Overlap:
    """The overlap of objects in the plane, whose corners `vertices(a)` gives."""

    def sizes(a: ObjectRecord, b: ObjectRecord) -> Sizes:
        first = vertices(a)
        second = vertices(b)
        own = _area(first)
        other = _area(second)
        shared = abs(_signed_intersection(first, second))
        if shared > ROUNDING * max(own, other):
            return shared, own, other
        return 0.0, own, other

    return sizes


def _area(polygon: Vertices) -> float:
    level = polygon[0][1]  # heights are measured from here, to lose fewer digits
    x, y = polygon[-1]
    twice = 0.0
    for next_x, next_y in polygon:
        twice += (next_x - x) * ((y - level) + (next_y - level))
        x, y = next_x, next_y
    return abs(twice) / 2


def _signed_intersection(first: Vertices, second: Vertices) -> float:
    """A polygon is a signed sum of the regions under its edges, so two share a sum over pairs of edges.

    Unlike clipping, this has no special cases, and holds for polygons that are not convex too.
    """
    total = 0.0
    start = first[-1]
    for end in first:
        other_start = second[-1]
        for other_end in second:
            total += _between(start, end, other_start, other_end)
            other_start = other_end
        start = end
    return total / 2


def _between(p: Vertex, q: Vertex, r: Vertex, s: Vertex) -> float:
    """The area between the edges pq and rs over the x that they share; negative if they run opposite ways."""
    left = max(min(p[0], q[0]), min(r[0], s[0]))
    right = min(max(p[0], q[0]), max(r[0], s[0]))
    if left >= right:
        return 0.0
    slope = (q[1] - p[1]) / (q[0] - p[0])
    other_slope = (s[1] - r[1]) / (s[0] - r[0])
    # u and v are the heights of pq above rs at the two ends. Their signs differ if the edges cross.
    u = (p[1] - r[1]) + slope * (left - p[0]) - other_slope * (left - r[0])
    v = (p[1] - r[1]) + slope * (right - p[0]) - other_slope * (right - r[0])
    twice_mean_height = abs(u + v) if u * v >= 0.0 else (u * u + v * v) / (abs(u) + abs(v))
    run_together = (q[0] > p[0]) == (s[0] > r[0])
    return (right - left) * twice_mean_height * (0.5 if run_together else -0.5)
