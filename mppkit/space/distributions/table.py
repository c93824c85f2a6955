"""A density as a table that compiled code can read: its logarithm is linear between knots.

Draws and tails are exactly those of the table's own density.
"""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle, bundled
from mppkit.errors import InputError
from mppkit.space.distributions.base import RandomSource, Tails

TOLERANCE = 1e-6
"""The error allowed in the log density between knots, and in the total probability."""
NEGLIGIBLE = 1e-14  # the probability of a cell in which the tolerance is not kept
MOST_KNOTS = 2_000_000
MOST_ROUNDS = 100


def tabulated(log_density: Callable, first_knots: np.ndarray) -> Bundle:
    """Make the table of a log density. Raises `InputError` if it would miss some of the probability.

    It has the `knots`, the `logs` of the density there, and the probabilities `below` and `above` each.
    """
    knots, logs = _refined(log_density, first_knots)
    masses = np.array(list(map(_mass, np.diff(knots).tolist(), logs[:-1].tolist(), logs[1:].tolist())))
    total = masses.sum()
    if not abs(total - 1) < TOLERANCE:
        raise InputError(f"a table of its density holds a probability of {total:.7g}, not 1")
    below = np.cumsum([0, *masses])
    above = np.cumsum([0, *masses[::-1]])[::-1]
    return bundled(
        {"knots": knots, "logs": logs - math.log(total), "below": below / total, "above": above / total}
    )


def _refined(log_density: Callable, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut each cell in three for as long as the log density at the cuts is off the cell's straight line."""
    knots = np.unique(knots[np.isfinite(knots)])
    logs = log_density(knots)
    knots = knots[np.isfinite(logs)]
    logs = logs[np.isfinite(logs)]
    cells = _neighbours(knots)  # the two ends of each cell that is still to be tested
    ends = _neighbours(logs)  # the log density at those ends
    for _ in range(MOST_ROUNDS):
        if not len(cells) or len(knots) > MOST_KNOTS:
            break
        widths = np.diff(cells)
        cuts = cells[:, :1] + widths * [1 / 3, 2 / 3]
        found = log_density(cuts)
        on_line = ends[:, :1] + np.diff(ends) * (cuts - cells[:, :1]) / widths
        errors = np.abs(on_line - found).max(1)
        places = np.c_[cells[:, 0], cuts, cells[:, 1]]
        heights = np.c_[ends[:, 0], found, ends[:, 1]]
        masses = widths[:, 0] * np.exp(heights.max(1))
        is_off = (errors > TOLERANCE / 2) & (errors * masses > TOLERANCE * NEGLIGIBLE)
        is_off &= np.isfinite(errors) & (np.diff(places) > 0).all(1)
        knots = np.append(knots, cuts[is_off])
        logs = np.append(logs, found[is_off])
        cells = _neighbours(places[is_off])
        ends = _neighbours(heights[is_off])
    if len(cells):
        raise InputError("its density is too rough for a table")
    order = np.argsort(knots)
    return knots[order], logs[order]


def _neighbours(values: np.ndarray) -> np.ndarray:
    """Return each pair of values that follow one another along the last axis."""
    return np.stack([values[..., :-1], values[..., 1:]], -1).reshape(-1, 2)


def _mass(width: float, first: float, last: float) -> float:
    """Return the probability of a stretch that has these log densities at its ends."""
    fall = abs(last - first)
    mean = -math.expm1(-fall) / fall if fall > 0.0 else 1.0
    return width * math.exp(min(max(first, last), 709.0)) * mean


def _cell(edges: np.ndarray, value: float) -> int:
    return min(max(int(np.searchsorted(edges, value, side="right")) - 1, 0), len(edges) - 2)


def _log_within(table: Bundle, k: int, value: float) -> float:
    share = (value - table.knots[k]) / (table.knots[k + 1] - table.knots[k])
    return table.logs[k] + share * (table.logs[k + 1] - table.logs[k])


def log_density(table: Bundle, value: float) -> float:
    if not table.knots[0] <= value <= table.knots[-1]:
        return -math.inf
    return _log_within(table, _cell(table.knots, value), value)


def tails(table: Bundle, value: float) -> Tails:
    value = min(max(value, table.knots[0]), table.knots[-1])
    k = _cell(table.knots, value)
    here = _log_within(table, k, value)
    below = table.below[k] + _mass(value - table.knots[k], table.logs[k], here)
    return below, table.above[k + 1] + _mass(table.knots[k + 1] - value, here, table.logs[k + 1])


def draw(table: Bundle, random: RandomSource) -> float:
    k = _cell(table.below, random.uniform(0.0, 1.0))
    dense, sparse = (k, k + 1) if table.logs[k] > table.logs[k + 1] else (k + 1, k)
    fall = table.logs[dense] - table.logs[sparse]
    share = random.uniform(0.0, 1.0)
    if fall > 0.0:
        share = -math.log1p(share * math.expm1(-fall)) / fall
    return table.knots[dense] + share * (table.knots[sparse] - table.knots[dense])
