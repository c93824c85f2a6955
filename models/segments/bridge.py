"""A birth that closes the gap between two chains, and the death that undoes it."""

import math
from typing import Any

import mppkit as mpp
from mppkit.models.segments.geometry import Segment, end_point, join, nearest_end, outward
from mppkit.models.segments.proposals import ChainKernel, Sizes, attached, beside, beside_log_density

FACING = 0.5  # the least cosine between a bridge and the ends that it joins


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
    alone, x0, y0 = beside(move, a, end, sizes)
    if not alone:
        return -math.inf
    targets = _targets(move, a, end, sizes)
    if len(targets) == 0:
        return -math.inf
    c = targets[move.integer(len(targets))]
    c_end = _facing_end(a, end, c, sizes)
    alone, x1, y1 = beside(move, c, c_end, sizes)
    if not alone:
        return -math.inf
    b = move.add()
    move.draw_marks(b)
    join(b, x0, y0, x1, y1)
    density = beside_log_density(a, end, x0, y0, sizes) + beside_log_density(c, c_end, x1, y1, sizes)
    return math.log(move.n / (move.n + 1) * len(targets) / b.length) - density - sizes.log_width_density


def _unbridge(move: mpp.Move, sizes: Sizes) -> float:
    b, b_end = move.pick(), move.integer(2)
    move.remove(b)
    (x0, y0), (x1, y1) = end_point(b, b_end), end_point(b, 1 - b_end)
    anchors, others = attached(move, x0, y0, sizes), attached(move, x1, y1, sizes)
    if len(anchors) != 1 or len(others) != 1 or not move.can_pick(anchors[0]):
        return -math.inf
    a, c = anchors[0], others[0]
    end, c_end = nearest_end(a, x0, y0)[0], nearest_end(c, x1, y1)[0]
    if _facing_end(a, end, c, sizes) != c_end:
        return -math.inf
    targets = len(_targets(move, a, end, sizes))
    density = beside_log_density(a, end, x0, y0, sizes) + beside_log_density(c, c_end, x1, y1, sizes)
    return math.log(move.n / (move.n - 1) * b.length / targets) + density + sizes.log_width_density


class Bridge(ChainKernel):
    """Joins two loose ends that face each other with a new segment, or takes such a segment away."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _bridge(move, sizes) if move.onward() else _unbridge(move, sizes)
