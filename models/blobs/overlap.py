"""A cost for objects that cover one another."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.blobs.blob import Blob
from mppkit.models.blobs.geometry import shared_area


class Overlap(mpp.PairTerm):
    """A cost for the length, area or volume that two objects share.

    Attributes:
        share: The cost of covering the smaller object wholly.
        area: The cost of covering as much as a typical object.
        limit: The largest share of the smaller object that may be covered. Any more is forbidden.

    Example:
        ```python
        never_more_than_half = Overlap(share=0, limit=0.5)
        ```
    """

    is_data = False

    share: mpp.Finite = 1.0
    area: mpp.Finite = 0.0
    limit: float = Field(1.0, ge=0, le=1)

    def check(self, scene: mpp.SceneView) -> None:
        scene.prepared(self)
        if not scene.model.object.extent():
            raise mpp.InputError(f"it needs the `extent` of '{scene.model.object.type_name}'")

    def reach(self, scene: mpp.SceneView) -> float:
        return 2 * scene.model.object.extent()

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"share": self.share, "area": self.area}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(share=weights[0], area=weights[1], weight=1.0)

    def held_in_fit(self) -> list[str]:
        """The two statistics nearly always change together, so a cost of 0 is taken as meant."""
        if not self.area:
            return ["area"]
        if not self.share:
            return ["share"]
        return []

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = scene.model.object
        if isinstance(kind, Blob):
            return {"cornered": kind.cornered, "typical": kind.typical_radius}
        marks = {name: _typical(mark) for name, mark in kind.marks().items()}
        a = SimpleNamespace(**dict.fromkeys(kind.axes, 0.0), slot=0, **marks)
        _, size, _ = kind.overlap()(a, a)
        return {"typical": float(size)}

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        kind = scene.model.object
        return self.statistic if isinstance(kind, Blob) else _by_sizes(kind.overlap())

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord, b: mpp.ObjectRecord, limit: float, typical: float, cornered: bool
    ) -> tuple[float, float]:
        shared = shared_area(a, b, cornered) / math.pi
        if shared == 0.0:
            return 0.0, 0.0
        share = min(shared / min(a.radius, b.radius) ** 2, 1.0)
        return (share if share <= limit else math.inf), shared / typical**2


def _by_sizes(sizes: Callable) -> Callable:
    """The statistic for any object type, from its function for the shared size and the two own sizes."""

    def statistic(
        a: mpp.ObjectRecord, b: mpp.ObjectRecord, limit: float, typical: float
    ) -> tuple[float, float]:
        shared, own, other = sizes(a, b)
        if shared == 0.0:
            return 0.0, 0.0
        share = min(shared / min(own, other), 1.0)
        return (share if share <= limit else math.inf), shared / typical

    return statistic


def _typical(mark: object) -> float:
    """The middle of a range, by ratio if it is positive, or another distribution's median."""
    if isinstance(mark, mpp.Uniform):
        return math.sqrt(mark.low * mark.high) if mark.low > 0 else (mark.low + mark.high) / 2
    if isinstance(mark, mpp.Distribution):
        return float(mark.quantiles(0.5))
    return 0
