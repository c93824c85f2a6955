"""Interactions that depend on the distance between two points."""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

import mppkit as mpp
from mppkit.models.gibbs.base import Factor, is_close, require_stable


def _thinned(count: float, gamma: float, r: float, scene: mpp.SceneView) -> float:
    """Roughly what repulsion leaves of `count` points. A fitted beta can be a hundred times the density."""
    crowding = count * (1 - gamma) * min(mpp.ball_volume(r, scene.dimensions) / scene.area, 1.0)
    if not 0 < crowding < math.inf:
        return count
    return count * max(math.log1p(crowding) / crowding, 0.01)


class Strauss(Factor, mpp.PairTerm):
    """The Strauss process: a factor `gamma` for each pair of points at most `r` apart.

    Attributes:
        gamma: the factor. 1 is no interaction, and 0 a hard core. Above 1 it needs a hard core or a fixed
            count.
        r: the interaction's radius.

    Example:
        >>> energy = mpp.intensity(200) + Strauss(gamma=0.5, r=0.05)
    """

    statistic = staticmethod(is_close)

    def check(self, scene: mpp.SceneView) -> None:
        require_stable(self, scene)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        if self.gamma < 1 and self.weight > 0:
            return _thinned(count, self.gamma**self.weight, self.r, scene)
        return count


class Hardcore(mpp.PairTerm):
    """A hard core, which forbids pairs of points at most `h` apart.

    Attributes:
        h: the hard core's distance.

    Example:
        >>> energy = mpp.intensity(200) + Hardcore(h=0.03)
    """

    is_data = False

    h: mpp.Positive

    def reach(self, scene: mpp.SceneView) -> float:
        return self.h

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": math.inf}

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        return _thinned(count, 0.0, self.h, scene) if self.weight else count

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, h: float) -> bool:
        return is_close(a, b, h)


class DiggleGratton(mpp.PairTerm):
    """The Diggle-Gratton process: a hard core, and beyond it a repulsion that fades.

    A pair at a distance d between `delta` and `rho` has the factor ((d - delta) / (rho - delta))^kappa.

    Attributes:
        delta: the distance within which pairs are forbidden.
        rho: the distance beyond which points do not interact.
        kappa: the strength of the repulsion.

    Example:
        >>> energy = mpp.intensity(200) + DiggleGratton(delta=0.02, rho=0.06)
    """

    is_data = False

    delta: mpp.NonNegative
    rho: mpp.Positive
    kappa: mpp.NonNegative = 1.0
    weight: mpp.NonNegative = 1.0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.delta >= self.rho:
            raise ValueError("delta should be less than rho")
        return self

    def reach(self, scene: mpp.SceneView) -> float:
        return self.rho

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -self.kappa, "core": math.inf}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(kappa=-weights[0], weight=1.0)

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, delta: float, rho: float) -> tuple[float, float]:
        d = mpp.distance(a, b)
        if d <= delta:
            return 0.0, 1.0
        return math.log(min((d - delta) / (rho - delta), 1.0)), 0.0


class Softcore(mpp.PairTerm):
    """The soft-core process, in which a pair at distance d has the energy (sigma / d)^(2 / kappa).

    In the plane, at a density of lambda points, a cut-off R leaves out about
    lambda pi R^2 (sigma / R)^(2 / kappa) kappa / (1 - kappa) of the energy of adding a point.

    Attributes:
        sigma: the distance at which a pair's energy is 1.
        kappa: between 0 and 1. The smaller it is, the harder the core.
        cutoff: the distance beyond which pairs are ignored. Without it, every pair counts, which is slow.

    Example:
        >>> energy = mpp.intensity(200) + Softcore(sigma=0.02, kappa=0.5, cutoff=0.2)
    """

    is_data = False

    sigma: mpp.Positive
    kappa: float = Field(gt=0, lt=1)
    cutoff: mpp.Positive | None = None
    weight: mpp.NonNegative = 1.0

    def reach(self, scene: mpp.SceneView) -> float:
        return self.cutoff or math.inf

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        if weights[0] <= 0:
            raise mpp.InputError("a soft core can only repel")
        return self.replace(sigma=self.sigma * weights[0] ** (self.kappa / 2), weight=1.0)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        return {"farthest": self.reach(scene)}

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord, b: mpp.ObjectRecord, sigma: float, kappa: float, farthest: float
    ) -> float:
        if not is_close(a, b, farthest):
            return 0.0
        squared = mpp.squared_distance(a, b)
        return math.exp(math.log(sigma * sigma / squared) / kappa) if squared else math.inf
