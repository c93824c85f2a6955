"""A scene's window as a grid of cells."""

from collections.abc import Iterable

import numpy as np

from mppkit.engine.window import inside
from mppkit.parts import SceneView
from mppkit.parts.view import cell_centres, sides_of


def window_cells(scene: SceneView, longest: int) -> np.ndarray:
    """Which cells are inside it, indexed [z, y, x], with so many along its box's longest side."""
    sides = np.array(sides_of(scene.bounds))
    counts = np.ceil(longest * sides / sides.max()).astype(int)
    return inside(scene, grid_positions(cell_centres(scene.bounds, counts))).reshape(counts[::-1])


def grid_positions(centres: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """A grid's cells as a table, x fastest, from their centres along x, y and z."""
    grids = np.meshgrid(*[*centres][::-1], indexing="ij")[::-1]
    return dict(zip("xyz", map(np.ravel, grids), strict=False))
