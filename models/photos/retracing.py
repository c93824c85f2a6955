"""A term that stops two segments from being paid for the same stretch of a boundary."""

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import Segment


def _covered(a: Segment, b: Segment, within: float) -> float:
    """The length of `a` that has `b` beside it, counting less the further off `b` is at its middle."""
    dx, dy = b.x - a.x, b.y - a.y
    along, cos = dx * a.cos + dy * a.sin, a.cos * b.cos + a.sin * b.sin
    half = abs(cos) * b.length / 2
    low, high = max(-a.length / 2, along - half), min(a.length / 2, along + half)
    if high <= low:
        return 0.0
    slope = (a.cos * b.sin - a.sin * b.cos) / cos
    across = dy * a.cos - dx * a.sin + slope * ((low + high) / 2 - along)
    return (high - low) * cos**2 * max(1 - (across / within) ** 2, 0.0)


class Retracing(mpp.PairTerm):
    """The length that two segments share. It fades as they turn apart, and to nothing `within` pixels apart.

    Without it, segments on a bold edge overlap at their joints and cross, to collect its evidence twice.
    """

    is_data = False

    within: mpp.Positive = 3.0

    length_powers = {"weight": -1, "within": 1}

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)

    def reach(self, scene: mpp.SceneView) -> float:
        return lengths(scene)[1] + self.within

    @staticmethod
    def statistic(a: Segment, b: Segment, within: float) -> float:
        return (_covered(a, b, within) + _covered(b, a, within)) / 2
