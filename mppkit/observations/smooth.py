"""A background that varies smoothly, and is sampled along with the objects."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from mppkit.compiler.primitives import like
from mppkit.errors import InputError
from mppkit.observations.adding import adder
from mppkit.observations.backgrounds import Background
from mppkit.observations.data import Placement
from mppkit.observations.layouts import Layout, Triple
from mppkit.observations.trial import Scoring, coverer
from mppkit.parts import Bounds
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.view import sides_of

UNSIGNED_INDICES = True
MOST_KNOTS = 2_000_000
TARGET_ACCEPTANCE = 0.55
_AREAS = {1: [1 / 2, 1 / 2], 2: [1 / 6, 2 / 3, 1 / 6]}  # under a bump, between each two knots


class Smooth(Background):
    """A spline with knots at most `spacing` apart: one number, or one for each axis.

    Its coefficients, which are nearly its values at the knots, are normal with `mu` and `sigma` a priori.
    For events, whose rate cannot be negative, that law is cut off at 0.
    A `roughness` also ties each to its neighbours: the sum of its differences from them has that sigma.
    One of `degree` 1 bends at its knots, but is quicker to sample.
    """

    spacing: Annotated[
        tuple[Positive, ...], BeforeValidator(lambda one: np.ravel(one).tolist()), Field(max_length=3)
    ]
    mu: Finite
    sigma: Positive
    degree: Literal[1, 2] = 2
    roughness: Positive | None = None

    def at(self, known: Mapping[str, Any]) -> float:
        return 0.0  # the chain adds the spline

    @property
    def stiffness(self) -> float:
        return self.roughness**-2 if self.roughness else 0.0

    def log_prior(self, coefficients: np.ndarray, positive: bool) -> float:
        scores = (coefficients - self.mu) / self.sigma
        share = math.erfc(-self.mu / self.sigma / math.sqrt(2)) / 2 if positive else 1.0
        log_density = -0.5 * float(np.vdot(scores, scores)) - scores.size * math.log(self.sigma * share)
        if not self.roughness:
            return log_density
        from scipy.ndimage import laplace

        bends = laplace(coefficients, mode="nearest")
        bending = 0.5 * self.stiffness * float(np.vdot(bends, bends))
        return log_density - bending - float(np.log(self._damping(bends.shape)).sum())

    def _damping(self, shape: tuple[int, ...]) -> np.ndarray:
        """What the roughness leaves of the sigma of each cosine wave over the knots."""
        bends = reduce(np.add.outer, [2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in shape])
        return (1 + self.stiffness * (self.sigma * bends) ** 2) ** -0.5

    def draw(self, random: np.random.Generator, shape: tuple[int, ...], positive: bool) -> np.ndarray:
        """Coefficients from the prior."""
        values = random.normal(self.mu, self.sigma, shape)
        if self.roughness:
            from scipy.fft import dctn, idctn

            return idctn(dctn(values) * self._damping(shape))
        while positive and (count := np.count_nonzero(values < 0)):
            values[values < 0] = random.normal(self.mu, self.sigma, count)
        return values

    def knots(self, bounds: Bounds) -> dict[str, Any]:
        """Where they are along three axes, and each one's share of the spline's mean, indexed [z, y, x]."""
        sides = np.array(sides_of(bounds))
        if "spacing" in self._unknown or len(self.spacing) not in (1, len(sides)):
            raise InputError(f"the background's spacing should be one known number, or {len(sides)}")
        gaps = np.ceil(sides / self.spacing)
        if np.prod(gaps + 2) > MOST_KNOTS:
            raise InputError(f"the background would have over {MOST_KNOTS:,} knots: raise its spacing")
        shares = [np.convolve(np.full(int(count), 1 / count), _AREAS[self.degree]) for count in gaps]
        flat = [0.0] * (3 - len(sides))
        return {
            "first": (*(bounds[::2] - sides / gaps * (self.degree - 1) / 2), *flat),
            "spacing": (*(sides / gaps), *flat),
            "degree": self.degree,
            "shares": reduce(np.multiply.outer, shares[::-1]).reshape(
                ([1, 1] + [*map(len, shares[::-1])])[-3:]
            ),
        }


def at_knots(values: np.ndarray, placement: Placement, knots: dict[str, Any]) -> np.ndarray:
    """A map of the pixels, at the pixel nearest to each knot."""
    values = values.reshape((1, 1, *values.shape)[-3:])
    firsts = np.subtract(knots["first"], placement.origin) / placement.size
    steps = np.divide(knots["spacing"], placement.size)
    along = zip(firsts[::-1], steps[::-1], knots["shares"].shape, values.shape, strict=True)
    places = [np.rint(first + step * np.arange(n)).clip(0, size - 1) for first, step, n, size in along]
    return values[np.ix_(*(place.astype(int) for place in places))]


def _neighbour(coefficients: Any, k: Any, side: int) -> Any:
    """On one of six sides; beyond the edge, the knot itself."""
    (layers, rows, columns), step = coefficients.shape, 2 * (side & 1) - 1
    z, y, x = k[0] + step * (side // 2 == 0), k[1] + step * (side // 2 == 1), k[2] + step * (side // 2 == 2)
    return min(max(z, 0), layers - 1), min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)


def _bend(coefficients: Any, k: Any) -> float:
    bend = 0.0
    for side in range(6):
        bend += coefficients[_neighbour(coefficients, k, side)] - coefficients[k]
    return bend


def _bending(coefficients: Any, k: Any, shift: float) -> float:
    """What shifting one coefficient adds to half the sum of the squared bends."""
    total, own = 0.0, 0.0
    for side in range(6):
        other = _neighbour(coefficients, k, side)
        if other != k:
            total, own = total + shift * (_bend(coefficients, other) + shift / 2), own - shift
    return total + own * (_bend(coefficients, k) + own / 2)


def _spline(offset: float, spacing: float, degree: int) -> float:
    t = abs(offset) / spacing if spacing else 0.0
    if degree == 1 or not spacing:
        return max(1.0 - t, 0.0)
    return 0.75 - t * t if t < 0.5 else 0.5 * max(1.5 - t, 0.0) ** 2


def _bump(shape: tuple[Triple, int], knot: Triple, at: Triple, point: int) -> float:
    spacing, degree = shape
    value = _spline(at[0] - knot[0], spacing[0], degree) * _spline(at[1] - knot[1], spacing[1], degree)
    return value * _spline(at[2] - knot[2], spacing[2], degree)


def spline_entry(scoring: Scoring, layout: Layout, dimensions: int) -> Callable:
    """It adds the spline to the mean or, given `steps`, makes a Metropolis step for each coefficient.

    A step keeps its sign until it is refused (a lifted walk), which carries neighbours along their valleys.
    """
    cover, add = coverer(layout), adder(_bump, layout, dimensions, True)
    copy_out, loss, copy_back = scoring.copy_out, scoring.loss, scoring.copy_back

    def step(move: Any, spline: Any, trial: Any, k: Any, knot: Triple, reach: Triple) -> float:
        part, old = spline.part, spline.coefficients[k]
        shift = move.uniform(0.5, 1.5) * spline.steps[k] * spline.stride
        trial.n_runs = 0
        cover(trial, part.points, knot, reach)
        copy_out(trial, part)
        add(trial, part, (spline.spacing, spline.degree), knot, reach, shift, True)
        cost = loss(trial, part) + shift * spline.shares[k] * spline.area
        odds = -spline.weight * cost - shift * (old - spline.mu + shift / 2) / spline.sigma**2
        if spline.stiffness:
            odds -= spline.stiffness * _bending(spline.coefficients, k, shift)
        accepted = math.log(move.uniform()) < odds and not (spline.positive and old + shift < 0.0)
        spline.steps[k] *= math.exp(spline.tuning * (accepted - TARGET_ACCEPTANCE))
        if not accepted:
            spline.steps[k] *= -1
            return 0.0
        copy_back(trial, part)
        spline.coefficients[k] += shift
        return cost

    def entry(move: Any, spline: Any) -> float:
        trial, cost = like(spline.part.blank_trial, spline.workspace), 0.0
        x, y, z = spline.first
        dx, dy, dz = spline.spacing
        half = (spline.degree + 1) / 2
        reach = half * dx, half * dy, half * dz
        for k in np.ndindex(spline.coefficients.shape):
            knot = x + k[2] * dx, y + k[1] * dy, z + k[0] * dz
            if spline.steps.size:
                cost += step(move, spline, trial, k, knot, reach)
            else:
                add(
                    trial,
                    spline.part,
                    (spline.spacing, spline.degree),
                    knot,
                    reach,
                    spline.coefficients[k],
                    False,
                )
        return cost

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
