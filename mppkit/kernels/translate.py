"""Shifting one object."""

from typing import Any

from mppkit.compiler.primitives import per_axis, place, position
from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.parts.view import sides_of


class Translate(Kernel):
    """Shifts one object.

    Attributes:
        step: the longest shift along each axis. Tuning scales it. By default it is a quarter of the objects'
            `extent` or, for points, the terms' reach.

    Example:
        >>> Translate(step=2.0, weight=3).step
        2.0
    """

    step: Positive | None = None

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        sides = sides_of(scene.bounds)
        natural = scene.model.object.extent() / 4 or scene.reach or min(sides)
        return {"step": self.step or min(natural, min(sides) / 4), "longest": max(sides)}

    @staticmethod
    def propose(move: Move, step: float, longest: float) -> float:
        a = move.replace(move.pick())
        place(a, per_axis(_shifted, position(a), move, min(step * move.step, longest)))
        return 0.0


def _shifted(x: float, move: Move, step: float) -> float:
    return x + move.uniform(-step, step)
