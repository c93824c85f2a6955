"""What the parts that deal with connected segments have in common."""

from typing import Any

import mppkit as mpp

DEFAULT_EPSILON = 2.5


def lengths(scene: mpp.SceneView) -> tuple[float, float]:
    """The shortest and the longest that the model's segments can be."""
    if not isinstance(scene.model.object, mpp.Segment):
        raise mpp.InputError(f"it needs 'object: segment', not '{scene.model.object.type_name}'")
    return scene.model.object.length


def epsilon_for(part: Any, scene: mpp.SceneView) -> float:
    """The distance within which two ends are connected: the part's own, or the first that a term gives."""
    half = lengths(scene)[0] / 2
    terms = [term for term in scene.model.energy if isinstance(term, ConnectedTerm)]
    epsilon = next((p.epsilon for p in [part, *terms] if p.epsilon), min(DEFAULT_EPSILON, half))
    if epsilon > half:
        raise mpp.InputError(f"epsilon ({epsilon:g}) should be at most half the shortest length ({half:g})")
    return epsilon


class ConnectedTerm(mpp.Term, abstract=True):
    """A term about segments whose ends are closer than `epsilon`. One term may give it for all."""

    is_data = False

    epsilon: mpp.Positive | None = None

    length_powers = {"epsilon": 1}

    def check(self, scene: mpp.SceneView) -> None:
        epsilon_for(self, scene)

    def reach(self, scene: mpp.SceneView) -> float:
        return lengths(scene)[1] + epsilon_for(self, scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return {"epsilon": epsilon_for(self, scene)}
