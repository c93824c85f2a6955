"""A Thomas process with strays: each hidden centre scatters a Poisson number of points by a normal law."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.clusters.guess import guess
from mppkit.models.laws import LogLogistic

FEWEST_POINTS = 3.0  # smaller clusters could not be told from strays
WIDEST = 4.0  # times the typical spread
REACH = 5.0  # sigmas


class Cluster(mpp.ObjectType):
    """A centre, with the number of `points` that it is expected to have, and its `width` in spreads.

    Unless the law of `points` is given, their mean is the parameter `size`, their sd is `variation` times
    that, and the widths differ by the parameter `width_variation`.
    """

    variation: Annotated[float | None, Auto] = Field(None, ge=0.05, le=1)
    points: mpp.Law | None = None
    width: mpp.Law | None = None

    def marks(self) -> dict[str, Any]:
        return {"points": self.points or mpp.Uniform(1, 1)} | ({"width": self.width} if self.width else {})

    def for_data(self, data: mpp.Data) -> Self:
        if self.points:
            return self
        first = guess(data)
        size = mpp.parameter("size", LogLogistic(first.size, 0.5, FEWEST_POINTS, 10 * first.size))
        variation: Any = self.variation or mpp.parameter(
            "variation", LogLogistic(0.25, 0.4, 0.15, 1, initial=0.25)
        )
        unevenness = mpp.parameter("width_variation", LogLogistic(0.06, 0.6, 0.04, 0.5, initial=0.08))
        return self.replace(
            points=mpp.Gamma(alpha=variation**-2, beta=variation**-2 / size),
            width=self.width or LogLogistic(1, unevenness, 1 / WIDEST, WIDEST),
        )


def _scattered(a: Any, at: tuple[float, ...], spread: float) -> float:
    peak = a.points * (math.sqrt(2.0 * math.pi) * spread) ** -len(at)
    return peak * math.exp(mpp.squared_distance(a, at) * (-0.5 / spread**2))


def _of_own_width(a: Any, at: tuple[float, ...], spread: float) -> float:
    return _scattered(a, at, a.width * spread)


def _own_reach(a: Any, spread: float) -> float:
    return REACH * a.width * spread


class Offspring(mpp.Signal):
    """Events at a rate that is a `background` of strays plus a Gaussian of sigma `spread` for each centre."""

    sweep_per_object = 20

    noise: mpp.NoiseLaw = mpp.Events()
    spread: mpp.Positive | None = None

    statistic = staticmethod(_scattered)

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        return _of_own_width if "width" in scene.model.object.marks() else _scattered

    def own_reach_for(self, scene: mpp.SceneView) -> Callable | None:
        return _own_reach if "width" in scene.model.object.marks() else None

    def reach(self, scene: mpp.SceneView) -> float:
        return super().reach(scene) if self.own_reach_for(scene) else REACH * (self.spread or 0.0)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        first = guess(scene.data)
        return first.points / first.size

    def for_data(self, data: mpp.Data) -> Self:
        first = guess(data)
        rate, spread = first.points / first.area, self.spread or first.spread
        chosen = {
            "spread": mpp.parameter("spread", LogLogistic(spread, 0.3, spread / 6, 6 * spread)),
            "background": mpp.parameter("strays", mpp.Gamma(alpha=1, beta=2 / rate, initial=rate / 2)),
            # A centre beyond this would have under half a point inside.
            "margin": -NormalDist().inv_cdf(0.5 / first.size) * spread,
        }
        return self.replace(**{k: value for k, value in chosen.items() if k not in self.model_fields_set})
