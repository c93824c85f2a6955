"""Compiled: how far an object stands out from drifting noise, as a Gaussian of its size would."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.observations.drift.kalman import chi_square
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, along, centre_of
from mppkit.observations.significance import shortfall

UNSIGNED_INDICES = True
NARROWEST, REACH = 0.25, 4.0  # in rows; in spreads


def count_of_spreads(count: int) -> int:
    """Each is twice the last."""
    return max(math.ceil(math.log2(count / NARROWEST)), 2)


def set_informations(kalman: Any, values: np.ndarray, informations: np.ndarray) -> None:
    """For each spread and row, the log chi-square of a Gaussian of height 1. Those close by share one."""
    count, spread = len(values), NARROWEST
    for k in range(len(informations)):
        stride = int(spread) + 1
        for start in range(0, count, stride):
            stop = min(start + stride, count)
            middle, reach = (start + stop) // 2, int(REACH * spread) + 1
            first, end = max(middle - reach, 0), min(middle + reach + 1, count)
            for t in range(first, end):
                values[t] = math.exp(-0.5 * ((t - middle) / spread) ** 2)
            information = math.log(max(chi_square(kalman, values, first, end), 1e-100))
            for t in range(start, stop):
                informations[k, t] = information
        spread *= 2.0


def faintness(shape: Footprint, layout: Layout) -> Callable:
    value, strip_of, run = shape.value, layout.strip, layout.run

    def cost(trial: Any, part: Any, a: Any) -> float:
        """Its spread is counted in known rows, so one with none of them near is very faint."""
        centre, spread = centre_of(a), part.lengths[0]
        height = abs(value(part, a, centre))
        for _ in range(3):
            share = abs(value(part, a, along(centre, 0, centre[0] + spread))) / height
            spread /= math.sqrt(-2.0 * math.log(min(max(share, 1e-4), 0.99)))
        first, end = run(strip_of(part.points, centre[0], 2.0 * spread), 0)
        rows = part.known_before[end] - part.known_before[first]
        if rows <= 0:
            return shortfall(0.0)
        t, informations = part.known_before[first] + rows // 2, part.informations
        place = max(math.log2(rows / (4.0 * NARROWEST)), 0.0)
        k = min(int(place), len(informations) - 2)
        information = informations[k, t] + (place - k) * (informations[k + 1, t] - informations[k, t])
        return shortfall(math.exp(information) * (height * part.per_unit / part.least_snr) ** 2)

    return cost
