"""Changing one mark of one object."""

from typing import Any

import numpy as np

from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.parts.wording import suggestion


class Perturb(Kernel):
    """Shifts one mark of one object. A category is drawn afresh.

    Attributes:
        marks: the names of the marks among which it chooses. By default, all.
        step: the longest shift, as a share of the mark's range. Tuning scales it.

    Example:
        >>> Perturb(marks=["radius"], step=0.05).marks
        ('radius',)
    """

    marks: tuple[str, ...] | None = None
    step: Positive = 0.1

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        known = list(scene.model.object.marks())
        if not known:
            raise InputError("the object has no marks to perturb")
        for name in self.marks or ():
            if name not in known:
                raise InputError(f"unknown mark '{name}'; {suggestion(name, known)}")
        return {"chosen": np.array([known.index(name) for name in self.marks or known])}

    @staticmethod
    def propose(move: Move, chosen: np.ndarray, step: float) -> float:
        a = move.replace(move.pick())
        move.nudge_mark(a, chosen[move.integer(len(chosen))], min(step * move.step, 1.0))
        return 0.0
