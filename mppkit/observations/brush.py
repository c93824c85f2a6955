"""Compiled: changing the mean near some places, on trial and then for good.

A change is tried on a copy of the runs of sites that it reaches, laid end to end in `move.sheet`, so that one
loop, which vectorises, weighs them all. `part` holds each site's `observed` value, its `mean`, and its `fit`,
the log density of the one given the other.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import flat, position, unpack

UNSIGNED_INDICES = True
Triple = tuple[float, float, float]


def centre_of(a: Any) -> Triple:
    return flat(position(a), 0.0, 0.0)[:3]  # type: ignore[return-value]


def within(point: Triple, centre: Triple, reach: Triple) -> bool:
    near = abs(point[0] - centre[0]) <= reach[0] and abs(point[1] - centre[1]) <= reach[1]
    return near and abs(point[2] - centre[2]) <= reach[2]


def along(centre: Triple, axis: int, x: float) -> Triple:
    """The centre, with one of its coordinates replaced."""
    return x if axis == 0 else centre[0], x if axis == 1 else centre[1], x if axis == 2 else centre[2]


def brush(value: Callable, sites: Any, separable: bool) -> tuple[Callable, Callable]:
    """`cover` and `paint` for whatever adds `value(owner, a, at)`, on `Pixels` or `Scattered` sites."""
    span, run, point, on_pixels = sites.span, sites.run, sites.point, sites.are_pixels
    by_factors = separable and on_pixels

    def cover(sheet: Any, sites: Any, centre: Triple, reach: Triple) -> None:
        """Widen each row's run to take in a box."""
        for plane in range(*span(sites, 2, centre[2], reach[2])):
            for line in range(*span(sites, 1, centre[1], reach[1])):
                row = plane * sites.shape[1] + line
                (first, end), k = run(sites, row, centre[0], reach[0]), sheet.run_of[row]
                if k < sheet.n_runs and sheet.runs[k].row == row:
                    first, end = min(first, sheet.runs[k].first), max(end, sheet.runs[k].end)
                else:
                    k = sheet.run_of[row] = sheet.n_runs
                    sheet.n_runs += 1
                sheet.runs[k].row, sheet.runs[k].first, sheet.runs[k].end = row, first, end

    def paint(sheet: Any, part: Any, owner: Any, a: Any, reach: Triple, sign: float, on_trial: bool) -> None:
        sites, centre, mean = part.sites, centre_of(a), sheet.mean if on_trial else part.mean
        left, right = span(sites, 0, centre[0], reach[0])
        peak, factors = value(owner, a, centre) if by_factors else 0.0, sheet.factors
        for k in range(right - left if peak else 0):
            factors[k] = value(owner, a, along(centre, 0, float(left + k))) * (sign / peak)
        for plane in range(*span(sites, 2, centre[2], reach[2])):
            for line in range(*span(sites, 1, centre[1], reach[1])):
                row = plane * sites.shape[1] + line
                (first, end), own = run(sites, row, centre[0], reach[0]), sheet.runs[sheet.run_of[row]]
                start = own.start + first - own.first if on_trial else first
                if peak:
                    factor = value(owner, a, (centre[0], float(line), float(plane)))
                    for k in range(end - first):
                        mean[start + k] += factor * factors[k]
                    continue
                for k in range(end - first):
                    at = point(sites, first + k, row, line, plane)
                    if on_pixels or within(at, centre, reach):
                        mean[start + k] += sign * value(owner, a, at)

    return cover, paint


def copy_out(sheet: Any, part: Any) -> int:
    """Put the covered sites on the sheet. Returns how many they are."""
    count = 0
    for j in range(sheet.n_runs):
        own = sheet.runs[j]
        own.start, first, length = count, own.first, own.end - own.first
        _copy(part.observed, first, sheet.observed, count, length)
        _copy(part.mean, first, sheet.mean, count, length)
        _copy(part.fit, first, sheet.before, count, length)
        count += length
    return count


def copy_back(sheet: Any, part: Any) -> None:
    for j in range(sheet.n_runs):
        own = sheet.runs[j]
        _copy(sheet.mean, own.start, part.mean, own.first, own.end - own.first)
        _copy(sheet.fit, own.start, part.fit, own.first, own.end - own.first)


def _copy(source: np.ndarray, first: int, target: np.ndarray, start: int, length: int) -> None:
    for k in range(length):
        target[start + k] = source[first + k]


def weigher(log_density: Callable, log_survival: Callable) -> Callable:
    def weigh(part: Any, observed: np.ndarray, mean: np.ndarray, fit: np.ndarray, count: int) -> float:
        """Fill in `fit`, and return its sum. A missing value is NaN, and a saturated one infinite."""
        arguments = unpack(part.noise_arguments)
        for k in range(count):
            density = log_density(observed[k], mean[k], *arguments)
            fit[k] = density if observed[k] < math.inf else 0.0
        for k in range(count if part.saturation < math.inf else 0):
            if observed[k] == math.inf:
                fit[k] = log_survival(part.saturation, mean[k], *unpack(part.survival_arguments))
        return total(fit, count)

    return weigh


def total(values: np.ndarray, count: int) -> float:
    """In four sums, which need not wait for one another."""
    a = b = c = d = 0.0
    for k in range(0, count - 3, 4):
        a, b, c, d = a + values[k], b + values[k + 1], c + values[k + 2], d + values[k + 3]
    for k in range(count & -4, count):
        a += values[k]
    return a + b + c + d
