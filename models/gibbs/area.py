"""The area-interaction process, with exact areas.

The part of a disc that its neighbours leave bare is bounded by arcs, and Green's theorem gives its area from
their ends. Lengths are in radii. A place on a circle is t = tan(angle / 2), from a given direction, so that
arcs are compared without trigonometry; -1 <= t <= 1 is the half circle that faces that way.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import mppkit as mpp
from mppkit.models.gibbs.base import HigherOrder, squared_distance


class AreaInteraction(HigherOrder, mpp.LocalTerm):
    """Multiplies the density by `eta` for each disc's worth of overlap among discs of radius `r`.

    The statistic is the area of the discs' union, in discs, less their number. The window does not clip them.
    """

    eta: mpp.Positive
    r: mpp.Positive

    def reach(self, scene: mpp.Scene) -> float:
        return 2 * self.r

    def coefficients(self, scene: mpp.Scene) -> dict[str, float]:
        return {"": math.log(self.eta)}

    def with_weights(self, weights: Sequence[float], scene: mpp.Scene) -> Self:
        return self.replace(eta=math.exp(weights[0]), weight=1.0)

    @staticmethod
    def statistic(a: Any, neighbours: Any, r: float) -> float:
        return bare_area(a, neighbours, r) / math.pi - 1.0 if len(neighbours) else 0.0


def bare_area(a: Any, neighbours: Any, r: float) -> float:
    """The area, over r^2, of the part of the disc round `a` that no neighbour's disc covers."""
    twice = 0.0
    for j in range(len(neighbours)):
        b = neighbours[j]
        d = math.sqrt(squared_distance(a, b)) / r
        if d == 0.0:
            return 0.0
        if d < 2.0:
            ux, uy, inside = (
                (a.x - b.x) / (d * r * r),
                (a.y - b.y) / (d * r * r),
                math.sqrt((2 - d) / (2 + d)),
            )
            twice -= _bare_arcs(b, j, neighbours, ux, uy, inside, d)
    twice += _bare_arcs(a, -1, neighbours, 1 / r, 0.0, 1.0, 0.0)
    return (twice + _bare_arcs(a, -1, neighbours, -1 / r, 0.0, 1.0, 0.0)) / 2


def _bare_arcs(centre: Any, own: int, discs: Any, ux: float, uy: float, last: float, d: float) -> float:
    """The integral of x dy - y dx along the uncovered parts of a circle from t = -last to last.

    The origin lies at distance `d` from the centre, in the direction (ux, uy), whose length is 1 / r.
    """
    total, t = 0.0, -last
    while t < last:
        start, stop, resume = t, last, last  # the bare arc, and the end of the cover that stops it
        for k in range(len(discs)):
            dx, dy = discs[k].x - centre.x, discs[k].y - centre.y
            if dx == 0.0 and dy == 0.0:
                if k < own:  # of equal circles, only the first counts
                    return 0.0
                continue
            low, high = _cover(dx * ux + dy * uy, dy * ux - dx * uy)
            if low <= t < high:
                t = high
                if t >= last:
                    return total
            elif t < low < stop:
                stop, resume = low, high
        if t == start:
            total += 2 * (math.atan2(stop - t, 1 + stop * t) - d * (stop / (1 + stop**2) - t / (1 + t**2)))
            t = max(stop, resume)
    return total


def _cover(p: float, q: float) -> tuple[float, float]:
    """The range of t on the unit circle's facing half that lies in the unit disc at (p, q). May be empty."""
    squared = p * p + q * q
    if squared >= 4.0:
        return 2.0, 2.0
    h = math.sqrt(1.0 / squared - 0.25)
    x0, y0, x1, y1 = p / 2 + h * q, q / 2 - h * p, p / 2 - h * q, q / 2 + h * p
    if x0 <= 0.0 and x1 <= 0.0:
        return 2.0, 2.0
    return y0 / (1 + x0) if x0 > 0.0 else -1.0, y1 / (1 + x1) if x1 > 0.0 else 1.0
