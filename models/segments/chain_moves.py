"""Births that continue a chain or close a gap, and the deaths that undo them.

Each adds a segment whose end lies near exactly one other end, so the death knows which birth it reverses.
"""

import math
from typing import Any

import mppkit as mpp
from mppkit.models.segments.geometry import Segment, end_point, join, nearest_end, outward
from mppkit.models.segments.proposals import (
    GAP_SPREAD,
    ChainKernel,
    Sizes,
    attached,
    normal_pair,
    pair_log_density,
)

FACING = 0.5  # the least cosine between a bridge and the ends that it joins


def _beside(move: mpp.Move, a: Segment, end: int, sizes: Sizes) -> tuple[bool, float, float]:
    """A random point by an end, and whether a segment ending there would be connected to that end alone."""
    dx, dy = normal_pair(move, GAP_SPREAD * sizes.epsilon)
    x, y = end_point(a, end)
    if dx * dx + dy * dy >= sizes.epsilon**2:
        return False, x, y
    return len(attached(move, x + dx, y + dy, sizes)) == 1, x + dx, y + dy


def _beside_log_density(a: Segment, end: int, x: float, y: float, sizes: Sizes) -> float:
    ex, ey = end_point(a, end)
    return pair_log_density(x - ex, y - ey, GAP_SPREAD * sizes.epsilon)


def _extension_log_density(turn: float, spread: float, sizes: Sizes) -> float:
    """Of a new segment's direction and size. The turn is Laplacian, as outlines have corners."""
    return (
        sizes.log_width_density - abs(turn) / spread - math.log(2 * spread * (sizes.longest - sizes.shortest))
    )


def _extend(move: mpp.Move, spread: float, sizes: Sizes) -> float:
    a, end = move.pick(), move.integer(2)
    alone, x, y = _beside(move, a, end, sizes)
    if not alone:
        return -math.inf
    turn = spread * math.log(1.0 - move.uniform()) * (2 * move.integer(2) - 1)
    if abs(turn) >= math.pi:
        return -math.inf
    b = move.add()
    move.draw_marks(b)
    heading = a.angle + turn + (0.0 if end else math.pi)
    b.x, b.y, b.angle = x + b.length / 2 * math.cos(heading), y + b.length / 2 * math.sin(heading), heading
    density = _beside_log_density(a, end, x, y, sizes) + _extension_log_density(turn, spread, sizes)
    return math.log(move.n / (move.n + 1)) - density


def _retract(move: mpp.Move, spread: float, sizes: Sizes) -> float:
    b, b_end = move.pick(), move.integer(2)
    move.remove(b)
    x, y = end_point(b, b_end)
    anchors = attached(move, x, y, sizes)
    if len(anchors) != 1 or anchors[0].slot < move.n_fixed:
        return -math.inf
    a, end = anchors[0], nearest_end(anchors[0], x, y)[0]
    (ux, uy), (vx, vy) = outward(a, end), outward(b, 1 - b_end)
    turn = math.atan2(ux * vy - uy * vx, ux * vx + uy * vy)
    density = _beside_log_density(a, end, x, y, sizes) + _extension_log_density(turn, spread, sizes)
    return math.log(move.n / (move.n - 1)) + density


class Extend(ChainKernel):
    """Continues a chain at a loose end, turning by `turn` radians on average, or takes a segment back."""

    turn: mpp.Positive = 0.4

    @staticmethod
    def propose(move: mpp.Move, turn: float, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _extend(move, turn, sizes) if move.uniform() < 0.5 else _retract(move, turn, sizes)


def _facing_end(a: Segment, end: int, c: Segment, sizes: Sizes) -> int:
    """The end of `c` that faces this end of `a` from a segment's length away, or -1."""
    (x, y), (ux, uy) = end_point(a, end), outward(a, end)
    c_end = nearest_end(c, x, y)[0]
    (cx, cy), (vx, vy) = end_point(c, c_end), outward(c, c_end)
    dx, dy = cx - x, cy - y
    span = math.sqrt(dx * dx + dy * dy)
    facing = min(dx * ux + dy * uy, -dx * vx - dy * vy) > FACING * span
    return c_end if facing and sizes.shortest <= span <= sizes.longest else -1


def _targets(move: mpp.Move, a: Segment, end: int, sizes: Sizes) -> Any:
    """The segments that face this end."""
    x, y = end_point(a, end)
    near, count = move.near(x, y, 1.5 * sizes.longest), 0
    for k in range(len(near)):
        if _facing_end(a, end, near[k], sizes) >= 0:
            near[count] = near[k]
            count += 1
    return near[:count]


def _bridge(move: mpp.Move, sizes: Sizes) -> float:
    a, end = move.pick(), move.integer(2)
    alone, x0, y0 = _beside(move, a, end, sizes)
    if not alone:
        return -math.inf
    targets = _targets(move, a, end, sizes)
    if len(targets) == 0:
        return -math.inf
    c = targets[move.integer(len(targets))]
    c_end = _facing_end(a, end, c, sizes)
    alone, x1, y1 = _beside(move, c, c_end, sizes)
    if not alone:
        return -math.inf
    b = move.add()
    move.draw_marks(b)
    join(b, x0, y0, x1, y1)
    density = _beside_log_density(a, end, x0, y0, sizes) + _beside_log_density(c, c_end, x1, y1, sizes)
    return math.log(move.n / (move.n + 1) * len(targets) / b.length) - density - sizes.log_width_density


def _unbridge(move: mpp.Move, sizes: Sizes) -> float:
    b, b_end = move.pick(), move.integer(2)
    move.remove(b)
    (x0, y0), (x1, y1) = end_point(b, b_end), end_point(b, 1 - b_end)
    anchors, others = attached(move, x0, y0, sizes), attached(move, x1, y1, sizes)
    if len(anchors) != 1 or len(others) != 1 or anchors[0].slot < move.n_fixed:
        return -math.inf
    a, c = anchors[0], others[0]
    end, c_end = nearest_end(a, x0, y0)[0], nearest_end(c, x1, y1)[0]
    if _facing_end(a, end, c, sizes) != c_end:
        return -math.inf
    targets = len(_targets(move, a, end, sizes))
    density = _beside_log_density(a, end, x0, y0, sizes) + _beside_log_density(c, c_end, x1, y1, sizes)
    return math.log(move.n / (move.n - 1) * b.length / targets) + density + sizes.log_width_density


class Bridge(ChainKernel):
    """Joins two loose ends that face each other with a new segment, or takes such a segment away."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _bridge(move, sizes) if move.uniform() < 0.5 else _unbridge(move, sizes)
