"""Moves that reshape a chain: of one end, of a joint, and splitting a segment or merging two.

They draw end points, and the Jacobian from a segment's two ends to its position and marks is its length.
"""

import math

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import end_point, join, nearest_end
from mppkit.models.segments.proposals import (
    GAP_SPREAD,
    ChainKernel,
    Sizes,
    attached,
    jitter,
    jitter_log_density,
)

SPLIT_SPREAD = 0.15  # of the length: how far from the middle a segment is split
LONG_SHIFT = 1.5  # in epsilons
LONG_SHARE = 0.25  # of all shifts


def _shift(move: mpp.Move, sizes: Sizes) -> tuple[float, float]:
    """Draw a symmetric step. Some are long, to slide past a gap in the data or to reach another end."""
    in_epsilons = LONG_SHIFT if move.uniform() < LONG_SHARE else min(0.5 * move.step, LONG_SHIFT)
    return jitter(move, sizes.epsilon * in_epsilons)


def _move_end(move: mpp.Move, a: mpp.ObjectRecord, end: int, dx: float, dy: float) -> float:
    """Replace `a` by a copy with one end shifted, and return its old length over its new."""
    x, y = end_point(a, end)
    far_x, far_y = end_point(a, 1 - end)
    moved = move.replace(a)
    join(moved, far_x, far_y, x + dx, y + dy)
    return a.length / moved.length


class MoveEnd(ChainKernel):
    """Shifts one end of a segment and leaves the other. The size of the step is tuned."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        dx, dy = _shift(move, sizes)
        a = move.pick()
        end = move.integer(2)
        return math.log(_move_end(move, a, end, dx, dy))


class MoveJoint(ChainKernel):
    """Shifts the two ends that form a joint together. The size of the step is tuned."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n < 2:
            return -math.inf
        a = move.pick()
        end = move.integer(2)
        x, y = end_point(a, end)
        dx, dy = _shift(move, sizes)
        jacobian = _move_end(move, a, end, dx, dy)
        partners = attached(move, x, y, sizes)
        if len(partners) != 1:
            return -math.inf
        partner_end, _ = nearest_end(partners[0], x, y)
        jacobian *= _move_end(move, partners[0], partner_end, dx, dy)
        if len(attached(move, x + dx, y + dy, sizes)):  # a third end there would bar the way back
            return -math.inf
        return math.log(jacobian)


def _split_log_density(
    whole: mpp.ObjectRecord,
    first: mpp.ObjectRecord,
    second: mpp.ObjectRecord,
    x: float,
    y: float,
    dx: float,
    dy: float,
    sizes: Sizes,
) -> float:
    """Give the log density of splitting `whole` at (x, y), with a gap of (dx, dy) between the parts."""
    of_joint = jitter_log_density(x - whole.x, y - whole.y, SPLIT_SPREAD * whole.length)
    of_gap = jitter_log_density(dx, dy, GAP_SPREAD * sizes.epsilon)
    log_jacobian = math.log(first.length * second.length / whole.length)
    return of_joint + of_gap + sizes.log_width_density + log_jacobian


def _split(move: mpp.Move, sizes: Sizes) -> float:
    whole = move.pick()
    end = move.integer(2)
    offset_x, offset_y = jitter(move, SPLIT_SPREAD * whole.length)
    x, y = whole.x + offset_x, whole.y + offset_y
    dx, dy = jitter(move, GAP_SPREAD * sizes.epsilon)
    first = move.replace(whole)
    second = move.add()
    move.draw_marks(second)
    x0, y0 = end_point(whole, 1 - end)
    x1, y1 = end_point(whole, end)
    join(first, x0, y0, x, y)
    join(second, x + dx, y + dy, x1, y1)
    if min(first.length, second.length) < sizes.shortest:
        return -math.inf
    if len(attached(move, x, y, sizes)):
        return -math.inf
    return math.log(move.n / (move.n + 1)) - _split_log_density(whole, first, second, x, y, dx, dy, sizes)


def _merge(move: mpp.Move, sizes: Sizes) -> float:
    first = move.pick()
    end = move.integer(2)
    whole = move.replace(first)
    x0, y0 = end_point(first, 1 - end)
    x, y = end_point(first, end)
    partners = attached(move, x, y, sizes)
    if len(partners) != 1 or not move.can_pick(partners[0]):
        return -math.inf
    second = partners[0]
    second_end, _ = nearest_end(second, x, y)
    move.remove(second)
    near_x, near_y = end_point(second, second_end)
    x1, y1 = end_point(second, 1 - second_end)
    join(whole, x0, y0, x1, y1)
    if not sizes.shortest <= whole.length <= sizes.longest:
        return -math.inf
    log_density = _split_log_density(whole, first, second, x, y, near_x - x, near_y - y, sizes)
    return math.log(move.n / (move.n - 1)) + log_density


class SplitSegment(ChainKernel):
    """Splits a segment into two connected ones, or merges two. The outer ends stay where they are."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _split(move, sizes) if move.onward() else _merge(move, sizes)


class Modify(mpp.Kernel):
    """Moves a segment's length and its angle each a step up, a step down or not at all.

    This is the modification of Huang, Sang and Tang. It never shifts a centre, so it cannot close a gap;
    `MoveEnd` and `MoveJoint` can.

    Attributes:
        length: The step of the length.
        angle: The step of the angle, in radians.
    """

    length: mpp.Positive = 2.0
    angle: mpp.Positive = math.pi / 12

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)

    @staticmethod
    def propose(move: mpp.Move, length: float, angle: float) -> float:
        a = move.replace(move.pick())
        a.length += length * (move.integer(3) - 1)
        a.angle += angle * (move.integer(3) - 1)
        return 0.0
