"""Compiled: which positions an object may take."""

from typing import Any

from mppkit.engine.grid import cell_index

UNSIGNED_INDICES = True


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
