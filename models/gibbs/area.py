"""The area-interaction process, with exact areas.

The part of a disc that its neighbours leave bare is bounded by arcs, and Green's theorem gives its area from
their ends. Lengths are in radii. On the half of a circle that faces a given direction, a place is the sine
of its angle from that direction, so that arcs are compared without trigonometry.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import mppkit as mpp


class AreaInteraction(mpp.LocalTerm):
    """Multiplies the density by `eta` for each disc's worth of overlap among discs of radius `r`.

    The statistic is the area of the discs' union, in discs, less their number. The window does not clip them.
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
    def statistic(a: Any, neighbours: Any, r: float) -> float:
        return bare_area(a, neighbours, r) / math.pi - 1.0 if len(neighbours) else 0.0


def bare_area(a: Any, neighbours: Any, r: float) -> float:
    """The area, over r^2, of the part of the disc round `a` that no neighbour's disc covers."""
    twice, per_r = 0.0, 1.0 / r
    nearest, ux, uy = 2.0, per_r, 0.0
    for j in range(len(neighbours)):
        b = neighbours[j]
        d = mpp.distance(a, b) * per_r
        if d == 0.0:
            return 0.0
        if d < 2.0:
            scale, inside = per_r * per_r / d, math.sqrt(1.0 - d * d / 4)
            if len(neighbours) == 1:  # no need to search for the arcs' ends
                return 2 * _angle(0.0, d / 2) + d * inside
            vx, vy = (a.x - b.x) * scale, (a.y - b.y) * scale
            twice -= _bare_arcs(b, j, neighbours, vx, vy, inside, d)
            if d < nearest:  # halving the circle through its widest cover leaves the fewest split arcs
                nearest, ux, uy = d, -vy, vx
    twice += _bare_arcs(a, -1, neighbours, ux, uy, 1.0, 0.0)
    return (twice + _bare_arcs(a, -1, neighbours, -ux, -uy, 1.0, 0.0)) / 2


def _bare_arcs(centre: Any, own: int, discs: Any, ux: float, uy: float, last: float, d: float) -> float:
    """The integral of x dy - y dx along the uncovered parts of a circle from -last to last.

    The origin lies at distance `d` from the centre, in the direction (ux, uy), whose length is 1 / r.
    """
    total, resume = 0.0, -last
    while resume < last:
        # Discs trim the arc's ends. One that splits it leaves the far part to the next round.
        start, stop, resume = resume, last, last
        for other in range(len(discs) - (own >= 0)):
            k = other + (0 <= own <= other)  # steps over the circle's own disc
            dx, dy = discs[k].x - centre.x, discs[k].y - centre.y
            if (dx == 0.0) & (dy == 0.0) & (k < own):
                return 0.0  # of equal circles, only the first counts
            low, high = _cover(dx * ux + dy * uy, dy * ux - dx * uy)
            trims_start, inside = low <= start, (start < low) & (low < stop)
            resume = max(low, high) if inside & (high < stop) else resume
            start, stop = max(start, high) if trims_start else start, low if inside else stop
        start = min(start, stop)
        total += _angle(start, stop) - d * (stop - start)
    return total


def _angle(start: float, stop: float) -> float:
    """asin(stop) - asin(start) to 3e-9, in half the library's time because it has no branches."""
    rise, run = stop - start, math.sqrt(1 - start * start) + math.sqrt(1 - stop * stop) + 1e-150
    for _ in range(2):  # the slope rise / run is that of half the angle, then a quarter, then an eighth
        run += math.sqrt(rise * rise + run * run)
    t = rise / run
    s = t * t  # for a Pade approximant of the arc tangent
    above = 15015 + s * (19250 + s * (5943 + s * 256))
    return 8 * t * above / (15015 + s * (24255 + s * (11025 + s * 1225)))


def _cover(p: float, q: float) -> tuple[float, float]:
    """The part of the unit circle's facing half that lies in the unit disc at (p, q); (2, 2) for none."""
    squared = p * p + q * q
    h = math.sqrt(max(1.0 / max(squared, 1e-300) - 0.25, 0.0))
    begins, ends = p / 2 + h * q > 0.0, p / 2 - h * q > 0.0
    meets = (squared < 4.0) & (begins | ends)
    low, high = q / 2 - h * p if begins else -1.0, q / 2 + h * p if ends else 1.0
    return low if meets else 2.0, high if meets else 2.0
