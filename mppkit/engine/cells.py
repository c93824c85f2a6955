"""A scene's window as a grid of cells."""

from collections.abc import Iterable

import numpy as np

from mppkit.engine.window import inside
from mppkit.parts import SceneView
from mppkit.parts.view import cell_centres, sides_of


def window_cells(scene: SceneView, longest: int) -> np.ndarray:
    """Which cells are inside the window, indexed [z, y, x], with `longest` cells along its longest side."""
    sides = np.array(sides_of(scene.bounds))
    counts = np.ceil(longest * sides / sides.max()).astype(int)
    positions = grid_positions(cell_centres(scene.bounds, counts))
    return inside(scene, positions).reshape(counts[::-1])


def grid_positions(centres: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """A grid's cells as a table, x fastest, from their centres along x, y and z."""
    z_first = list(centres)[::-1]
    grids = np.meshgrid(*z_first, indexing="ij")[::-1]
    return {axis: grid.ravel() for axis, grid in zip("xyz", grids, strict=False)}
