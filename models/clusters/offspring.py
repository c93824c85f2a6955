"""A Thomas process with strays: each hidden centre scatters a Poisson number of points by a normal law."""

import math
from statistics import NormalDist
from typing import Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.clusters import scatter
from mppkit.models.clusters.guess import ERRORS, guess
from mppkit.models.laws import LogLogistic

LEAST_OWN_SHARE = 0.3  # of the spread that is seen, as a first guess at what errors leave of it


class Offspring(mpp.Signal):
    """Events at a rate that is a `background` of strays plus a Gaussian of sigma `spread` for each centre.

    Attributes:
        depth: in a volume, the spread along z over that along x and y.
        wings: the share of a cluster's points that scatter four times as far as the rest.
        typical_errors: the root mean square of the points' errors along x, y and z. If 0, none are read.
    """

    sweep_per_object = 60
    from_columns = dict.fromkeys(ERRORS, mpp.column(default=0.0))

    noise: mpp.NoiseLaw = mpp.Events()
    drops_copies: bool | None = True
    spread: mpp.Positive | None = None
    depth: mpp.Positive = 1.0
    wings: float = Field(0.0, ge=0, le=1)
    typical_errors: tuple[float, float, float] | None = None

    statistic = staticmethod(scatter.rate)
    own_reach = staticmethod(scatter.reach)
    own_integral = staticmethod(scatter.expected_in_box)

    def wanted_columns(self) -> dict[str, Any]:
        """Without errors, the rate needs no column and is quicker."""
        return {} if self.typical_errors == (0, 0, 0) else super().wanted_columns()

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        first = guess(scene.data)
        return first.points / first.size

    def for_data(self, data: mpp.Data) -> Self:
        first = guess(data)
        rate = first.points / first.area
        seen = self.spread or first.spread
        typical_error = min(first.errors[: len(data.axes)])
        own = math.sqrt(max(seen**2 - typical_error**2, (LEAST_OWN_SHARE * seen) ** 2))
        chosen = {
            "spread": mpp.parameter("spread", LogLogistic(own, 0.3 * seen / own, own / 20, 6 * seen)),
            "background": mpp.parameter("strays", mpp.Gamma(alpha=1, beta=2 / rate, initial=rate / 2)),
            "typical_errors": first.errors,
        }
        if self.spread is None:  # one that is given means a plain Gaussian
            chosen["wings"] = mpp.parameter("wings", LogLogistic(0.005, 0.7, 0.001, 0.3, initial=0.02))
            if len(data.axes) == 3:
                chosen["depth"] = mpp.parameter("depth", LogLogistic(1, 0.3, 0.1, 10, initial=1))
        # A box that the points set is no edge beyond which more are hidden: there, centres outside would
        # only explain the outermost points.
        if not data.is_own_box:
            # A centre beyond this would have under half a point inside.
            chosen["margin"] = -NormalDist().inv_cdf(0.5 / first.size) * seen
        return self.replace(**{k: value for k, value in chosen.items() if k not in self.model_fields_set})
