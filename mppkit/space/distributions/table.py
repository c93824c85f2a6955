"""A density as a table that compiled code can read: its logarithm is linear between knots.

Draws and tails are exactly those of the table's own density.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, bundled
from mppkit.errors import InputError
from mppkit.space.distributions.base import Tails

TOLERANCE = 1e-6
"""Of the log density between knots, and again of the total probability."""
NEGLIGIBLE = 1e-14  # the probability of a cell in which the tolerance is not kept
MOST_KNOTS, MOST_ROUNDS = 2_000_000, 100


def tabulated(log_density: Callable, first_knots: np.ndarray) -> Bundle:
    """Raises `InputError` if the table misses some of the probability."""
    knots, logs = _refined(log_density, first_knots)
    masses = np.array(list(map(_mass, np.diff(knots).tolist(), logs[:-1].tolist(), logs[1:].tolist())))
    total = masses.sum()
    if not abs(total - 1) < TOLERANCE:
        raise InputError(f"a table of its density holds a probability of {total:.7g}, not 1")
    below, above = np.cumsum([0, *masses]), np.cumsum([0, *masses[::-1]])[::-1]
    return bundled(
        {"knots": knots, "logs": logs - math.log(total), "below": below / total, "above": above / total}
    )


def _refined(log_density: Callable, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cuts each cell in three for as long as the density at the cuts is off the line."""
    knots = np.unique(knots[np.isfinite(knots)])
    logs = log_density(knots)
    knots, logs = knots[np.isfinite(logs)], logs[np.isfinite(logs)]
    cells, ends = _neighbours(knots), _neighbours(logs)
    for _ in range(MOST_ROUNDS):
        if not len(cells) or len(knots) > MOST_KNOTS:
            break
        widths = np.diff(cells)
        cuts = cells[:, :1] + widths * [1 / 3, 2 / 3]
        found = log_density(cuts)
        errors = np.abs(ends[:, :1] + np.diff(ends) * (cuts - cells[:, :1]) / widths - found).max(1)
        places, heights = np.c_[cells[:, 0], cuts, cells[:, 1]], np.c_[ends[:, 0], found, ends[:, 1]]
        masses = widths[:, 0] * np.exp(heights.max(1))
        is_off = (errors > TOLERANCE / 2) & (errors * masses > TOLERANCE * NEGLIGIBLE)
        is_off &= np.isfinite(errors) & (np.diff(places) > 0).all(1)
        knots, logs = np.append(knots, cuts[is_off]), np.append(logs, found[is_off])
        cells, ends = _neighbours(places[is_off]), _neighbours(heights[is_off])
    if len(cells):
        raise InputError("its density is too rough for a table")
    order = np.argsort(knots)
    return knots[order], logs[order]


def _neighbours(values: np.ndarray) -> np.ndarray:
    """Each two that follow one another along the last axis."""
    return np.stack([values[..., :-1], values[..., 1:]], -1).reshape(-1, 2)


def _mass(width: float, first: float, last: float) -> float:
    """Of a stretch with these log densities at its ends."""
    fall = abs(last - first)
    mean = -math.expm1(-fall) / fall if fall > 0.0 else 1.0
    return width * math.exp(min(max(first, last), 709.0)) * mean


def _cell(edges: np.ndarray, value: float) -> int:
    return min(max(int(np.searchsorted(edges, value, side="right")) - 1, 0), len(edges) - 2)


def _log_within(table: Any, k: int, value: float) -> float:
    share = (value - table.knots[k]) / (table.knots[k + 1] - table.knots[k])
    return table.logs[k] + share * (table.logs[k + 1] - table.logs[k])


def log_density(table: Any, value: float) -> float:
    if not table.knots[0] <= value <= table.knots[-1]:
        return -math.inf
    return _log_within(table, _cell(table.knots, value), value)


def tails(table: Any, value: float) -> Tails:
    value = min(max(value, table.knots[0]), table.knots[-1])
    k = _cell(table.knots, value)
    here = _log_within(table, k, value)
    below = table.below[k] + _mass(value - table.knots[k], table.logs[k], here)
    return below, table.above[k + 1] + _mass(table.knots[k + 1] - value, here, table.logs[k + 1])


def draw(table: Any, random: Any) -> float:
    k = _cell(table.below, random.uniform(0.0, 1.0))
    dense, sparse = (k, k + 1) if table.logs[k] > table.logs[k + 1] else (k + 1, k)
    fall, share = table.logs[dense] - table.logs[sparse], random.uniform(0.0, 1.0)
    if fall > 0.0:
        share = -math.log1p(share * math.expm1(-fall)) / fall
    return table.knots[dense] + share * (table.knots[sparse] - table.knots[dense])
