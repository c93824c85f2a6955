"""Compiled: adding one object, or one bump of a background, to a signal's mean."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.observations.layouts import Layout, Triple, along, centre_of, within
from mppkit.observations.trial import LANES, padded

UNSIGNED_INDICES = True


def differs(value: float, product: float, peak: float) -> bool:
    return abs(value - product) > 1e-10 * abs(peak)


def _no_factors(points: Any, given: Any, a: Any, reach: Triple, factors: np.ndarray) -> float:
    return 0.0


def _factoriser(value: Callable, span: Callable, dimensions: int) -> Callable:
    def is_product(points: Any, given: Any, a: Any, reach: Triple, peak: float, factors: np.ndarray) -> bool:
        """On a diagonal of its box. The trials at the start cannot vouch for a rare kind of object."""
        x, y, z = centre_of(a)
        left, right = span(points, 0, x, reach[0])
        top, bottom = span(points, 1, y, reach[1])
        near, far = span(points, 2, z, reach[2])
        steps, wrong = (right - left, bottom - top, far - near), 0
        if min(steps) <= 0:
            return True
        for k in range(LANES):
            i, j, m = steps[0] * k // LANES, steps[1] * k // LANES, steps[2] * k // LANES
            product = peak * factors[0, LANES + i] * (factors[1, LANES + j] if dimensions > 1 else 1.0)
            product *= factors[2, LANES + m] if dimensions > 2 else 1.0
            at = (
                points.centre(0, left + i),
                points.centre(1, top + j),
                points.centre(2, near + m),
            )
            wrong += differs(value(given, a, at, 0), product, peak)
        return wrong == 0

    def factorise(points: Any, given: Any, a: Any, reach: Triple, factors: np.ndarray) -> float:
        """Fill in its profile along each axis, and return its peak: or 0, if it is not their product."""
        centre = centre_of(a)
        peak = value(given, a, centre, 0)
        if not peak:
            return 0.0
        for axis in range(dimensions):
            first, end = span(points, axis, centre[axis], reach[axis])
            for k in range(padded(end - first)):
                at = along(centre, axis, points.centre(axis, min(first + k, end - 1)))
                factor = value(given, a, at, 0)
                factors[axis, LANES + k] = factor * (1 / peak) if first + k < end else 0.0
            for k in range(LANES):
                factors[axis, LANES + end - first + k] = 0.0
        return peak if is_product(points, given, a, reach, peak, factors) else 0.0

    return factorise


def within_reach(value: Callable) -> Callable:
    def if_near(given: Any, a: Any, reach: Triple, at: Triple, point: int, otherwise: float) -> float:
        """Beyond the reach it evaluates the centre in vain, since a branch would not vectorise."""
        centre = centre_of(a)
        is_near = within(at, centre, reach)
        own = value(given, a, at if is_near else centre, point)
        return own if is_near else otherwise

    return if_near


def adder(value: Callable, layout: Layout, dimensions: int, separable: bool) -> Callable:
    """For whatever adds `value(given, a, at, point)`. On pixels, a product over the axes is much quicker."""
    span, strip_of, run, place, on_pixels = (
        layout.span,
        layout.strip,
        layout.run,
        layout.place,
        layout.are_pixels,
    )
    runs_are_exact, if_near = on_pixels or dimensions == 1, within_reach(value)
    factorise = _factoriser(value, span, dimensions) if separable and on_pixels else _no_factors

    def add(trial: Any, part: Any, given: Any, a: Any, reach: Triple, sign: float, on_trial: bool) -> None:
        points, centre, factors = part.points, centre_of(a), trial.factors
        mean = trial.mean if on_trial else part.mean
        peak = factorise(points, given, a, reach, factors)
        strip, height = strip_of(points, centre[0], reach[0]), points.shape[1]
        planes, lines = span(points, 2, centre[2], reach[2]), span(points, 1, centre[1], reach[1])
        for plane in range(*planes):
            for line in range(*lines):
                row = plane * height + line
                first, end = run(strip, row)
                covered = trial.runs[trial.run_of[row]]
                start, skipped = (covered.start, first - covered.first) if on_trial else (first, 0)
                if peak:
                    factor = sign * peak * (factors[1, LANES + line - lines[0]] if dimensions > 1 else 1.0)
                    factor *= factors[2, LANES + plane - planes[0]] if dimensions > 2 else 1.0
                    # Whole vectors as they were stored: the processor is slow to load parts of two.
                    for k in range(skipped & -LANES, padded(skipped + end - first)):
                        mean[start + k] += factor * factors[0, LANES + k - skipped]
                    continue
                if on_pixels:
                    for k in range(padded(end - first)):
                        point = min(first + k, end - 1)
                        own = value(given, a, place(strip, point, row, line, plane), point)
                        mean[start + skipped + k] += sign * own if first + k < end else 0.0
                    continue
                for k in range(end - first):
                    at = place(strip, first + k, row, line, plane)
                    if runs_are_exact:
                        mean[start + skipped + k] += sign * value(given, a, at, first + k)
                    else:
                        mean[start + skipped + k] += sign * if_near(given, a, reach, at, first + k, 0.0)

    return add
