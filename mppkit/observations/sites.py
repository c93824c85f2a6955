"""Sites laid out in rows along x, so that those near an object are a few runs of neighbours in memory."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, Shared
from mppkit.engine.grid import cell_index
from mppkit.observations.brush import Triple
from mppkit.observations.data import Data

UNSIGNED_INDICES = True


def lay_out(data: Data, reach: float) -> tuple[Bundle, Any]:
    """The sites, and the order in which they are held. All have three axes, of which some may be flat."""
    if data.positions is None:
        shape = (*data.values.shape[::-1], 1, 1)[:3]
        return Shared(shape=shape), slice(None)
    at = np.pad(data.positions, [(0, 0), (0, 3 - data.positions.shape[1])])
    low, high = (np.array([*ends, 0.0, 0.0][:3]) for ends in (data.bounds[::2], data.bounds[1::2]))
    shape = np.clip(2 * (high - low) / reach, 1, max(math.sqrt(len(at)), 1)).astype(int)
    per_unit = shape / np.where(high > low, high - low, 1)
    _, row, plane = np.minimum(((at - low) * per_unit).astype(int), shape - 1).T
    rows = plane * shape[1] + row
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(shape[1] * shape[2] + 1))
    grid = {"shape": tuple(shape), "low": tuple(low), "per_unit": tuple(per_unit)}
    return Shared(**grid, starts=starts, **dict(zip("xyz", at[order].T, strict=True))), order


class Pixels:
    """Compiled: finding sites at whole coordinates."""

    are_pixels, have_errors = True, False

    @staticmethod
    def span(sites: Any, axis: int, at: float, reach: float) -> tuple[int, int]:
        """The first row or plane within reach, and the one after the last."""
        size = float(sites.shape[axis])
        return math.ceil(min(max(at - reach, 0.0), size)), math.floor(min(max(at + reach + 1.0, 0.0), size))

    @staticmethod
    def strip(sites: Any, x: float, reach: float) -> Any:
        """What `run` and `point` need for the sites within reach of x, fetched once before a loop."""
        return sites.shape[0], _pixel_span(sites, 0, x, reach)

    @staticmethod
    def run(strip: Any, row: int) -> tuple[int, int]:
        """The first of those sites in a row, and the one after the last."""
        width, (first, end) = strip
        return row * width + first, row * width + end

    @staticmethod
    def point(strip: Any, site: int, row: int, y: int, z: int) -> Triple:
        return float(site - row * strip[0]), float(y), float(z)


_pixel_span = Pixels.span


class Scattered:
    """Compiled: the same for sites anywhere. A row is a strip, which holds some that are out of reach."""

    are_pixels = have_errors = False

    @staticmethod
    def span(sites: Any, axis: int, at: float, reach: float) -> tuple[int, int]:
        middle, half, size = (
            (at - sites.low[axis]) * sites.per_unit[axis],
            reach * sites.per_unit[axis],
            sites.shape[axis],
        )
        return cell_index(middle - half, size), cell_index(middle + half, size) + 1

    @staticmethod
    def strip(sites: Any, x: float, reach: float) -> Any:
        return sites.x, sites.y, sites.z, sites.starts, x - reach, x + reach

    @staticmethod
    def run(strip: Any, row: int) -> tuple[int, int]:
        x, _, _, starts, low, high = strip
        first = _first_from(x, starts[row], starts[row + 1], low)
        return first, _first_from(x, first, starts[row + 1], high)

    @staticmethod
    def point(strip: Any, site: int, row: int, y: int, z: int) -> Triple:
        return strip[0][site], strip[1][site], strip[2][site]


class Uneven(Scattered):
    """Scattered sites whose errors differ."""

    have_errors = True


def kind_of(data: Data) -> Any:
    return Pixels if data.positions is None else Scattered if data.errors is None else Uneven


def _first_from(values: np.ndarray, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low
