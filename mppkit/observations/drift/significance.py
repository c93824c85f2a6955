"""Compiled: how far an object stands out from drifting noise, as a Gaussian of its size would."""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.observations.drift.kalman import chi_square
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, along, centre_of
from mppkit.observations.significance import shortfall
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
NARROWEST = 0.25  # the smallest spread in the table, in rows
REACH = 4.0  # spreads


def count_of_spreads(count: int) -> int:
    """Return how many spreads the table has for a curve of so many rows. Each is twice the last."""
    return max(math.ceil(math.log2(count / NARROWEST)), 2)


def set_informations(kalman: Bundle, values: np.ndarray, informations: np.ndarray) -> None:
    """Tabulate the log chi-square of a Gaussian of height 1, for each spread and row.

    Rows that lie within a spread of each other share one value.
    """
    count = len(values)
    spread = NARROWEST
    for k in range(len(informations)):
        stride = int(spread) + 1
        for start in range(0, count, stride):
            stop = min(start + stride, count)
            middle = (start + stop) // 2
            reach = int(REACH * spread) + 1
            first, end = max(middle - reach, 0), min(middle + reach + 1, count)
            for t in range(first, end):
                values[t] = math.exp(-0.5 * ((t - middle) / spread) ** 2)
            information = math.log(max(chi_square(kalman, values, first, end), 1e-100))
            for t in range(start, stop):
                informations[k, t] = information
        spread *= 2.0


def faintness(footprint: Footprint, layout: Layout) -> Callable:
    """Return the function that gives an object's cost for standing out too little."""
    value = footprint.value
    strip_of = layout.strip
    run = layout.run

    def cost(trial: Bundle, part: Bundle, a: ObjectRecord) -> float:
        """The object's spread is counted in known rows, so one with none of them near is very faint."""
        centre = centre_of(a)
        spread = part.lengths[0]
        height = abs(value(part, a, centre))
        for _ in range(3):  # find the sigma of the Gaussian that falls as the object does
            share = abs(value(part, a, along(centre, 0, centre[0] + spread))) / height
            spread /= math.sqrt(-2.0 * math.log(min(max(share, 1e-4), 0.99)))
        first, end = run(strip_of(part.points, centre[0], 2.0 * spread), 0)
        rows = part.known_before[end] - part.known_before[first]
        if rows <= 0:
            return shortfall(0.0)
        t = part.known_before[first] + rows // 2
        informations = part.informations
        place = max(math.log2(rows / (4.0 * NARROWEST)), 0.0)
        k = min(int(place), len(informations) - 2)
        information = informations[k, t] + (place - k) * (informations[k + 1, t] - informations[k, t])
        return shortfall(math.exp(information) * (height * part.per_unit / part.least_snr) ** 2)

    return cost
