"""Which positions an object may take."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.compiler.cache import Entry, compiled
from mppkit.compiler.primitives import call, per_axis, summed
from mppkit.engine.grid import Position, cell_along
from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import area_of, sides_of
from mppkit.space.maps import MapGrid, map_cell
from mppkit.space.polygon_index import CROSSED, INSIDE, PolygonIndex

UNSIGNED_INDICES = True


def inside(scene: SceneView, objects: Any) -> np.ndarray:
    """Which rows of a table of positions lie in the scene's window, and on its image's valid pixels."""
    positions = np.column_stack([objects[axis] for axis in scene.model.object.axes]).astype(float)
    window, ask = new_window(scene), Bundle(positions=positions, inside=np.zeros(len(positions), bool))
    scene.derived(_asking)(window, ask)
    return ask.inside


def _asking(scene: SceneView) -> Entry:
    ask = Bundle(positions=np.zeros((0, 0)), inside=np.zeros(0, bool))
    return compiled(_answer, _box(scene), ask, "the window")


def _answer(window: Any, ask: Any) -> float:
    for k in range(len(ask.inside)):
        ask.inside[k] = contains(window, per_axis(_second, window.low, ask.positions[k]))
    return 0.0


def _second(first: float, second: float) -> float:
    return second


def _box(scene: SceneView) -> Bundle:
    return Bundle(**_measures(scene.region), shape_entry=0, shape_part=0, asked=np.zeros(3))


def new_window(scene: SceneView) -> Bundle:
    window = _box(scene)
    if shape := scene.derived(_shape):
        window.shape_entry, window.shape_part = (own.address for own in shape)
    return window


def _shape(scene: SceneView) -> tuple[Entry, Bundle] | None:
    """What cuts the box down. It is an entry of its own, so that a plain box compiles none of it."""
    # To a signal, a pixel without a value is only missing: an object may well lie on it.
    window, valid = scene.window, scene.image.valid if scene.image and not scene.data else None
    if window.mask is None and window.polygon is None and valid is None:
        return None
    shape = Shared(
        failed=False,
        mask=_map(scene),
        valid=_mask(valid, scene.image_bounds or scene.bounds),
        polygon=Shared(
            **(window.polygon.index if window.polygon else PolygonIndex.of(np.zeros(0)))._asdict()
        ),
    )
    return compiled(_in_shape, _box(scene), shape, "the window"), shape


def _map(scene: SceneView) -> Bundle:
    if (mask := scene.window.mask) is not None:
        return Shared(cells=mask, **MapGrid.of(mask, scene.bounds, scene.image)._asdict())
    everywhere = dict.fromkeys(MapGrid._fields, (0.0,) * scene.dimensions)
    return Shared(cells=np.ones((1,) * scene.dimensions, bool), **everywhere)


def _mask(cells: np.ndarray | None, bounds: Bounds) -> Bundle:
    cells = np.ones((1,) * (len(bounds) // 2), bool) if cells is None else cells
    per_unit = np.divide(cells.shape[::-1], sides_of(bounds))
    return Shared(cells=cells, low=tuple(map(float, bounds[::2])), per_unit=tuple(per_unit))


def _measures(bounds: Bounds) -> dict[str, Any]:
    bounds, area = tuple(map(float, bounds)), float(area_of(bounds))
    named = dict(zip(("xmin", "xmax", "ymin", "ymax", "zmin", "zmax"), bounds, strict=False))
    return {"low": bounds[::2], "high": bounds[1::2], "area": area, "log_area": math.log(area), **named}


def restrict(window: Bundle, bounds: Bounds) -> None:
    for name, value in _measures(bounds).items():
        setattr(window, name, value)


def contains(window: Any, at: Position) -> bool:
    if summed(per_axis(_between, at, window.low, window.high)) < len(at):
        return False
    if not window.shape_entry:
        return True
    window.asked[0], window.asked[1], window.asked[2] = (at + (0.0, 0.0))[:3]
    return call(window.shape_entry, window, window.shape_part) > 0.0


def _in_shape(window: Any, shape: Any) -> float:
    at, x, y = per_axis(_second, window.low, window.asked), window.asked[0], window.asked[1]
    return _in_map(shape.mask, at) and _in_mask(shape.valid, at) and _in_polygon(shape.polygon, x, y)


def _between(x: float, low: float, high: float) -> bool:
    return (low <= x) & (x <= high)


def _in_mask(mask: Any, at: Position) -> bool:
    return mask.cells[per_axis(cell_along, at, mask.low, mask.per_unit, mask.cells.shape[::-1])[::-1]]


def _in_map(mask: Any, at: Position) -> bool:
    cell = map_cell(mask, mask.cells, at)
    return min(cell) >= 0 and mask.cells[cell]


def _in_polygon(index: Any, x: float, y: float) -> bool:
    """In a cell that an edge crosses, by the even-odd rule over the edges of its row."""
    rows, columns = index.cells.shape
    row = cell_along(y, index.y, index.per_y, rows)
    known = index.cells[row, cell_along(x, index.x, index.per_x, columns)]
    if known != CROSSED:
        return known == INSIDE
    inside, edges = False, index.edges
    for k in range(index.starts[row], index.starts[row + 1]):
        x1, y1, x0, y0 = edges[k, 0], edges[k, 1], edges[k, 2], edges[k, 3]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside
