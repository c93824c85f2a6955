"""Adding or removing one object: the skeleton of all such kernels, and the plainest of them."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mppkit.compiler.primitives import as_floats, place, position
from mppkit.engine.move import Move
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_map import BirthMap, draw_position, position_density
from mppkit.parts import Part, SceneView
from mppkit.parts.fields import word_or_array
from mppkit.parts.hooks import hook
from mppkit.parts.record import ObjectRecord
from mppkit.space.maps import MapGrid, is_placed

_LOGS = np.log(np.arange(1, 4097))  # a logarithm is a tenth of the time of a cheap proposal


def birth_or_death(
    move: Move, draw: Callable[..., float], log_density: Callable[..., float], *arguments: object
) -> float:
    """Propose the birth of one object, or the death of a random one, and return the log proposal ratio.

    Call it from a kernel's `propose`. You say how a new object is drawn, and with what density. It chooses
    between a birth and a death, picks the object that dies, and accounts for the chance of picking it.

    The density is a plain one, in the position and all the marks. Either function may give up by setting
    `move.void = True`.

    Args:
        move: the kernel's first argument.
        draw: `draw(move, a, *arguments)` sets the position and the marks of the new object `a`, and returns
            their log density.
        log_density: `log_density(move, a, *arguments)` returns the log density with which `draw` would give
            `a`, the object that is to die: `-math.inf` if it never would. By then `move.near` leaves `a` out.
        *arguments: further arguments for both functions.

    Example:
        ```python
        def draw(move, a, spread):
            a.x = move.normal(50.0, spread)
            a.y = move.normal(50.0, spread)
            move.draw_marks(a)
            return log_density(move, a, spread)

        def log_density(move, a, spread):
            of_x = mpp.normal_log_density(a.x, 50.0, spread)
            of_y = mpp.normal_log_density(a.y, 50.0, spread)
            return of_x + of_y + move.log_density_of_marks(a)

        @mpp.kernel
        def central_birth(move, spread=10.0):
            return mpp.birth_or_death(move, draw, log_density, spread)
        ```
    """
    if move.onward():
        log_density_of_birth = as_floats(draw(move, move.add(), *arguments))[0]
        return -(_log_count(move.n + 1) + log_density_of_birth)
    a = move.pick()
    move.remove(a)
    if move.void:
        return -math.inf
    return _log_count(move.n) + as_floats(log_density(move, a, *arguments))[0]


def _log_count(count: int) -> float:
    return _LOGS[count - 1] if 0 < count <= len(_LOGS) else math.log(count)


@hook
def birth_map(term: Part, scene: SceneView) -> np.ndarray | None:
    """Where new objects are worth proposing: a non-negative array with the image's shape, or None.

    `BirthDeath` asks each term in turn as it is prepared, and follows the first that has a map.
    """
    return None


class BirthDeath(Kernel):
    """Proposes a birth or a death, equally often. Marks come from their reference distribution.

    Attributes:
        map: where births go. `auto` follows the first term that has a `birth_map`, and `uniform` ignores the
            data. An array of weights is stretched over the window, unless it is georeferenced.
        floor: the share of births that are uniform, whatever the map.

    Example:
        >>> BirthDeath(map="uniform", weight=2).map
        'uniform'
    """

    map: Annotated[Any, *word_or_array("auto", "uniform")] = "auto"
    floor: float = Field(0.1, gt=0, le=1)

    knows_crops = True

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        if not isinstance(self.map, str):
            weights = self.map
            if is_placed(weights, scene.image):
                weights = MapGrid.of(weights, scene.bounds, scene.image).resampled(weights, scene.bounds)
            return {"births": BirthMap.of(weights, scene.bounds, self.floor)}
        if self.map == "auto":
            for term in scene.model.energy:
                weights = birth_map(term, scene)
                if weights is not None:
                    return {"births": BirthMap.of(weights, scene.image_bounds or scene.bounds, self.floor)}
        return {}

    def propose_for(self, scene: SceneView) -> Callable:
        """The function to compile: a simpler one if there is no map."""
        return self.propose if scene.prepared(self) else _propose_anywhere

    @staticmethod
    def propose(move: Move, births: BirthMap) -> float:
        return birth_or_death(move, _draw_from_map, _log_density_in_map, births)


def _draw_from_map(move: Move, a: ObjectRecord, births: BirthMap) -> float:
    place(a, draw_position(move, births))
    return math.log(position_density(move, births, position(a))) + move.draw_marks(a)


def _log_density_in_map(move: Move, a: ObjectRecord, births: BirthMap) -> float:
    return math.log(position_density(move, births, position(a))) + move.log_density_of_marks(a)


def _propose_anywhere(move: Move) -> float:
    return birth_or_death(move, _draw_anywhere, _log_density_anywhere)


def _draw_anywhere(move: Move, a: ObjectRecord) -> float:
    place(a, move.anywhere())
    return move.draw_marks(a) - move.window.log_area


def _log_density_anywhere(move: Move, a: ObjectRecord) -> float:
    return move.log_density_of_marks(a) - move.window.log_area
