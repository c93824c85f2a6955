"""A Thomas process with strays: each hidden centre scatters a Poisson number of points by a normal law."""

import math
from statistics import NormalDist
from typing import Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.clusters.guess import guess
from mppkit.models.laws import LogLogistic

FEWEST_POINTS = 3.0  # smaller clusters could not be told from strays


class Cluster(mpp.ObjectType):
    """A centre, with the number of `points` that it is expected to have.

    Unless their law is given, their mean is the parameter `size`, and their sd is `variation` times that.
    """

    variation: float = Field(0.25, ge=0.05, le=1)
    points: mpp.Law | None = None

    def marks(self) -> dict[str, Any]:
        return {"points": self.points or mpp.Uniform(1, 1)}

    def for_data(self, data: mpp.Data) -> Self:
        if self.points:
            return self
        first = guess(data)
        size = mpp.parameter("size", LogLogistic(first.size, 0.5, FEWEST_POINTS, 10 * first.size))
        alpha: Any = self.variation**-2
        return self.replace(points=mpp.Gamma(alpha=alpha, beta=alpha / size))


class Offspring(mpp.Signal):
    """Events at a rate that is a `background` of strays plus a Gaussian of sigma `spread` for each centre."""

    sweep_per_object = 20

    noise: mpp.NoiseLaw = mpp.Events()
    spread: mpp.Positive | None = None

    @staticmethod
    def statistic(a: Any, at: tuple[float, ...], spread: float) -> float:
        peak = a.points * (math.sqrt(2.0 * math.pi) * spread) ** -len(at)
        return peak * math.exp(mpp.squared_distance(a, at) * (-0.5 / spread**2))

    def reach(self, scene: mpp.SceneView) -> float:
        return 5.0 * (self.spread or 0.0)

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
