"""Cutting one blob in two, and joining two into one.

Each direction makes a guess and adds noise of known density to it, so the ratio needs no Jacobian.
"""

import math
from typing import Any

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.geometry import to_unit
from mppkit.models.blobs.guesses import (
    NOISE,
    Free,
    draw_near,
    draw_shape,
    draw_size,
    draw_turn,
    free_marks,
    place_density,
    shape_density,
    size_density,
    turn_density,
)

PARTNER_REACH = 1.5  # times the sum of the two radii
HALF_OFFSET = 0.48  # of each half from the centre, in the whole blob's axes
HALF_ALONG = 0.54  # each half's axis along that offset, likewise
HALF_ACROSS = 1.0  # and its axis across it
ALONG_THE_LENGTH = 0.6  # how strongly cuts prefer to halve the length: from 0 to 1


class SplitMerge(mpp.Kernel):
    """A move that cuts a disc, ellipse or rectangle in two, or joins two neighbours, equally often.

    The area and the moments stay about the same. The three shapes bring this move by default.
    """

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = blob_type(scene)
        return {"free": free_marks(kind), "largest": kind.radii[1]}

    @staticmethod
    def propose(move: mpp.Move, free: Free, largest: float) -> float:
        if move.onward():
            return _split(move, free, largest)
        return _merge(move, free, largest)


def _split(move: mpp.Move, free: Free, largest: float) -> float:
    whole = move.pick()
    if move.void:
        return -math.inf
    a = move.replace(whole)
    b = move.add()
    b.radius, b.aspect = whole.radius, whole.aspect
    offset = draw_size(move, HALF_OFFSET, 2 * NOISE)
    turn = draw_turn(move, 0.0, ALONG_THE_LENGTH)
    s, t = offset * math.cos(turn), offset * math.sin(turn)
    dx = s * whole.ux + t * whole.vx
    dy = s * whole.uy + t * whole.vy
    x = draw_near(move, whole.x, NOISE * whole.radius)
    y = draw_near(move, whole.y, NOISE * whole.radius)
    a.x, a.y = x + dx, y + dy
    b.x, b.y = x - dx, y - dy
    guess = _half_of(whole, turn)
    draw_shape(move, a, guess, free)
    draw_shape(move, b, guess, free)
    if not (move.settle(a) and move.settle(b) and _are_partners(a, b)):
        return -math.inf
    return _log_ratio(move, whole, a, b, move.n, free, largest)


def _merge(move: mpp.Move, free: Free, largest: float) -> float:
    a = move.pick()
    if move.void:
        return -math.inf
    whole = move.replace(a)
    # Pick one partner uniformly in a single pass: the k-th replaces the choice with probability 1 / k.
    b = a
    partners = 0
    for other in move.near(a.x, a.y, PARTNER_REACH * (a.radius + largest)):
        if _are_partners(a, other):
            partners += 1
            if move.integer(partners) == 0:
                b = other
    if partners == 0:
        return -math.inf
    move.remove(b)
    x, y, guess = _union_of(a, b)
    whole.x = draw_near(move, x, NOISE * guess[0])
    whole.y = draw_near(move, y, NOISE * guess[0])
    draw_shape(move, whole, guess, free)
    if not move.settle(whole):
        return -math.inf
    return -_log_ratio(move, whole, a, b, move.n - 1, free, largest)


def _log_ratio(
    move: mpp.Move,
    whole: mpp.ObjectRecord,
    a: mpp.ObjectRecord,
    b: mpp.ObjectRecord,
    n: int,
    free: Free,
    largest: float,
) -> float:
    """Log q(merge) - log q(split), where n counts the objects with `whole` in place of a and b."""
    pair = (1 / _count_partners(move, a, largest) + 1 / _count_partners(move, b, largest)) / (n + 1)
    return math.log(pair * n) + _log_merge(whole, a, b, free) - _log_split(whole, a, b, free)


def _are_partners(a: mpp.ObjectRecord, b: mpp.ObjectRecord) -> bool:
    return (a.x - b.x) ** 2 + (a.y - b.y) ** 2 < (PARTNER_REACH * (a.radius + b.radius)) ** 2


def _count_partners(move: mpp.Move, a: mpp.ObjectRecord, largest: float) -> int:
    count = 1  # the other half, which `near` leaves out
    for other in move.near(a.x, a.y, PARTNER_REACH * (a.radius + largest)):
        if _are_partners(a, other):
            count += 1
    return count


def _log_split(whole: mpp.ObjectRecord, a: mpp.ObjectRecord, b: mpp.ObjectRecord, free: Free) -> float:
    """The log density of the unordered pair of halves."""
    s, t = to_unit(whole, (a.x - b.x) / 2, (a.y - b.y) / 2)
    offset = max(math.sqrt(s * s + t * t), 1e-12)
    turn = math.atan2(t, s)
    apart = size_density(offset, HALF_OFFSET, 2 * NOISE) * turn_density(turn, ALONG_THE_LENGTH)
    # From polar coordinates to the unit shape, to the image, and from (middle, offset) to two positions.
    apart /= offset * (whole.ux * whole.vy - whole.uy * whole.vx) * 4
    middle = place_density(whole, (a.x + b.x) / 2, (a.y + b.y) / 2, whole.radius)
    guess = _half_of(whole, turn)
    return math.log(apart * middle * shape_density(a, guess, free) * shape_density(b, guess, free))


def _log_merge(whole: mpp.ObjectRecord, a: mpp.ObjectRecord, b: mpp.ObjectRecord, free: Free) -> float:
    """The log density of the whole blob, given its halves."""
    x, y, guess = _union_of(a, b)
    return math.log(place_density(whole, x, y, guess[0]) * shape_density(whole, guess, free))


def _half_of(whole: mpp.ObjectRecord, turn: float) -> tuple[float, float, float]:
    """The shape of either half, when they lie in the direction `turn` in the whole blob's axes."""
    s, t = math.cos(turn), math.sin(turn)
    ux = HALF_ALONG * (s * whole.ux + t * whole.vx)
    uy = HALF_ALONG * (s * whole.uy + t * whole.vy)
    vx = HALF_ACROSS * (s * whole.vx - t * whole.ux)
    vy = HALF_ACROSS * (s * whole.vy - t * whole.uy)
    aspect, angle = _elongation(ux * ux + vx * vx, ux * uy + vx * vy, uy * uy + vy * vy)
    return whole.radius * math.sqrt(HALF_ALONG * HALF_ACROSS), aspect, angle


def _union_of(a: mpp.ObjectRecord, b: mpp.ObjectRecord) -> tuple[float, float, tuple[float, float, float]]:
    """The centre and shape of one blob with the area and the moments of two."""
    area = a.radius**2 + b.radius**2
    p = a.radius**2 / area  # the shares of the area
    q = b.radius**2 / area
    dx, dy = a.x - b.x, a.y - b.y
    apart = 4 * p * q  # an ellipse's variance along an axis is a quarter of that axis squared
    xx = p * (a.ux**2 + a.vx**2) + q * (b.ux**2 + b.vx**2) + apart * dx * dx
    xy = p * (a.ux * a.uy + a.vx * a.vy) + q * (b.ux * b.uy + b.vx * b.vy) + apart * dx * dy
    yy = p * (a.uy**2 + a.vy**2) + q * (b.uy**2 + b.vy**2) + apart * dy * dy
    aspect, angle = _elongation(xx, xy, yy)
    return p * a.x + q * b.x, p * a.y + q * b.y, (math.sqrt(area), aspect, angle)


def _elongation(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The aspect and angle of a covariance matrix."""
    excess = math.sqrt((xx - yy) ** 2 + 4 * xy * xy)
    return math.sqrt((xx + yy + excess) / (xx + yy - excess)), math.atan2(2 * xy, xx - yy) / 2
