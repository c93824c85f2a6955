"""Moves that reshape a chain: of one end, of a joint, and splitting a segment or merging two.

They draw end points, and the Jacobian from a segment's two ends to its position and marks is its length.
"""

import math

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import Segment, end_point, join, nearest_end
from mppkit.models.segments.proposals import (
    GAP_SPREAD,
    ChainKernel,
    Sizes,
    attached,
    jitter,
    jitter_log_density,
)

SPLIT_SPREAD = 0.15  # of the length: how far from the middle a segment is split


def _shift(move: mpp.Move, sizes: Sizes) -> tuple[float, float]:
    """A symmetric step. Some are long, to slide past a gap in the data or to reach another end."""
    size = sizes.epsilon * (1.5 if move.uniform() < 0.25 else min(0.5 * move.step, 1.5))
    return jitter(move, size)


def _move_end(move: mpp.Move, a: Segment, end: int, dx: float, dy: float) -> float:
    """Replace `a` by a copy with one end shifted, and return its old length over its new."""
    (x, y), (far_x, far_y) = end_point(a, end), end_point(a, 1 - end)
    moved = move.replace(a)
    join(moved, far_x, far_y, x + dx, y + dy)
    return a.length / moved.length


class MoveEnd(ChainKernel):
    """Shifts one end of a segment and leaves the other. Tuning scales the step."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        dx, dy = _shift(move, sizes)
        return math.log(_move_end(move, move.pick(), move.integer(2), dx, dy))


class MoveJoint(ChainKernel):
    """Shifts the two ends that form a joint together. Tuning scales the step."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n < 2:
            return -math.inf
        a, end = move.pick(), move.integer(2)
        x, y = end_point(a, end)
        dx, dy = _shift(move, sizes)
        shrinkage = _move_end(move, a, end, dx, dy)
        partners = attached(move, x, y, sizes)
        if len(partners) != 1:
            return -math.inf
        shrinkage *= _move_end(move, partners[0], nearest_end(partners[0], x, y)[0], dx, dy)
        # A third end at the new place would bar the way back.
        return -math.inf if len(attached(move, x + dx, y + dy, sizes)) else math.log(shrinkage)


def _split_log_density(
    whole: Segment, first: Segment, second: Segment, x: float, y: float, dx: float, dy: float, sizes: Sizes
) -> float:
    """Of splitting `whole` at (x, y), with a gap of (dx, dy) between the parts."""
    joint = jitter_log_density(x - whole.x, y - whole.y, SPLIT_SPREAD * whole.length)
    gap = jitter_log_density(dx, dy, GAP_SPREAD * sizes.epsilon)
    return joint + gap + sizes.log_width_density + math.log(first.length * second.length / whole.length)


def _split(move: mpp.Move, sizes: Sizes) -> float:
    whole, end = move.pick(), move.integer(2)
    x, y = jitter(move, SPLIT_SPREAD * whole.length)
    x, y = whole.x + x, whole.y + y
    dx, dy = jitter(move, GAP_SPREAD * sizes.epsilon)
    first, second = move.replace(whole), move.add()
    (x0, y0), (x1, y1) = end_point(whole, 1 - end), end_point(whole, end)
    move.draw_marks(second)
    join(first, x0, y0, x, y)
    join(second, x + dx, y + dy, x1, y1)
    if min(first.length, second.length) < sizes.shortest:
        return -math.inf
    if len(attached(move, x, y, sizes)):
        return -math.inf
    return math.log(move.n / (move.n + 1)) - _split_log_density(whole, first, second, x, y, dx, dy, sizes)


def _merge(move: mpp.Move, sizes: Sizes) -> float:
    first, end = move.pick(), move.integer(2)
    whole = move.replace(first)
    (x0, y0), (x, y) = end_point(first, 1 - end), end_point(first, end)
    partners = attached(move, x, y, sizes)
    if len(partners) != 1 or not move.can_pick(partners[0]):
        return -math.inf
    second, second_end = partners[0], nearest_end(partners[0], x, y)[0]
    move.remove(second)
    (near_x, near_y), (x1, y1) = end_point(second, second_end), end_point(second, 1 - second_end)
    join(whole, x0, y0, x1, y1)
    if not sizes.shortest <= whole.length <= sizes.longest:
        return -math.inf
    density = _split_log_density(whole, first, second, x, y, near_x - x, near_y - y, sizes)
    return math.log(move.n / (move.n - 1)) + density


class SplitSegment(ChainKernel):
    """Splits a segment into two connected ones, or merges two. The outer ends stay where they are."""

    @staticmethod
    def propose(move: mpp.Move, sizes: Sizes) -> float:
        if move.n == 0:
            return -math.inf
        return _split(move, sizes) if move.onward() else _merge(move, sizes)


class Modify(mpp.Kernel):
    """The paper's modification: the length and the angle each go up a step, go down a step, or stay."""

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
