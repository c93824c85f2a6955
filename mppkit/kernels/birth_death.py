"""Adding or removing one object."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mppkit.compiler.primitives import place, position
from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_map import BirthMap, draw_position, position_density
from mppkit.parts import SceneView
from mppkit.parts.fields import word_or_array
from mppkit.parts.hooks import hook
from mppkit.space.maps import MapGrid, is_placed

_LOGS = np.log(np.arange(1, 4097))  # a logarithm is a tenth of the time of a cheap proposal


@hook
def birth_map(term: Any, scene: SceneView) -> np.ndarray | None:
    """Where new objects are worth proposing: a non-negative array with the image's shape."""
    return None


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
            return {"births": BirthMap.of(cells, scene.bounds, self.floor)}
        offers = (birth_map(term, scene) for term in scene.model.energy if self.map == "auto")
        weights = next((offer for offer in offers if offer is not None), None)
        if weights is None:
            return {}
        return {"births": BirthMap.of(weights, scene.image_bounds or scene.bounds, self.floor)}

    def propose_for(self, scene: SceneView) -> Callable:
        return self.propose if scene.prepared(self) else _propose_anywhere

    @staticmethod
    def propose(move: Move, births: BirthMap) -> float:
        born = move.onward()
        a = move.add() if born else move.pick()
        if born:
            place(a, draw_position(move, births))
        marks = _marks(move, a, born)
        ratio = math.log((move.n + born) * position_density(move, births, position(a))) + marks
        return -ratio if born else ratio


def _propose_anywhere(move: Move) -> float:
    born = move.onward()
    a, count = move.add() if born else move.pick(), move.n + born
    if born:
        place(a, move.anywhere())
    log_count = _LOGS[count - 1] if 0 < count <= len(_LOGS) else math.log(count)
    ratio = log_count - move.window.log_area + _marks(move, a, born)
    return -ratio if born else ratio


def _marks(move: Move, a: Any, born: bool) -> float:
    """Draw a new object's, or take out an old one. Returns their log density."""
    if born:
        return move.draw_marks(a)
    move.remove(a)
    return move.log_density_of_marks(a)
