"""Adding or removing one object."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_map import BirthMap, draw_position, position_density
from mppkit.parts import SceneView
from mppkit.parts.fields import word_or_array

_LOGS = np.log(np.arange(1, 4097))  # a logarithm is a tenth of the time of a cheap proposal


class BirthDeath(Kernel):
    """A birth or a death, equally often. Marks come from their reference distribution.

    `map` says where births go: `auto` follows the first term that offers a birth map, `uniform` ignores
    the data, and an array is stretched over the window. A share `floor` of births is always uniform.
    """

    map: Annotated[Any, *word_or_array("auto", "uniform")] = "auto"
    floor: float = Field(0.1, gt=0, le=1)

    knows_crops = True

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        if not isinstance(self.map, str):
            return {"births": BirthMap.of(self.map, scene.bounds, self.floor), "mapped": True}
        offers = (term.birth_map(scene) for term in scene.model.energy if self.map == "auto")
        weights = next((offer for offer in offers if offer is not None), None)
        if weights is None:
            return {"births": BirthMap.of(np.ones((1, 1)), scene.bounds), "mapped": False}
        return {
            "births": BirthMap.of(weights, scene.image_bounds or scene.bounds, self.floor),
            "mapped": True,
        }

    @staticmethod
    def propose(move: Move, births: BirthMap, mapped: bool) -> float:
        window = move.window
        if move.onward():
            a, count, sign = move.add(), move.n + 1, -1.0
            if mapped:
                a.x, a.y = draw_position(move, births)
            else:
                a.x, a.y = move.uniform(window.xmin, window.xmax), move.uniform(window.ymin, window.ymax)
            move.draw_marks(a)
        else:
            a, count, sign = move.pick(), move.n, 1.0
            move.remove(a)
        if mapped:
            return sign * (math.log(count * position_density(move, births, a.x, a.y)) + move.mark_log_density)
        log_count = _LOGS[count - 1] if 0 < count <= len(_LOGS) else math.log(count)
        return sign * (log_count - window.log_area + move.mark_log_density)
