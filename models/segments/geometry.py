"""Plane geometry of segments, in plain Python that the chain compiles.

A segment's ends are numbered: 0 is (x0, y0) and 1 is (x1, y1), which lies along (cos, sin) from the centre.
Which end is meant is a coin toss to the processor, so these functions calculate where they could branch.
"""

import math
from typing import Any

import mppkit as mpp

Segment = Any  # a record with x, y, length, angle, x0, y0, x1, y1, cos and sin


def end_point(a: Segment, end: int) -> tuple[float, float]:
    offset = (end - 0.5) * a.length
    return a.x + offset * a.cos, a.y + offset * a.sin


def outward(a: Segment, end: int) -> tuple[float, float]:
    """The unit vector that leaves the segment through this end."""
    return (2 * end - 1) * a.cos, (2 * end - 1) * a.sin


def nearest_end(a: Segment, x: float, y: float) -> tuple[int, float]:
    """The end of `a` nearer to a point, and their squared distance."""
    dx, dy = x - a.x, y - a.y
    along = dx * a.cos + dy * a.sin
    return int(along > 0), (abs(along) - a.length / 2) ** 2 + (dy * a.cos - dx * a.sin) ** 2


def squared_distance_to(a: Segment, x: float, y: float) -> float:
    """From a point to the nearest point of the segment."""
    dx, dy = x - a.x, y - a.y
    beyond = max(abs(dx * a.cos + dy * a.sin) - a.length / 2, 0.0)
    return beyond**2 + (dy * a.cos - dx * a.sin) ** 2


def disc_overlap(distance: float, r: float, s: float) -> float:
    """The area that two discs share, over the smaller one's area."""
    return mpp.lens_area(r, s, distance) / (math.pi * min(r, s) ** 2)


def join(a: Segment, x0: float, y0: float, x1: float, y1: float) -> None:
    """Lay a new segment between two points. A density in its ends, times its length, is one in its marks."""
    a.x, a.y = (x0 + x1) / 2, (y0 + y1) / 2
    a.length = max(math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2), 1e-300)
    a.angle = math.pi / 2 - math.atan((x1 - x0) / (y1 - y0 + 1e-300))


def run_together(a: Segment, b: Segment, min_cos: float, shared: float, clearance: float) -> bool:
    """Whether two nearly parallel segments lie side by side, for more than `shared`, within `clearance`.

    Both distances are measured against the bisector of their directions, so the test is symmetric.
    """
    cos = a.cos * b.cos + a.sin * b.sin
    sign = math.copysign(1.0, cos)
    ux, uy = a.cos + sign * b.cos, a.sin + sign * b.sin  # at least sqrt(2) long
    along = (b.x - a.x) * ux + (b.y - a.y) * uy
    if (a.length + b.length) * (1 + abs(cos)) / 2 - abs(along) <= 1.4 * shared or abs(cos) < min_cos:
        return False  # the first test settles neighbours in a chain without a square root
    norm = math.sqrt(2 + 2 * abs(cos))
    ux, uy, along = ux / norm, uy / norm, along / norm
    half_a, half_b = a.length * norm / 4, b.length * norm / 4
    low, high = max(-half_a, along - half_b), min(half_a, along + half_b)
    if high - low <= shared:
        return False
    slope = (a.sin * ux - a.cos * uy) * 2 / norm  # of a against the bisector; b has the opposite one
    across = (b.y - a.y) * ux - (b.x - a.x) * uy
    return abs(across - slope * (low + high - along)) < clearance
