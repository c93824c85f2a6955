"""A term that stops two segments from being paid for the same stretch of a boundary."""

import mppkit as mpp
from mppkit.models.segments.connected import lengths


def _covered(a: mpp.ObjectRecord, b: mpp.ObjectRecord, within: float) -> float:
    """Give the length of `a` that has `b` beside it, counting less the further off `b` is at its middle."""
    dx, dy = b.x - a.x, b.y - a.y
    along = dx * a.cos + dy * a.sin
    cos = a.cos * b.cos + a.sin * b.sin
    half = abs(cos) * b.length / 2
    low = max(-a.length / 2, along - half)
    high = min(a.length / 2, along + half)
    if high <= low:
        return 0.0
    slope = (a.cos * b.sin - a.sin * b.cos) / cos
    across = dy * a.cos - dx * a.sin + slope * ((low + high) / 2 - along)
    return (high - low) * cos**2 * max(1 - (across / within) ** 2, 0.0)


class Retracing(mpp.PairTerm):
    """Charges for the length over which two segments run side by side.

    Without it, segments on a bold edge overlap at their joints and cross, to collect its evidence twice. The
    charge fades as they turn apart.

    Attributes:
        within: The distance in pixels at which two segments stop sharing length.
    """

    is_data = False

    within: mpp.Positive = 3.0

    length_powers = {"weight": -1, "within": 1}

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)

    def reach(self, scene: mpp.SceneView) -> float:
        _, longest = lengths(scene)
        return longest + self.within

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, within: float) -> float:
        return (_covered(a, b, within) + _covered(b, a, within)) / 2
