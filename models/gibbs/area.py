"""The area-interaction process, with exact areas.

The part of a disc that its neighbours leave bare is bounded by arcs, and Green's theorem gives its area from
their ends. Lengths are in radii. On the half of a circle that faces a given direction, a place is the sine
of its angle from that direction, so that arcs are compared without trigonometry.
"""

import math
from collections.abc import Sequence
from typing import Self

import mppkit as mpp


class AreaInteraction(mpp.LocalTerm):
    """The area-interaction process, in the plane.

    It multiplies the density by `eta` for each disc's worth of overlap among discs round the points. The
    statistic is the area of the discs' union, in discs, less their number. The window does not clip them.

    Attributes:
        eta: below 1 the points repel each other, and above 1 they cluster.
        r: the radius of the discs.

    Example:
        >>> energy = mpp.intensity(100) + AreaInteraction(eta=2, r=0.03)
    """

    is_data = False

    eta: mpp.Positive
    r: mpp.Positive

    works_in = (2,)

    def reach(self, scene: mpp.SceneView) -> float:
        return 2 * self.r

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": math.log(self.eta)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(eta=math.exp(weights[0]), weight=1.0)

    @staticmethod
    def statistic(a: mpp.ObjectRecord, neighbours: Sequence[mpp.ObjectRecord], r: float) -> float:
        if len(neighbours) == 0:
            return 0.0
        return bare_area(a, neighbours, r) / math.pi - 1.0


def bare_area(a: mpp.ObjectRecord, neighbours: Sequence[mpp.ObjectRecord], r: float) -> float:
    """The area, over r^2, of the part of the disc round `a` that no neighbour's disc covers."""
    per_r = 1.0 / r
    twice_area = 0.0
    nearest = 2.0
    ux, uy = per_r, 0.0  # the direction in which a's own circle is halved
    for j in range(len(neighbours)):
        b = neighbours[j]
        d = mpp.distance(a, b) * per_r
        if d == 0.0:
            return 0.0
        if d < 2.0:
            half_chord = math.sqrt(1.0 - d * d / 4)
            if len(neighbours) == 1:  # no need to search for the arcs' ends
                return 2 * _angle(0.0, d / 2) + d * half_chord
            scale = per_r * per_r / d
            vx, vy = (a.x - b.x) * scale, (a.y - b.y) * scale
            twice_area -= _bare_arcs(b, j, neighbours, vx, vy, half_chord, d)
            if d < nearest:  # halving the circle through its widest cover leaves the fewest split arcs
                nearest = d
                ux, uy = -vy, vx
    twice_area += _bare_arcs(a, -1, neighbours, ux, uy, 1.0, 0.0)
    twice_area += _bare_arcs(a, -1, neighbours, -ux, -uy, 1.0, 0.0)
    return twice_area / 2


def _bare_arcs(
    centre: mpp.ObjectRecord,
    own: int,
    discs: Sequence[mpp.ObjectRecord],
    ux: float,
    uy: float,
    last: float,
    d: float,
) -> float:
    """The integral of x dy - y dx along the uncovered parts of a circle from -last to last.

    The origin lies at distance `d` from the centre, in the direction (ux, uy), whose length is 1 / r.
    `own` is the index of the circle's own disc among the `discs`, or -1 if it is not one of them.
    """
    n_others = len(discs) - 1 if own >= 0 else len(discs)
    total = 0.0
    resume = -last
    while resume < last:
        # Discs trim the arc's ends. One that splits it leaves the far part to the next round.
        start = resume
        stop = last
        resume = last
        # This loop is hot and its tests are unpredictable, so it uses `&` and selections, not branches.
        for other in range(n_others):
            k = other + (0 <= own <= other)  # steps over the circle's own disc
            dx, dy = discs[k].x - centre.x, discs[k].y - centre.y
            if (dx == 0.0) & (dy == 0.0) & (k < own):
                return 0.0  # of equal circles, only the first counts
            low, high = _cover(dx * ux + dy * uy, dy * ux - dx * uy)
            trims_start = low <= start
            begins_within = (start < low) & (low < stop)
            resume = max(low, high) if begins_within & (high < stop) else resume
            start = max(start, high) if trims_start else start
            stop = low if begins_within else stop
        start = min(start, stop)
        total += _angle(start, stop) - d * (stop - start)
    return total


def _angle(start: float, stop: float) -> float:
    """asin(stop) - asin(start) to 3e-9, in half the library's time because it has no branches."""
    rise = stop - start
    run = math.sqrt(1 - start * start) + math.sqrt(1 - stop * stop) + 1e-150
    for _ in range(2):  # the slope rise / run is that of half the angle, then a quarter, then an eighth
        run += math.sqrt(rise * rise + run * run)
    slope = rise / run
    s = slope * slope  # for a Pade approximant of the arc tangent
    numerator = 15015 + s * (19250 + s * (5943 + s * 256))
    denominator = 15015 + s * (24255 + s * (11025 + s * 1225))
    return 8 * slope * numerator / denominator


def _cover(p: float, q: float) -> tuple[float, float]:
    """The part of the unit circle's facing half that lies in the unit disc at (p, q); (2, 2) for none."""
    squared = p * p + q * q
    # The circles cross at (p, q) / 2 +/- h (q, -p).
    h = math.sqrt(max(1.0 / max(squared, 1e-300) - 0.25, 0.0))
    begins_in_half = p / 2 + h * q > 0.0
    ends_in_half = p / 2 - h * q > 0.0
    meets = (squared < 4.0) & (begins_in_half | ends_in_half)
    low = q / 2 - h * p if begins_in_half else -1.0
    high = q / 2 + h * p if ends_in_half else 1.0
    return (low if meets else 2.0), (high if meets else 2.0)
