"""A move that draws an object and its neighbours from a normal distribution that is fitted to the data."""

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
# The more coordinates there are, the less normal is their posterior, and the shorter a step must be.
BOLDNESS = 3.5
LONGEST_SHARE = 1.8
_OLD = MOST_OBJECTS  # a slot past the stored objects


class GaussNewton(KindKernel):
    """Draws an object and its neighbours from a normal distribution that is fitted to the data.

    For an isolated object, the draw is nearly independent of the last.

    Attributes:
        most: the most objects that are moved at once.
        all_marks: whether to draw their other continuous marks too, besides positions and amplitudes.
    """

    most: int = Field(3, ge=1, le=MOST_OBJECTS)
    all_marks: bool = True

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        roles = super().prepare(scene)["roles"]
        if not suits(scene, roles):
            raise InputError("it needs a mark that the signal goes as, and a window that is not periodic")
        drawn = []
        if self.all_marks:
            marks = list(scene.model.object.marks().values())
            drawn = [k for k in roles.without_width().others if _is_on_a_line(marks[k])]
        room = MOST_SLOPES // self.most - 1 - scene.dimensions
        return {"roles": roles._replace(others=np.array(drawn[:room], int))}

    @staticmethod
    def propose(move: Move, roles: Roles, most: int) -> float:
        new = move.n_stored
        old = move.n_stored + _OLD
        within = nearby(move, roles)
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
    """Return whether `GaussNewton` can move these objects."""
    return roles.amplitude >= 0 and not scene.model.window.periodic


def _is_on_a_line(mark: Mark) -> bool:
    """Return whether a mark is continuous, is not periodic, and varies."""
    if not isinstance(mark, Distribution) or mark.is_discrete or circle_of(mark):
        return False
    return bool(np.ptp(ends(mark)) > 0)
