"""Edge corrections: what a fit does about the neighbours that lie unseen beyond the window."""

import math
from typing import Literal

import numpy as np

from mppkit.engine.cells import window_cells
from mppkit.fitting.region import Region
from mppkit.parts.view import ranges_of, sides_of
from mppkit.scene import Scene

Correction = Literal["border", "covariate"]
SHELLS, LEVELS = 2, 64  # with few levels, many trial objects have equal rows
CELLS_A_REACH, MOST_CELLS = 12, (2**16, 1024, 96)


class Edge:
    """Objects within `border` of the edge count only as neighbours. Or those within `reach` get covariates.

    The covariates are the shares of the inner and the outer shell of the ball of that radius that lie outside
    the window. Their weights take up what the unseen neighbours do on average, so the others need not.
    """

    def __init__(self, scene: Scene, border: float, reach: float = 0.0) -> None:
        self.region, self._ranges, self.reach = Region(scene, border), ranges_of(scene.bounds), reach
        self.names = [f"the edge's shell {k + 1}" for k in range(SHELLS if reach else 0)]
        if self.names:
            self._shares = _shares_outside(scene, reach)

    def extended(self, rows: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """Rows of statistics, followed by the objects' covariates."""
        if not self.names:
            return rows
        cells = [
            np.clip(((objects[axis] - low) * (count / (high - low))).astype(int), 0, count - 1)
            for (axis, (low, high)), count in zip(
                self._ranges.items(), self._shares.shape[-2::-1], strict=True
            )
        ]
        return np.hstack([rows, self._shares[*cells[::-1]] / LEVELS])


def _shares_outside(scene: Scene, reach: float) -> np.ndarray:
    """On a grid over the window, indexed [z, y, x, shell]."""
    from scipy.signal import fftconvolve

    sides = np.array(sides_of(scene.bounds))
    longest = min(math.ceil(CELLS_A_REACH * sides.max() / reach), MOST_CELLS[len(sides) - 1])
    cells = window_cells(scene, longest)
    radii = np.maximum(reach * np.array(cells.shape) / sides[::-1], SHELLS + 1)  # in cells
    squares = np.ix_(*((np.arange(-int(radius), int(radius) + 1) / radius) ** 2 for radius in radii))
    shells = (SHELLS * np.sqrt(sum(squares))).astype(int)
    inside = [fftconvolve(cells * 1.0, (shells == k) / (shells == k).sum(), "same") for k in range(SHELLS)]
    return np.round(LEVELS * (1 - np.stack(inside, -1))).astype(np.uint8)
