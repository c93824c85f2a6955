"""Plane geometry of segments, in plain Python that the chain compiles.

A segment's record has x, y, length and angle, and derived from those x0, y0, x1, y1, cos and sin. Its ends
are numbered: 0 is (x0, y0) and 1 is (x1, y1), which lies along (cos, sin) from the centre. The processor
cannot predict which end is meant, so these functions calculate with that number where they could branch.
"""

import math

import mppkit as mpp


def end_point(a: mpp.ObjectRecord, end: int) -> tuple[float, float]:
    offset = (end - 0.5) * a.length
    return a.x + offset * a.cos, a.y + offset * a.sin


def outward(a: mpp.ObjectRecord, end: int) -> tuple[float, float]:
    """Give the unit vector that leaves the segment through this end."""
    sign = 2 * end - 1
    return sign * a.cos, sign * a.sin


def outward_angle(a: mpp.ObjectRecord, end: int) -> float:
    """Give the direction that leaves the segment through this end, from 0 to 2 pi."""
    return a.angle + (1 - end) * math.pi


def nearest_end(a: mpp.ObjectRecord, x: float, y: float) -> tuple[int, float]:
    """Give the end of `a` that is nearer to a point, and its squared distance from the point."""
    dx, dy = x - a.x, y - a.y
    along = dx * a.cos + dy * a.sin
    across = dy * a.cos - dx * a.sin
    return int(along > 0), (abs(along) - a.length / 2) ** 2 + across**2


def squared_distance_to(a: mpp.ObjectRecord, x: float, y: float) -> float:
    """Give the squared distance from a point to the nearest point of the segment."""
    dx, dy = x - a.x, y - a.y
    beyond_end = max(abs(dx * a.cos + dy * a.sin) - a.length / 2, 0.0)
    across = dy * a.cos - dx * a.sin
    return beyond_end**2 + across**2


def disc_overlap(distance: float, r: float, s: float) -> float:
    """Give the area that two discs of radii r and s share, over the smaller one's area."""
    return mpp.lens_area(r, s, distance) / (math.pi * min(r, s) ** 2)


def join(a: mpp.ObjectRecord, x0: float, y0: float, x1: float, y1: float) -> None:
    """Lay a new segment between two points.

    A density of the two ends, times the segment's length, is the density of its position and marks.
    """
    a.x, a.y = (x0 + x1) / 2, (y0 + y1) / 2
    a.length = max(math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2), 1e-300)
    a.angle = math.pi / 2 - math.atan((x1 - x0) / (y1 - y0 + 1e-300))


def run_together(
    a: mpp.ObjectRecord, b: mpp.ObjectRecord, min_cos: float, shared: float, clearance: float
) -> bool:
    """Whether two nearly parallel segments lie side by side, for more than `shared`, within `clearance`.

    Both distances are measured against the bisector of their directions, so the test is symmetric.
    """
    cos = a.cos * b.cos + a.sin * b.sin
    sign = math.copysign(1.0, cos)
    ux, uy = a.cos + sign * b.cos, a.sin + sign * b.sin  # the bisector, at least sqrt(2) long
    along = (b.x - a.x) * ux + (b.y - a.y) * uy
    scaled_overlap = (a.length + b.length) * (1 + abs(cos)) / 2 - abs(along)
    # The first test settles neighbours in a chain without a square root.
    if scaled_overlap <= 1.4 * shared or abs(cos) < min_cos:
        return False
    norm = math.sqrt(2 + 2 * abs(cos))
    ux, uy = ux / norm, uy / norm
    along /= norm
    half_a = a.length * norm / 4
    half_b = b.length * norm / 4
    low = max(-half_a, along - half_b)
    high = min(half_a, along + half_b)
    if high - low <= shared:
        return False
    slope = (a.sin * ux - a.cos * uy) * 2 / norm  # of a against the bisector; b has the opposite one
    across = (b.y - a.y) * ux - (b.x - a.x) * uy
    return abs(across - slope * (low + high - along)) < clearance
