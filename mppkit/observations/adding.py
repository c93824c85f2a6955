"""Compiled: adding one object, or one bump of a background, to a signal's mean."""

from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.observations.data import Triple
from mppkit.observations.layouts import Layout, along, centre_of, within
from mppkit.observations.trial import LANES, padded
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
Centred = ObjectRecord | Triple  # an object, or the position of a background's knot


def differs(value: float, product: float, peak: float) -> bool:
    """Return whether a value differs from the product of its factors by more than rounding."""
    return abs(value - product) > 1e-10 * abs(peak)


def _no_factors(points: Bundle, arguments: tuple, a: Centred, reach: Triple, factors: np.ndarray) -> float:
    return 0.0


def _factoriser(value: Callable, span: Callable, dimensions: int) -> Callable:
    def is_product(
        points: Bundle, arguments: tuple, a: Centred, reach: Triple, peak: float, factors: np.ndarray
    ) -> bool:
        """Test the factors on a diagonal of the box, since the first trials may miss a rare object."""
        x, y, z = centre_of(a)
        left, right = span(points, 0, x, reach[0])
        top, bottom = span(points, 1, y, reach[1])
        near, far = span(points, 2, z, reach[2])
        sides = right - left, bottom - top, far - near
        if min(sides) <= 0:
            return True
        wrong = 0  # they are counted, since an early return would not vectorise
        for k in range(LANES):
            column = sides[0] * k // LANES
            line = sides[1] * k // LANES
            plane = sides[2] * k // LANES
            product = peak * factors[0, LANES + column]
            if dimensions > 1:
                product *= factors[1, LANES + line]
            if dimensions > 2:
                product *= factors[2, LANES + plane]
            at = points.centre(0, left + column), points.centre(1, top + line), points.centre(2, near + plane)
            wrong += differs(value(arguments, a, at, 0), product, peak)
        return wrong == 0

    def factorise(points: Bundle, arguments: tuple, a: Centred, reach: Triple, factors: np.ndarray) -> float:
        """Fill in the profile along each axis. Return the peak, or 0 if the signal is not their product."""
        centre = centre_of(a)
        peak = value(arguments, a, centre, 0)
        if not peak:
            return 0.0
        for axis in range(dimensions):
            first, end = span(points, axis, centre[axis], reach[axis])
            for k in range(padded(end - first)):
                at = along(centre, axis, points.centre(axis, min(first + k, end - 1)))
                factor = value(arguments, a, at, 0)
                factors[axis, LANES + k] = factor * (1 / peak) if first + k < end else 0.0
            for k in range(LANES):
                factors[axis, LANES + end - first + k] = 0.0
        return peak if is_product(points, arguments, a, reach, peak, factors) else 0.0

    return factorise


def within_reach(value: Callable) -> Callable:
    """Return a function that gives an object's value within its reach, and `otherwise` beyond."""

    def if_near(
        arguments: tuple, a: Centred, reach: Triple, at: Triple, point: int, otherwise: float
    ) -> float:
        """Beyond the reach it evaluates the centre in vain, since a branch would not vectorise."""
        centre = centre_of(a)
        is_near = within(at, centre, reach)
        own = value(arguments, a, at if is_near else centre, point)
        return own if is_near else otherwise

    return if_near


def adder(value: Callable, layout: Layout, dimensions: int, separable: bool) -> Callable:
    """Return the function that adds `sign` x `value(arguments, a, at, point)` to the mean or to the trial.

    On pixels, a signal that is a product over the axes is added from its profiles, which is much quicker.
    """
    span = layout.span
    strip_of = layout.strip
    run = layout.run
    place = layout.place
    on_pixels = layout.are_pixels
    runs_are_exact = on_pixels or dimensions == 1
    if_near = within_reach(value)
    factorise = _factoriser(value, span, dimensions) if separable and on_pixels else _no_factors

    def add(
        trial: Bundle, part: Bundle, arguments: tuple, a: Centred, reach: Triple, sign: float, on_trial: bool
    ) -> None:
        points = part.points
        centre = centre_of(a)
        factors = trial.factors
        mean = trial.mean if on_trial else part.mean
        peak = factorise(points, arguments, a, reach, factors)
        strip = strip_of(points, centre[0], reach[0])
        height = points.shape[1]
        planes = span(points, 2, centre[2], reach[2])
        lines = span(points, 1, centre[1], reach[1])
        for plane in range(*planes):
            for line in range(*lines):
                row = plane * height + line
                first, end = run(strip, row)
                covered = trial.runs[trial.run_of[row]]
                start = covered.start if on_trial else first
                skipped = first - covered.first if on_trial else 0
                if peak:
                    factor = sign * peak
                    if dimensions > 1:
                        factor *= factors[1, LANES + line - lines[0]]
                    if dimensions > 2:
                        factor *= factors[2, LANES + plane - planes[0]]
                    # Whole vectors as they were stored: the processor is slow to load parts of two.
                    for k in range(skipped & -LANES, padded(skipped + end - first)):
                        mean[start + k] += factor * factors[0, LANES + k - skipped]
                    continue
                if on_pixels:
                    for k in range(padded(end - first)):
                        point = min(first + k, end - 1)
                        own = value(arguments, a, place(strip, point, row, line, plane), point)
                        mean[start + skipped + k] += sign * own if first + k < end else 0.0
                    continue
                for k in range(end - first):
                    at = place(strip, first + k, row, line, plane)
                    if runs_are_exact:
                        mean[start + skipped + k] += sign * value(arguments, a, at, first + k)
                    else:
                        mean[start + skipped + k] += sign * if_near(arguments, a, reach, at, first + k, 0.0)

    return add
