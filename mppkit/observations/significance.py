"""Compiled: how far an object stands out from correlated noise, and the cost of standing out too little."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, along, centre_of
from mppkit.observations.trial import padded

UNSIGNED_INDICES = True
BROAD = 1.5  # times the typical width
ROOT_PI = math.sqrt(math.pi)
SOFTNESS = 0.06  # an object that falls short by this share costs a half, and then as the square


def no_cost(trial: Any, part: Any, a: Any) -> float:
    return 0.0


def shortfall(square: float) -> float:
    """The cost of an object whose signal-to-noise ratio, over the least, has this square."""
    if square >= 1.0:
        return 0.0
    return 0.125 * (math.log(square if square > 1e-30 else 1e-30) / SOFTNESS) ** 2


def _whitened_square(products: np.ndarray, gains: np.ndarray) -> float:
    """A filtered object's sum of squares, from its profiles' products and the filter's, at each lag."""
    square = 0.0
    for z in range(gains.shape[0]):
        for y in range(gains.shape[1]):
            for x in range(gains.shape[2]):
                square += gains[z, y, x] * products[0, x] * products[1, y] * products[2, z]
    return square


def faintness(shape: Footprint, layout: Layout, dimensions: int) -> Callable:
    """The signal-to-noise ratio is a matched filter's, for the product of the object's profiles."""
    reach_of, at_point = shape.reach_of, shape.at_point
    span, strip_of, run, place = layout.span, layout.strip, layout.run, layout.place

    def squared_snr(trial: Any, part: Any, a: Any) -> float:
        points, given, centre, reach = part.points, unpack(part.arguments), centre_of(a), reach_of(part, a)
        strip, profiles, products = strip_of(points, centre[0], reach[0]), trial.profiles, trial.products
        point, stride = 0, 1
        if_white = widths = 1.0
        for axis in range(dimensions):
            first, end = run(strip, 0) if axis == 0 else span(points, axis, centre[axis], reach[axis])
            count, nearest = end - first, 0
            if count <= 0:
                return 0.0
            for k in range(padded(count)):
                index = first + min(k, count - 1)
                at = place(strip, index if axis == 0 else 0, 0, index, index)[axis]
                own = index if dimensions == 1 else 0
                profiles[axis, k] = at_point(given, a, along(centre, axis, at), own)
            for k in range(count):
                nearest = k if abs(profiles[axis, k]) > abs(profiles[axis, nearest]) else nearest
            for lag in range(products.shape[1]):
                product = 0.0
                for k in range(count - lag):
                    product += profiles[axis, k] * profiles[axis, k + lag]
                products[axis, lag] = product
            if_white *= products[axis, 0]
            width = products[axis, 0] / (profiles[axis, nearest] ** 2 * ROOT_PI)
            widths *= width / part.reference_lengths[axis]
            point += (first + nearest) * stride
            stride *= part.sides[axis]
        square, share = _whitened_square(products, part.reference_gains), part.reference_share[0]
        variance = max(1.0 / square - (1.0 - share**2) / if_white, share**2 / square)
        if dimensions > 1:
            variance *= at_point(given, a, centre, 0) ** (2 * dimensions - 2)
        if widths > BROAD**dimensions:  # the wider it is, the more it is like the background
            variance *= (widths / BROAD**dimensions) ** (4 / dimensions)
        return part.reference_precisions[point] / variance

    def cost(trial: Any, part: Any, a: Any) -> float:
        return shortfall(squared_snr(trial, part, a))

    return cost
