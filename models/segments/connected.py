"""What the parts that deal with connected segments have in common."""

from typing import Protocol

import mppkit as mpp

DEFAULT_EPSILON = 2.5


class HasEpsilon(Protocol):
    """A term, kernel or output that may give its own distance within which two ends are connected."""

    @property
    def epsilon(self) -> float | None: ...


def lengths(scene: mpp.SceneView) -> tuple[float, float]:
    """Give the shortest and the longest that the model's segments can be. Other objects are refused."""
    if not isinstance(scene.model.object, mpp.Segment):
        raise mpp.InputError(f"it needs 'object: segment', not '{scene.model.object.type_name}'")
    return scene.model.object.length


def width_range(scene: mpp.SceneView) -> tuple[float, float] | None:
    """Give the range of the segments' mark `width`, or None if they have no such mark."""
    return getattr(scene.model.object, "width", None)


def epsilon_for(part: HasEpsilon, scene: mpp.SceneView) -> float:
    """Give the distance within which two ends are connected: the part's own, or the first that a term has."""
    shortest, _ = lengths(scene)
    half = shortest / 2
    parts = [part, *(term for term in scene.model.energy if isinstance(term, ConnectedTerm))]
    given = [each.epsilon for each in parts if each.epsilon]
    epsilon = given[0] if given else min(DEFAULT_EPSILON, half)
    if epsilon > half:
        raise mpp.InputError(f"epsilon ({epsilon:g}) should be at most half the shortest length ({half:g})")
    return epsilon


class ConnectedTerm(mpp.Term, abstract=True):
    """A term about connected segments.

    Attributes:
        epsilon: Two ends are connected if they are closer than this. It may be at most half the shortest
            length. One term may give it for all terms, kernels and outputs.
    """

    is_data = False

    epsilon: mpp.Positive | None = None

    length_powers = {"epsilon": 1}

    def check(self, scene: mpp.SceneView) -> None:
        epsilon_for(self, scene)

    def reach(self, scene: mpp.SceneView) -> float:
        _, longest = lengths(scene)
        return longest + epsilon_for(self, scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        return {"epsilon": epsilon_for(self, scene)}
