"""Splitting a long cluster into two along its axis, and merging two into one that is long."""

import math

import mppkit as mpp
from mppkit.models.clusters.cluster import ANGLE, ELONGATION, LONGEST, TILT, WIDTH, require_clusters

# In typical spreads:
ACROSS = 0.7  # the sd of the gap between the halves, in any direction
ALONG = 2.5  # its further sd along the long axis
NEAR = 7.0  # the distance of the farthest partner
SHARE_SD = 0.15
DIRECTION_SD = 0.25
Vector = tuple[float, float, float]


def _mark(move: mpp.Move, a: mpp.ObjectRecord, k: int) -> float:
    """Return mark k of a cluster, or 0 if the clusters lack it."""
    return move.floats[a.slot, move.first_mark + k] if k < len(move.marks) else 0.0


def _long_axis(move: mpp.Move, a: mpp.ObjectRecord) -> Vector:
    angle, tilt = _mark(move, a, ANGLE), _mark(move, a, TILT)
    return math.cos(tilt) * math.cos(angle), math.cos(tilt) * math.sin(angle), math.sin(tilt)


def _gap(move: mpp.Move, first: mpp.ObjectRecord, second: mpp.ObjectRecord, axis: int) -> float:
    return move.floats[first.slot, axis] - move.floats[second.slot, axis] if axis < move.dimensions else 0.0


def _direction(move: mpp.Move, first: mpp.ObjectRecord, second: mpp.ObjectRecord, k: int) -> float:
    """Return the angle or the tilt of the line between two clusters."""
    x, y, z = _gap(move, first, second, 0), _gap(move, first, second, 1), _gap(move, first, second, 2)
    angle = math.atan2(y, x) % math.pi
    return angle if k == ANGLE else math.atan2(z, x * math.cos(angle) + y * math.sin(angle))


def _log_normal(value: float, sd: float) -> float:
    return -0.5 * (value / sd) ** 2 - math.log(math.sqrt(2.0 * math.pi) * sd)


def _set_halves(
    move: mpp.Move, whole: mpp.ObjectRecord, first: mpp.ObjectRecord, second: mpp.ObjectRecord
) -> None:
    """Draw two halves that keep the whole's points and centre. Their shapes come from the priors."""
    move.draw_marks(first)
    move.draw_marks(second)
    share = move.normal(0.5, SHARE_SD)
    along = move.normal(0.0, ALONG)
    direction = _long_axis(move, whole)
    first.points = share * whole.points
    second.points = whole.points - first.points
    for axis in range(move.dimensions):
        gap = move.lengths[0] * move.normal(along * direction[axis], ACROSS)
        move.floats[first.slot, axis] = move.floats[whole.slot, axis] + (1.0 - share) * gap
        move.floats[second.slot, axis] = move.floats[whole.slot, axis] - share * gap


def _log_density_of_halves(
    move: mpp.Move, whole: mpp.ObjectRecord, first: mpp.ObjectRecord, second: mpp.ObjectRecord
) -> float:
    """Return the log density of the halves, per unit of the whole's position and points."""
    direction = _long_axis(move, whole)
    square = along = 0.0
    for axis in range(move.dimensions):
        gap = _gap(move, first, second, axis) / move.lengths[0]
        square += gap * gap
        along += gap * direction[axis]
    density = _log_normal(along, math.hypot(ALONG, ACROSS)) - 0.5 * (square - along * along) / ACROSS**2
    density += (move.dimensions - 1) * _log_normal(0.0, ACROSS) - move.dimensions * math.log(move.lengths[0])
    density += _log_normal(first.points / whole.points - 0.5, SHARE_SD) - math.log(whole.points)
    for k in range(WIDTH, len(move.marks)):
        density += move.log_density_of_mark(first, k) + move.log_density_of_mark(second, k)
    return density


def _set_whole(
    move: mpp.Move, whole: mpp.ObjectRecord, first: mpp.ObjectRecord, second: mpp.ObjectRecord
) -> None:
    """Merge two clusters into one that keeps their points and centre, and lies along the line between."""
    move.draw_marks(whole)
    whole.points = first.points + second.points
    for axis in range(move.dimensions):
        shift = _gap(move, first, second, axis) * first.points / whole.points
        move.floats[whole.slot, axis] = move.floats[second.slot, axis] + shift
    for k in range(ELONGATION, len(move.marks)):
        if k == ELONGATION:
            value = LONGEST ** move.uniform()
        else:
            value = move.normal(_direction(move, first, second, k), DIRECTION_SD) % math.pi
        move.floats[whole.slot, move.first_mark + k] = value


def _log_density_of_shape(
    move: mpp.Move, whole: mpp.ObjectRecord, first: mpp.ObjectRecord, second: mpp.ObjectRecord
) -> float:
    """Return the log density with which `_set_whole` draws the whole's shape.

    A direction's distribution wraps round, and two terms give that to within rounding.
    """
    density = 0.0
    for k in range(WIDTH, len(move.marks)):
        value = _mark(move, whole, k)
        if k == WIDTH:
            density += move.log_density_of_mark(whole, k)
        elif k == ELONGATION:
            density += -math.log(value * math.log(LONGEST)) if 1.0 <= value <= LONGEST else -math.inf
        else:
            turn = (value - _direction(move, first, second, k)) % math.pi
            ahead = math.exp(_log_normal(turn, DIRECTION_SD))
            behind = math.exp(_log_normal(turn - math.pi, DIRECTION_SD))
            density += math.log(ahead + behind)
    return density


class SplitLengthwise(mpp.Kernel):
    """Splits a cluster along its long axis, or merges two into one that points from each to the other."""

    def check(self, scene: mpp.SceneView) -> None:
        require_clusters(scene)

    @staticmethod
    def propose(move: mpp.Move) -> float:
        splits = move.onward()
        within = NEAR * move.lengths[0]
        picked = move.pick()
        move.remove(picked)
        if move.void:
            return -math.inf
        if splits:
            whole = picked
            first, second = move.add(), move.add()
            _set_halves(move, whole, first, second)
            if min(first.points, second.points) <= 0.0 or mpp.squared_distance(first, second) > within**2:
                return -math.inf
            partners = len(move.near(mpp.position(first), within)) + 1
        else:
            near = move.near(mpp.position(picked), within)
            partners = len(near)
            if not partners:
                return -math.inf
            first, second = picked, near[move.integer(partners)]
            whole = move.add()
            move.remove(second)
            _set_whole(move, whole, first, second)
        n_split = move.n + 1 if splits else move.n
        merging = _log_density_of_shape(move, whole, first, second) - math.log(n_split * partners)
        splitting = _log_density_of_halves(move, whole, first, second) - math.log(n_split - 1)
        return merging - splitting if splits else splitting - merging
