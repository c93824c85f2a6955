"""Compiled: changing the mean near some places, on trial and then for good.

A change is tried on a copy of the mean at the runs of sites that it reaches, each padded to whole vectors, in
`move.sheet`. `part` holds each site's `observed` value, its `mean`, and its `fit`, the log density of the one
given the other.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import flat, position, prefetch, unpack
from mppkit.engine.bundles import LANES

UNSIGNED_INDICES = True
Triple = tuple[float, float, float]


def centre_of(a: Any) -> Triple:
    return flat(position(a), 0.0, 0.0)[:3]  # type: ignore[return-value]


def within(point: Triple, centre: Triple, reach: Triple) -> bool:
    near = (abs(point[0] - centre[0]) <= reach[0]) & (abs(point[1] - centre[1]) <= reach[1])
    return near & (abs(point[2] - centre[2]) <= reach[2])


def along(centre: Triple, axis: int, x: float) -> Triple:
    """The centre, with one of its coordinates replaced."""
    return x if axis == 0 else centre[0], x if axis == 1 else centre[1], x if axis == 2 else centre[2]


def differs(value: float, product: float, peak: float) -> bool:
    return abs(value - product) > 1e-10 * abs(peak)


def padded(count: int) -> int:
    """A loop of this length needs no slow remainder. Every array has room for it to run over."""
    return (count + LANES - 1) & -LANES


def brush(value: Callable, sites: Any, dimensions: int, separable: bool) -> tuple[Callable, Callable]:
    """`cover` and `paint` for whatever adds `value(given, a, at)`, on `Pixels` or `Scattered` sites."""
    span, run, point, on_pixels = sites.span, sites.run, sites.point, sites.are_pixels
    by_factors, strip_of = separable and on_pixels, sites.strip

    def cover(sheet: Any, sites: Any, centre: Triple, reach: Triple) -> None:
        """Widen each row's run to take in a box."""
        strip, height = strip_of(sites, centre[0], reach[0]), sites.shape[1]
        for plane in range(*span(sites, 2, centre[2], reach[2])):
            for line in range(*span(sites, 1, centre[1], reach[1])):
                row = plane * height + line
                (first, end), k = run(strip, row), sheet.run_of[row]
                if k < sheet.n_runs and sheet.runs[k].row == row:
                    first, end = min(first, sheet.runs[k].first), max(end, sheet.runs[k].end)
                else:
                    k = sheet.run_of[row] = sheet.n_runs
                    sheet.n_runs += 1
                sheet.runs[k].row, sheet.runs[k].first, sheet.runs[k].end = row, first, end

    def is_product(sites: Any, given: Any, a: Any, reach: Triple, peak: float, factors: np.ndarray) -> bool:
        """On a diagonal of its box. The trials at the start cannot vouch for a rare kind of object."""
        x, y, z = centre_of(a)
        (left, right), (top, bottom) = span(sites, 0, x, reach[0]), span(sites, 1, y, reach[1])
        (near, far), wrong = span(sites, 2, z, reach[2]), 0
        steps = right - left, bottom - top, far - near
        for k in range(LANES if min(steps) > 0 else 0):
            i, j, m = steps[0] * k // LANES, steps[1] * k // LANES, steps[2] * k // LANES
            product = peak * factors[0, LANES + i] * (factors[1, LANES + j] if dimensions > 1 else 1.0)
            product *= factors[2, LANES + m] if dimensions > 2 else 1.0
            wrong += differs(
                value(given, a, (float(left + i), float(top + j), float(near + m))), product, peak
            )
        return wrong == 0

    def paint(sheet: Any, part: Any, given: Any, a: Any, reach: Triple, sign: float, on_trial: bool) -> None:
        sites, centre, mean = part.sites, centre_of(a), sheet.mean if on_trial else part.mean
        peak, factors = value(given, a, centre) if by_factors else 0.0, sheet.factors
        for axis in range(dimensions if peak else 0):
            first, end = span(sites, axis, centre[axis], reach[axis])
            for k in range(padded(end - first)):
                factor = value(given, a, along(centre, axis, float(min(first + k, end - 1))))
                factors[axis, LANES + k] = factor * (1 / peak) if first + k < end else 0.0
            for k in range(LANES):
                factors[axis, LANES + end - first + k] = 0.0
        strip, height = strip_of(sites, centre[0], reach[0]), sites.shape[1]
        peak = peak if peak and is_product(sites, given, a, reach, peak, factors) else 0.0
        planes, lines = span(sites, 2, centre[2], reach[2]), span(sites, 1, centre[1], reach[1])
        for plane in range(*planes):
            for line in range(*lines):
                row = plane * height + line
                (first, end), own = run(strip, row), sheet.runs[sheet.run_of[row]]
                start, skipped = (own.start, first - own.first) if on_trial else (first, 0)
                if peak:
                    factor = sign * peak * (factors[1, LANES + line - lines[0]] if dimensions > 1 else 1.0)
                    factor *= factors[2, LANES + plane - planes[0]] if dimensions > 2 else 1.0
                    # Whole vectors as they were stored: the processor is slow to load parts of two.
                    for k in range(skipped & -LANES, padded(skipped + end - first)):
                        mean[start + k] += factor * factors[0, LANES + k - skipped]
                    continue
                for k in range(end - first):
                    at = point(strip, first + k, row, line, plane)
                    if on_pixels or within(at, centre, reach):
                        mean[start + skipped + k] += sign * value(given, a, at)

    return cover, paint


def copy_out(sheet: Any, part: Any) -> None:
    """Put the mean of the covered sites on the sheet."""
    start = 0
    for j in range(sheet.n_runs):
        own = sheet.runs[j]
        own.start, length = start, padded(own.end - own.first)
        _copy(part.mean, own.first, sheet.mean, start, length)
        start += length
        for site in own.first, (own.first + own.end) >> 1, own.first + length:
            prefetch(part.observed, site)
            prefetch(part.fit, site)


def copy_back(sheet: Any, part: Any) -> None:
    for j in range(sheet.n_runs):
        own = sheet.runs[j]
        _copy(sheet.mean, own.start, part.mean, own.first, own.end - own.first)
        _copy(sheet.fit, own.start, part.fit, own.first, own.end - own.first)


def _copy(source: np.ndarray, first: int, target: np.ndarray, start: int, length: int) -> None:
    for k in range(length):
        target[start + k] = source[first + k]


def weigher(log_density: Callable, log_survival: Callable, have_errors: bool) -> tuple[Callable, Callable]:
    def weigh(part: Any, first: int, length: int, into: Any, start: int) -> None:
        """From a run's `mean` to its `fit`. A missing value is NaN, and a saturated one infinite."""
        observed, mean, fit, arguments = part.observed, into.mean, into.fit, unpack(part.noise_arguments)
        for k in range(padded(length)):
            value, expected = observed[first + k], mean[start + k]
            if have_errors:
                expected = value + (expected - value) * part.sharpness[first + k]
            density = log_density(value, expected, *arguments)
            fit[start + k] = density if value < math.inf else 0.0
        for k in range(length if part.saturation < math.inf else 0):
            if observed[first + k] == math.inf:
                expected = mean[start + k]
                fit[start + k] = log_survival(part.saturation, expected, *unpack(part.survival_arguments))

    def loss(sheet: Any, part: Any) -> float:
        """What the log likelihood would lose if the sheet were copied back."""
        losses, width = sheet.losses, 0
        for j in range(sheet.n_runs):
            first, start, length = (
                sheet.runs[j].first,
                sheet.runs[j].start,
                sheet.runs[j].end - sheet.runs[j].first,
            )
            weigh(part, first, length, sheet, start)
            for k in range(padded(length)):
                change, so_far = part.fit[first + k] - sheet.fit[start + k], losses[k]
                losses[k] = (so_far if k < width else 0.0) + (change if k < length else 0.0)
            width = max(width, padded(length))
        return total(losses, width)

    return weigh, loss


def total(values: np.ndarray, count: int) -> float:
    """In four sums, which need not wait for one another."""
    a = b = c = d = 0.0
    for k in range(0, count - 3, 4):
        a, b, c, d = a + values[k], b + values[k + 1], c + values[k + 2], d + values[k + 3]
    for k in range(count & -4, count):
        a += values[k]
    return a + b + c + d
