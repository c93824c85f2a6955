"""Compiled: adding a smooth background to a signal's mean, and sampling its coefficients."""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import like
from mppkit.engine.move import Move
from mppkit.observations.adding import adder
from mppkit.observations.data import Triple
from mppkit.observations.layouts import Layout
from mppkit.observations.trial import Scoring, coverer

UNSIGNED_INDICES = True
TARGET_ACCEPTANCE = 0.55
Index = tuple[int, ...]  # of a knot: z, y, x


def _neighbour(coefficients: np.ndarray, k: Index, side: int) -> Index:
    """Return the next knot on one of six sides. Beyond the edge, that is the knot itself."""
    layers, rows, columns = coefficients.shape
    axis = side // 2
    step = 1 if side % 2 else -1
    z = k[0] + step if axis == 0 else k[0]
    y = k[1] + step if axis == 1 else k[1]
    x = k[2] + step if axis == 2 else k[2]
    return min(max(z, 0), layers - 1), min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)


def _laplacian(coefficients: np.ndarray, k: Index) -> float:
    total = 0.0
    for side in range(6):
        total += coefficients[_neighbour(coefficients, k, side)] - coefficients[k]
    return total


def _added_roughness(coefficients: np.ndarray, k: Index, shift: float) -> float:
    """Return what shifting one coefficient adds to half the sum of the squared Laplacians."""
    at_neighbours = 0.0
    own_change = 0.0
    for side in range(6):
        other = _neighbour(coefficients, k, side)
        if other != k:
            at_neighbours += shift * (_laplacian(coefficients, other) + shift / 2)
            own_change -= shift
    return at_neighbours + own_change * (_laplacian(coefficients, k) + own_change / 2)


def _b_spline(offset: float, spacing: float, degree: int) -> float:
    """Return a knot's basis function along one axis. An axis that the data lack has a spacing of 0."""
    t = abs(offset) / spacing if spacing else 0.0
    if degree == 1 or not spacing:
        return max(1.0 - t, 0.0)
    return 0.75 - t * t if t < 0.5 else 0.5 * max(1.5 - t, 0.0) ** 2


def _basis_function(basis: tuple[Triple, int], knot: Triple, at: Triple, point: int) -> float:
    """It has the arguments of `Footprint.at_point`, with the knot in place of an object."""
    spacing, degree = basis
    value = _b_spline(at[0] - knot[0], spacing[0], degree) * _b_spline(at[1] - knot[1], spacing[1], degree)
    return value * _b_spline(at[2] - knot[2], spacing[2], degree)


def spline_entry(scoring: Scoring, layout: Layout, dimensions: int) -> Callable:
    """Return an entry that adds the spline to the mean or, given `steps`, updates each coefficient.

    An update is a Metropolis step that keeps its sign until it is refused (a lifted walk). That carries
    neighbouring coefficients along their valleys.
    """
    cover = coverer(layout)
    add = adder(_basis_function, layout, dimensions, separable=True)
    copy_out = scoring.copy_out
    loss = scoring.loss
    copy_back = scoring.copy_back

    def update(move: Move, spline: Bundle, trial: Bundle, k: Index, knot: Triple, reach: Triple) -> float:
        """Propose to shift one coefficient. Return the change of minus the log likelihood."""
        part = spline.part
        old = spline.coefficients[k]
        shift = move.uniform(0.5, 1.5) * spline.steps[k] * spline.stride
        trial.n_runs = 0
        cover(trial, part.points, knot, reach)
        copy_out(trial, part)
        add(trial, part, (spline.spacing, spline.degree), knot, reach, shift, True)
        cost = loss(trial, part) + shift * spline.shares[k] * spline.area
        log_ratio = -spline.weight * cost - shift * (old - spline.mu + shift / 2) / spline.sigma**2
        if spline.stiffness:
            log_ratio -= spline.stiffness * _added_roughness(spline.coefficients, k, shift)
        is_forbidden = spline.positive and old + shift < 0.0
        accepted = math.log(move.uniform()) < log_ratio and not is_forbidden
        spline.steps[k] *= math.exp(spline.tuning * (accepted - TARGET_ACCEPTANCE))
        if not accepted:
            spline.steps[k] *= -1
            return 0.0
        copy_back(trial, part)
        spline.coefficients[k] += shift
        return cost

    def entry(move: Move, spline: Bundle) -> float:
        trial = like(spline.part.blank_trial, spline.workspace)
        x, y, z = spline.first
        dx, dy, dz = spline.spacing
        half = (spline.degree + 1) / 2
        reach = half * dx, half * dy, half * dz
        cost = 0.0
        for k in np.ndindex(spline.coefficients.shape):
            knot = x + k[2] * dx, y + k[1] * dy, z + k[0] * dz
            if spline.steps.size:
                cost += update(move, spline, trial, k, knot, reach)
            else:
                basis = spline.spacing, spline.degree
                add(trial, spline.part, basis, knot, reach, spline.coefficients[k], False)
        return cost

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
