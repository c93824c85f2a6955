"""Compiled: how far an object stands out from correlated noise, and the cost of standing out too little."""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, along, centre_of
from mppkit.observations.trial import padded
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
BROAD = 1.5  # times the typical width
ROOT_PI = math.sqrt(math.pi)
SOFTNESS = 0.06  # an object that falls short by this share costs a half, and then as the square


def no_cost(trial: Bundle, part: Bundle, a: ObjectRecord) -> float:
    return 0.0


def shortfall(square: float) -> float:
    """Return an object's cost, given the square of its signal-to-noise ratio over the least allowed."""
    if square >= 1.0:
        return 0.0
    return 0.125 * (math.log(square if square > 1e-30 else 1e-30) / SOFTNESS) ** 2


def _whitened_square(products: np.ndarray, gains: np.ndarray) -> float:
    """Return a filtered object's sum of squares, from its autocorrelations and the filter's."""
    square = 0.0
    for z in range(gains.shape[0]):
        for y in range(gains.shape[1]):
            for x in range(gains.shape[2]):
                square += gains[z, y, x] * products[0, x] * products[1, y] * products[2, z]
    return square


def _largest(profiles: np.ndarray, axis: int, count: int) -> int:
    """Return the index at which the profile along an axis is largest in size."""
    largest = 0
    for k in range(count):
        if abs(profiles[axis, k]) > abs(profiles[axis, largest]):
            largest = k
    return largest


def _autocorrelate(profiles: np.ndarray, axis: int, count: int, products: np.ndarray) -> None:
    """Set the products of the profile along an axis with itself, at each lag."""
    for lag in range(products.shape[1]):
        product = 0.0
        for k in range(count - lag):
            product += profiles[axis, k] * profiles[axis, k + lag]
        products[axis, lag] = product


def faintness(footprint: Footprint, layout: Layout, dimensions: int) -> Callable:
    """Return the function that gives an object's cost for standing out too little.

    The signal-to-noise ratio is that of a matched filter, for the product of the object's profiles.
    """
    reach_of = footprint.reach_of
    at_point = footprint.at_point
    span = layout.span
    strip_of = layout.strip
    run = layout.run
    place = layout.place

    def squared_snr(trial: Bundle, part: Bundle, a: ObjectRecord) -> float:
        points = part.points
        arguments = unpack(part.arguments)
        centre = centre_of(a)
        reach = reach_of(part, a)
        strip = strip_of(points, centre[0], reach[0])
        profiles = trial.profiles
        products = trial.products
        point = 0
        stride = 1
        if_white = widths = 1.0
        for axis in range(dimensions):
            first, end = run(strip, 0) if axis == 0 else span(points, axis, centre[axis], reach[axis])
            count = end - first
            if count <= 0:
                return 0.0
            for k in range(padded(count)):
                index = first + min(k, count - 1)
                at = place(strip, index if axis == 0 else 0, 0, index, index)[axis]
                own = index if dimensions == 1 else 0
                profiles[axis, k] = at_point(arguments, a, along(centre, axis, at), own)
            nearest = _largest(profiles, axis, count)
            _autocorrelate(profiles, axis, count, products)
            if_white *= products[axis, 0]
            width = products[axis, 0] / (profiles[axis, nearest] ** 2 * ROOT_PI)
            widths *= width / part.reference_lengths[axis]
            point += (first + nearest) * stride
            stride *= part.sides[axis]
        square = _whitened_square(products, part.reference_gains)
        share = part.reference_share[0]
        variance = max(1.0 / square - (1.0 - share**2) / if_white, share**2 / square)
        if dimensions > 1:  # each profile includes the peak, but their product should include it only once
            variance *= at_point(arguments, a, centre, 0) ** (2 * dimensions - 2)
        if widths > BROAD**dimensions:  # the wider it is, the more it is like the background
            variance *= (widths / BROAD**dimensions) ** (4 / dimensions)
        return part.reference_precisions[point] / variance

    def cost(trial: Bundle, part: Bundle, a: ObjectRecord) -> float:
        return shortfall(squared_snr(trial, part, a))

    return cost
