"""Adding or removing one object."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mppkit.compiler.primitives import place, position
from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_map import BirthMap, draw_position, position_density
from mppkit.parts import SceneView
from mppkit.parts.fields import word_or_array
from mppkit.space.maps import MapGrid, is_placed

_LOGS = np.log(np.arange(1, 4097))  # a logarithm is a tenth of the time of a cheap proposal


class BirthDeath(Kernel):
    """A birth or a death, equally often. Marks come from their reference distribution.

    `map` says where births go: `auto` follows the first term that offers a birth map, `uniform` ignores
    the data, and an array is stretched over the window unless it is georeferenced. A share `floor` of
    births is always uniform.
    """

    map: Annotated[Any, *word_or_array("auto", "uniform")] = "auto"
    floor: float = Field(0.1, gt=0, le=1)

    knows_crops = True

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        if not isinstance(self.map, str):
            cells = self.map
            if is_placed(cells, scene.image):
                cells = MapGrid.of(cells, scene.bounds, scene.image).resampled(cells, scene.bounds)
            return {"births": BirthMap.of(cells, scene.bounds, self.floor), "mapped": True}
        offers = (term.birth_map(scene) for term in scene.model.energy if self.map == "auto")
        weights = next((offer for offer in offers if offer is not None), None)
        if weights is None:
            return {"births": BirthMap.of(np.ones((1,) * scene.dimensions), scene.bounds), "mapped": False}
        return {
            "births": BirthMap.of(weights, scene.image_bounds or scene.bounds, self.floor),
            "mapped": True,
        }

    @staticmethod
    def propose(move: Move, births: BirthMap, mapped: bool) -> float:
        if move.onward():
            a, count, sign = move.add(), move.n + 1, -1.0
            place(a, draw_position(move, births) if mapped else move.anywhere())
            marks = move.draw_marks(a)
        else:
            a, count, sign = move.pick(), move.n, 1.0
            move.remove(a)
            marks = move.log_density_of_marks(a)
        if mapped:
            density = position_density(move, births, position(a))
            return sign * (math.log(count * density) + marks)
        log_count = _LOGS[count - 1] if 0 < count <= len(_LOGS) else math.log(count)
        return sign * (log_count - move.window.log_area + marks)
