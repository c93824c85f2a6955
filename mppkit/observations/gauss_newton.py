"""A move that draws an object and its neighbours from a normal law that is fitted to the data."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from mppkit.compiler.primitives import position
from mppkit.engine.entries import MOST_SLOPES
from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.kernels.partners import choose_up_to, log_chance_back
from mppkit.observations.local_fit import coordinates_each, draw_step, fit, log_density_of_step, take_step
from mppkit.observations.moves import KindKernel, can_move, nearby
from mppkit.observations.pairs import copy_to
from mppkit.observations.traits import Roles
from mppkit.parts import SceneView
from mppkit.space import Distribution, Mark, ends
from mppkit.space.marks import circle_of

UNSIGNED_INDICES = True
MOST_OBJECTS = 4
BOLDNESS, LONGEST_SHARE = 3.5, 1.8  # the more coordinates, the less normal their law, and the shorter a step
_OLD = MOST_OBJECTS  # a slot past the stored objects


class GaussNewton(KindKernel):
    """Draws the positions and amplitudes of up to `most` neighbours from a normal law fitted to the data.

    With `all_marks` it draws their other real marks too. For an isolated object, the draw is nearly
    independent of the last.
    """

    most: int = Field(3, ge=1, le=MOST_OBJECTS)
    all_marks: bool = True

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        roles = super().prepare(scene)["roles"]
        if not suits(scene, roles):
            raise InputError("it needs a mark that the signal goes as, and a window that is not periodic")
        marks = []
        if self.all_marks:
            laws = [*scene.model.object.marks().values()]
            marks = [k for k in roles.without_width().others if _is_on_a_line(laws[k])]
        room = MOST_SLOPES // self.most - 1 - scene.dimensions
        return {"roles": roles._replace(others=np.array(marks[:room], int))}

    @staticmethod
    def propose(move: Move, roles: Roles, most: int) -> float:
        new, old, within = move.n_stored, move.n_stored + _OLD, nearby(move, roles)
        ratio = -choose_up_to(move, old, most, within)
        count = move.n_removed
        if not can_move(move, roles, old, count) or not fit(move, roles, old, count):
            return -math.inf

        # A step goes this share of the way to the fit. Going beyond it makes draws better than independent.
        size = count * coordinates_each(move, roles)
        share = min(BOLDNESS / math.sqrt(size), LONGEST_SHARE) * math.sqrt(move.uniform())
        draw_step(move, size, share)
        for k in range(count):
            a = copy_to(move, old + k, move.add().slot)
            if not (take_step(move, roles, a.slot, k) and move.settle(a)):
                return -math.inf
        if count < most and len(move.near(position(move.objects[new]), within)):
            return -math.inf  # the way back would take in another object

        ratio += log_chance_back(move, new, count, within)
        ratio -= log_density_of_step(move, roles, old, new, count, share)
        if ratio == -math.inf or not fit(move, roles, new, count):
            return -math.inf
        return ratio + log_density_of_step(move, roles, new, old, count, share)


def suits(scene: SceneView, roles: Roles) -> bool:
    return roles.amplitude >= 0 and not scene.model.window.periodic


def _is_on_a_line(law: Mark) -> bool:
    return isinstance(law, Distribution) and not (law.is_discrete or circle_of(law)) and np.ptp(ends(law)) > 0
