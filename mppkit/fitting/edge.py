"""Edge corrections: how a fit allows for neighbours that lie unseen beyond the window."""

import math
from typing import Literal

import numpy as np

from mppkit.engine.cells import window_cells
from mppkit.fitting.region import Region
from mppkit.parts.view import ranges_of, sides_of
from mppkit.scene import Scene

Correction = Literal["border", "covariate"]
SHELLS = 2
LEVELS = 64  # to which covariates are rounded, so that many dummy points have equal rows
CELLS_PER_REACH = 12
MOST_CELLS = 2**16, 1024, 96  # along the longest side, by the number of axes


class Edge:
    """The edge correction in one window.

    Objects within `border` of the edge count only as neighbours. Objects within `reach` of it get two
    covariates: the shares of the inner and the outer shell of the ball of that radius that lie outside the
    window. The covariates' weights absorb the mean effect of the unseen neighbours.

    Attributes:
        region: where the objects lie that the fit explains.
        names: the names of the covariates. Empty if there are none.
    """

    def __init__(self, scene: Scene, border: float, reach: float = 0.0) -> None:
        self.region = Region(scene, border)
        self.reach = reach
        self.names: list[str] = []
        self._box = ranges_of(scene.bounds)
        if reach:
            self.names = [f"the edge's shell {shell + 1}" for shell in range(SHELLS)]
            self._shares = _shares_outside(scene, reach)

    def with_covariates(self, rows: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """Append each object's covariates to its row of statistics."""
        if not self.names:
            return rows
        counts = self._shares.shape[:-1][::-1]
        cells = []
        for (axis, (low, high)), count in zip(self._box.items(), counts, strict=True):
            cell = ((objects[axis] - low) * (count / (high - low))).astype(int)
            cells.append(np.clip(cell, 0, count - 1))
        return np.hstack([rows, self._shares[*cells[::-1]] / LEVELS])


def _shares_outside(scene: Scene, reach: float) -> np.ndarray:
    """The covariates times `LEVELS`, on a grid over the window that is indexed [z, y, x, shell]."""
    from scipy.signal import fftconvolve

    sides = np.array(sides_of(scene.bounds))
    longest = min(math.ceil(CELLS_PER_REACH * sides.max() / reach), MOST_CELLS[len(sides) - 1])
    in_window = window_cells(scene, longest)

    radii = np.maximum(reach * np.array(in_window.shape) / sides[::-1], SHELLS + 1)  # in cells
    offsets = [np.arange(-int(radius), int(radius) + 1) / radius for radius in radii]
    distances = np.sqrt(sum(np.ix_(*(offset**2 for offset in offsets))))
    shell_of_offset = (SHELLS * distances).astype(int)

    shares_inside = []
    for shell in range(SHELLS):
        kernel = shell_of_offset == shell
        shares_inside.append(fftconvolve(in_window.astype(float), kernel / kernel.sum(), "same"))
    return np.round(LEVELS * (1 - np.stack(shares_inside, -1))).astype(np.uint8)
