"""Which positions an object may take."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.compiler.cache import Entry, compiled
from mppkit.compiler.primitives import call, per_axis, summed
from mppkit.engine.grid import Position, cell_along
from mppkit.engine.structs import WindowBox
from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import area_of, sides_of
from mppkit.space.maps import MapGrid, map_cell
from mppkit.space.polygon_index import CROSSED, INSIDE, PolygonIndex

if TYPE_CHECKING:
    import pandas as pd

UNSIGNED_INDICES = True
ObjectTable: TypeAlias = "Mapping[str, Any] | pd.DataFrame | np.ndarray"
"""Objects as columns by name: a dictionary of arrays or lists, a data frame, or NumPy records."""


def inside(scene: SceneView, objects: ObjectTable) -> np.ndarray:
    """Which objects lie in the scene's window, and on its image's valid pixels.

    Args:
        scene: the scene.
        objects: a table with a column for each axis.

    Returns:
        A boolean for each row.

    Example:
        ```python
        candidates = scene.random_objects(1000, np.random.default_rng(0))
        candidates = candidates[mpp.inside(scene, candidates)]
        ```
    """
    positions = np.column_stack([objects[axis] for axis in scene.model.object.axes]).astype(float)
    window = new_window(scene)
    question = Bundle(positions=positions, inside=np.zeros(len(positions), bool))
    scene.derived(_inside_entry)(window, question)
    return question.inside


def _inside_entry(scene: SceneView) -> Entry:
    question = Bundle(positions=np.zeros((0, 0)), inside=np.zeros(0, bool))
    return compiled(_answer, _box(scene), question, "the window")


def _answer(window: WindowBox, question: Bundle) -> float:
    for k in range(len(question.inside)):
        question.inside[k] = contains(window, _as_position(window, question.positions[k]))
    return 0.0


def _as_position(window: WindowBox, coordinates: np.ndarray) -> Position:
    """An array's first numbers as a tuple, one for each axis of the window."""
    return per_axis(_second, window.low, coordinates)


def _second(first: float, second: float) -> float:
    return second


def _box(scene: SceneView) -> WindowBox:
    return WindowBox(**_measures(scene.region), shape_entry=0, shape_part=0, asked=np.zeros(3))


def new_window(scene: SceneView) -> WindowBox:
    """The scene's window, for compiled code."""
    window = _box(scene)
    if shape := scene.derived(_shape):
        entry, part = shape
        window.shape_entry = entry.address
        window.shape_part = part.address
    return window


def _shape(scene: SceneView) -> tuple[Entry, Bundle] | None:
    """What cuts the box down. It is an entry of its own, so that a plain box compiles none of it."""
    window = scene.window
    # To a signal, a pixel without a value is only missing: an object may well lie on it.
    valid = scene.image.valid if scene.image and not scene.data else None
    if window.mask is None and window.polygon is None and valid is None:
        return None
    polygon = window.polygon.index if window.polygon else PolygonIndex.of(np.zeros(0))
    shape = Shared(
        failed=False,
        mask=_map(scene),
        valid=_mask(valid, scene.image_bounds or scene.bounds),
        polygon=Shared(**polygon._asdict()),
    )
    return compiled(_in_shape, _box(scene), shape, "the window"), shape


def _map(scene: SceneView) -> Bundle:
    """The window's mask, or one cell that covers everything."""
    mask = scene.window.mask
    if mask is not None:
        return Shared(cells=mask, **MapGrid.of(mask, scene.bounds, scene.image)._asdict())
    everywhere = dict.fromkeys(MapGrid._fields, (0.0,) * scene.dimensions)
    return Shared(cells=np.ones((1,) * scene.dimensions, bool), **everywhere)


def _mask(cells: np.ndarray | None, bounds: Bounds) -> Bundle:
    """The valid pixels, or one cell that covers everything."""
    if cells is None:
        cells = np.ones((1,) * (len(bounds) // 2), bool)
    per_unit = np.divide(cells.shape[::-1], sides_of(bounds))
    return Shared(cells=cells, low=tuple(map(float, bounds[::2])), per_unit=tuple(per_unit))


def _measures(bounds: Bounds) -> dict[str, float | Position]:
    area = float(area_of(bounds))
    bounds = tuple(map(float, bounds))
    named = dict(zip(("xmin", "xmax", "ymin", "ymax", "zmin", "zmax"), bounds, strict=False))
    return {"low": bounds[::2], "high": bounds[1::2], "area": area, "log_area": math.log(area), **named}


def restrict(window: WindowBox, bounds: Bounds) -> None:
    """Let objects change only within these bounds."""
    for name, value in _measures(bounds).items():
        setattr(window, name, value)


def contains(window: WindowBox, at: Position) -> bool:
    """Compiled: whether an object may lie at this position."""
    if summed(per_axis(_between, at, window.low, window.high)) < len(at):
        return False
    if not window.shape_entry:
        return True
    window.asked[0], window.asked[1], window.asked[2] = (at + (0.0, 0.0))[:3]
    return call(window.shape_entry, window, window.shape_part) > 0.0


def _in_shape(window: WindowBox, shape: Bundle) -> float:
    at = _as_position(window, window.asked)
    x, y = window.asked[0], window.asked[1]
    return _in_map(shape.mask, at) and _in_mask(shape.valid, at) and _in_polygon(shape.polygon, x, y)


def _between(x: float, low: float, high: float) -> bool:
    return (low <= x) & (x <= high)


def _in_mask(mask: Bundle, at: Position) -> bool:
    cell = per_axis(cell_along, at, mask.low, mask.per_unit, mask.cells.shape[::-1])
    return mask.cells[cell[::-1]]


def _in_map(mask: Bundle, at: Position) -> bool:
    cell = map_cell(mask, mask.cells, at)
    return min(cell) >= 0 and mask.cells[cell]


def _in_polygon(index: PolygonIndex, x: float, y: float) -> bool:
    """Most cells are known to be in or out. In one that an edge crosses, the even-odd rule decides."""
    rows, columns = index.cells.shape
    row = cell_along(y, index.y, index.per_y, rows)
    known = index.cells[row, cell_along(x, index.x, index.per_x, columns)]
    if known != CROSSED:
        return known == INSIDE
    edges = index.edges
    inside = False
    for k in range(index.starts[row], index.starts[row + 1]):
        x1, y1, x0, y0 = edges[k, 0], edges[k, 1], edges[k, 2], edges[k, 3]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside
