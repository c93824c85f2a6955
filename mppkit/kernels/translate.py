"""Shifting one object."""

from typing import Any

from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive


class Translate(Kernel):
    """Shifts one object by up to `step` along each axis. Tuning scales the step."""

    step: Positive | None = None

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        xmin, xmax, ymin, ymax = scene.bounds
        side = min(xmax - xmin, ymax - ymin)
        natural = scene.model.object.extent() / 4 or scene.reach or side
        return {"step": self.step or min(natural, side / 4), "longest": max(xmax - xmin, ymax - ymin)}

    @staticmethod
    def propose(move: Move, step: float, longest: float) -> float:
        a, step = move.replace(move.pick()), min(step * move.step, longest)
        a.x += move.uniform(-step, step)
        a.y += move.uniform(-step, step)
        return 0.0
