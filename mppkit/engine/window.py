"""Which positions an object may take."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.compiler.cache import Entry, compiled
from mppkit.engine.grid import cell_index
from mppkit.errors import InputError
from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import area_of

UNSIGNED_INDICES = True


def inside(scene: SceneView, objects: Any) -> np.ndarray:
    """Which rows of a table with `x` and `y` lie in the scene's window, and on its image's valid pixels."""
    window, entry = scene.derived(_asking)
    ask = _question(objects["x"], objects["y"])
    if ask.x.shape != ask.y.shape:
        raise InputError("the columns 'x' and 'y' should be equally long")
    entry(window, ask)
    return ask.inside


def _question(x: Any, y: Any) -> Bundle:
    return Bundle(x=np.asarray(x, float), y=np.asarray(y, float), inside=np.zeros(len(x), bool))


def _asking(scene: SceneView) -> tuple[Bundle, Entry]:
    window = new_window(scene)
    return window, compiled(_answer, window, _question([], []), "the window")


def _answer(window: Any, ask: Any) -> float:
    for k in range(len(ask.inside)):
        ask.inside[k] = contains(window, ask.x[k], ask.y[k])
    return 0.0


def new_window(scene: SceneView) -> Bundle:
    window, valid = scene.model.window, None if scene.image is None else scene.image.valid
    bundle = Shared(
        **dict.fromkeys(("xmin", "xmax", "ymin", "ymax", "area", "log_area"), 0.0),
        plain=window.mask is None and window.polygon is None and valid is None,
        mask=_mask(window.mask, scene.bounds),
        valid=_mask(valid, scene.image_bounds or scene.bounds),
        polygon=np.zeros((0, 2)) if window.polygon is None else window.polygon.astype(float),
    )
    restrict(bundle, scene.region)
    return bundle


def _mask(cells: np.ndarray | None, bounds: Bounds) -> Bundle:
    cells = np.ones((1, 1), bool) if cells is None else cells
    xmin, xmax, ymin, ymax = bounds
    per_x, per_y = cells.shape[1] / (xmax - xmin), cells.shape[0] / (ymax - ymin)
    return Shared(cells=cells, x=xmin, y=ymin, per_x=per_x, per_y=per_y)


def restrict(window: Bundle, bounds: Bounds) -> None:
    window.xmin, window.xmax, window.ymin, window.ymax = bounds
    window.area = area_of(bounds)
    window.log_area = math.log(window.area)


def contains(window: Any, x: float, y: float) -> bool:
    if not (window.xmin <= x <= window.xmax and window.ymin <= y <= window.ymax):
        return False
    if window.plain:
        return True
    return _in_mask(window.mask, x, y) and _in_mask(window.valid, x, y) and _in_polygon(window.polygon, x, y)


def _in_mask(mask: Any, x: float, y: float) -> bool:
    rows, columns = mask.cells.shape
    row = cell_index((y - mask.y) * mask.per_y, rows)
    return mask.cells[row, cell_index((x - mask.x) * mask.per_x, columns)]


def _in_polygon(vertices: Any, x: float, y: float) -> bool:
    """The even-odd rule. No vertices means no polygon."""
    inside = len(vertices) == 0
    for k in range(len(vertices)):
        j = (k or len(vertices)) - 1
        x0, y0, x1, y1 = vertices[j, 0], vertices[j, 1], vertices[k, 0], vertices[k, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside
