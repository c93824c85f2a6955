"""A Thomas process with strays: each hidden centre scatters a Poisson number of points round it."""

import math
from statistics import NormalDist
from typing import Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import with_defaults
from mppkit.models.clusters import scatter
from mppkit.models.clusters.guess import ERRORS, guess
from mppkit.models.laws import LogLogistic

LEAST_OWN_SHARE = 0.3  # of the spread that is seen, as a first guess at what errors leave of it


class Offspring(mpp.Signal):
    """The likelihood of events whose rate is a `background` of strays plus a Gaussian for each `Cluster`.

    The background and the `spread` are inferred unless they are given. With the spread, so are `wings` and
    `depth`.

    Attributes:
        spread: the sigma of a typical cluster.
        depth: in a volume, the spread along z over that along x and y.
        wings: the share of a cluster's points that scatter four times as far as the rest.
        typical_errors: the root mean square of the points' errors along x, y and z. If 0, none are read.

    Example:
        ```python
        run = mpp.sample("clusters", "seedlings.csv")
        ```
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
        """Return the columns of errors, or none if the errors are 0. The rate is then quicker."""
        return {} if self.typical_errors == (0, 0, 0) else super().wanted_columns()

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        """Guess the number of clusters: as many as would hold all the points."""
        first = guess(scene.data)
        return first.points / first.size

    def for_data(self, data: mpp.Data) -> Self:
        """Return a copy with priors and a margin that suit the points, for the fields not given."""
        first = guess(data)
        rate = first.points / first.area
        seen_spread = self.spread or first.spread
        typical_error = min(first.errors[: len(data.axes)])
        true_spread = math.sqrt(max(seen_spread**2 - typical_error**2, (LEAST_OWN_SHARE * seen_spread) ** 2))
        chosen = {
            "spread": mpp.parameter(
                "spread",
                LogLogistic(true_spread, 0.3 * seen_spread / true_spread, true_spread / 20, 6 * seen_spread),
            ),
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
            chosen["margin"] = -NormalDist().inv_cdf(0.5 / first.size) * seen_spread
        return with_defaults(self, chosen)
