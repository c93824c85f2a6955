"""What the classic terms share."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import mppkit as mpp


def squared_distance(a: Any, b: Any) -> float:
    return (a.x - b.x) ** 2 + (a.y - b.y) ** 2


def is_close(a: Any, b: Any, r: float) -> bool:
    return squared_distance(a, b) <= r * r


def cost(factor: float) -> float:
    """The energy that multiplies the density by `factor`."""
    return -math.log(factor) if factor else math.inf


class Factor(mpp.Term, abstract=True):
    """Multiplies the density by `gamma` for each unit of a statistic that looks as far as `r`."""

    gamma: mpp.NonNegative
    r: mpp.Positive

    def reach(self, scene: mpp.Scene) -> float:
        return self.r

    def coefficients(self, scene: mpp.Scene) -> dict[str, float]:
        return {"": cost(self.gamma)}

    def with_weights(self, weights: Sequence[float], scene: mpp.Scene) -> Self:
        return self.replace(gamma=math.exp(-weights[0]), weight=1.0)


class HigherOrder(mpp.Term, abstract=True):
    """A term beyond pairs that knows how its statistic grows as objects pile up."""

    cubic: ClassVar[bool] = False
    """Whether k objects in one place count about k^3. If not, they count at most a multiple of k."""


def attracts(term: mpp.Term, scene: mpp.Scene) -> bool:
    return any(term.weight * value < 0 for value in term.coefficients(scene).values())
