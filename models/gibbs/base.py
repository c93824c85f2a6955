"""What the classic terms share."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import mppkit as mpp
from mppkit.stability import has_hard_core, piles_gain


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

    def reach(self, scene: mpp.SceneView) -> float:
        return self.r

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": cost(self.gamma)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(gamma=math.exp(-weights[0]), weight=1.0)


class HigherOrder(mpp.Term, abstract=True):
    """A term beyond pairs that knows how its statistic grows as objects pile up."""

    cubic: ClassVar[bool] = False
    """Whether k objects in one place count about k^3. If not, they count at most a multiple of k."""


def require_stable(term: mpp.Term, scene: mpp.SceneView) -> None:
    """Refuse a term that rewards piles of points, unless the rest of the model holds them down."""
    if scene.model.n is not None or min(_weights(term, scene)) >= 0:
        return
    higher = [other for other in scene.model.energy if not isinstance(other, (mpp.UnaryTerm, mpp.PairTerm))]
    known = [other for other in higher if isinstance(other, HigherOrder)]
    if len(known) < len(higher):
        return  # an unknown term may do it; a run stops if it does not
    cubic, reach = sum(_weights(other, scene)[0] for other in known if other.cubic), term.reach(scene)
    if (cubic < 0 and not has_hard_core(scene, reach)) or (cubic == 0 and piles_gain(scene, reach)):
        raise mpp.InputError(
            "with gamma above 1, points pile up without limit; "
            "add a `hardcore` term, fix their number with `n`, or use `geyer` for clustering"
        )


def _weights(term: mpp.Term, scene: mpp.SceneView) -> list[float]:
    return [term.weight * value if term.weight else 0.0 for value in term.coefficients(scene).values()]
