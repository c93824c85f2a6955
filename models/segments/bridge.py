"""A birth that closes the gap between two chains, and the death that undoes it."""

import math

import numpy as np

import mppkit as mpp
from mppkit.models.segments.geometry import end_point, join, nearest_end, outward
from mppkit.models.segments.proposals import ChainKernel, Sizes, attached, beside, beside_log_density

FACING = 0.5  # the least cosine between a bridge and the ends that it joins


def _facing_end(a: mpp.ObjectRecord, a_end: int, b: mpp.ObjectRecord, sizes: Sizes) -> int:
    """Give the end of `b` that faces this end of `a` from a segment's length away, or -1 if none does."""
    ax, ay = end_point(a, a_end)
    b_end, _ = nearest_end(b, ax, ay)
    bx, by = end_point(b, b_end)
    ux, uy = outward(a, a_end)
    vx, vy = outward(b, b_end)
    dx, dy = bx - ax, by - ay
    span = math.sqrt(dx * dx + dy * dy)
    are_facing = min(dx * ux + dy * uy, -dx * vx - dy * vy) > FACING * span
    return b_end if are_facing and sizes.shortest <= span <= sizes.longest else -1


def _targets(move: mpp.Move, a: mpp.ObjectRecord, a_end: int, sizes: Sizes) -> np.ndarray:
    """Find the segments that face this end."""
    x, y = end_point(a, a_end)
    near = move.near(x, y, 1.5 * sizes.longest)
    count = 0
    for k in range(len(near)):
        if _facing_end(a, a_end, near[k], sizes) >= 0:
            near[count] = near[k]
            count += 1
    return near[:count]


def _add_bridge(move: mpp.Move, sizes: Sizes) -> float:
    a = move.pick()
    a_end = move.integer(2)
    is_alone, x0, y0 = beside(move, a, a_end, sizes)
    if not is_alone:
        return -math.inf
    targets = _targets(move, a, a_end, sizes)
    if len(targets) == 0:
        return -math.inf
    b = targets[move.integer(len(targets))]
    b_end = _facing_end(a, a_end, b, sizes)
    is_alone, x1, y1 = beside(move, b, b_end, sizes)
    if not is_alone:
        return -math.inf
    bridge = move.add()
    move.draw_marks(bridge)
    join(bridge, x0, y0, x1, y1)
    log_density = beside_log_density(a, a_end, x0, y0, sizes) + beside_log_density(b, b_end, x1, y1, sizes)
    log_choices = math.log(move.n / (move.n + 1) * len(targets) / bridge.length)
    return log_choices - log_density - sizes.log_width_density


def _remove_bridge(move: mpp.Move, sizes: Sizes) -> float:
    bridge = move.pick()
    start = move.integer(2)
    move.remove(bridge)
    x0, y0 = end_point(bridge, start)
    x1, y1 = end_point(bridge, 1 - start)
    at_start = attached(move, x0, y0, sizes)
    at_finish = attached(move, x1, y1, sizes)
    if len(at_start) != 1 or len(at_finish) != 1 or not move.can_pick(at_start[0]):
        return -math.inf
    a = at_start[0]
    b = at_finish[0]
    a_end, _ = nearest_end(a, x0, y0)
    b_end, _ = nearest_end(b, x1, y1)
    if _facing_end(a, a_end, b, sizes) != b_end:
        return -math.inf
    n_targets = len(_targets(move, a, a_end, sizes))
    log_density = beside_log_density(a, a_end, x0, y0, sizes) + beside_log_density(b, b_end, x1, y1, sizes)
    log_choices = math.log(move.n / (move.n - 1) * bridge.length / n_targets)
    return log_choices + log_density + sizes.log_width_density


class Bridge(ChainKernel):
    """Joins two loose ends that face each other with a new segment, or takes such a segment away.

    The gap must be within the range of the segments' lengths.
    """

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _add_bridge(move, sizes) if move.onward() else _remove_bridge(move, sizes)
