"""A background that varies smoothly, and is sampled along with the objects."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from mppkit.errors import InputError
from mppkit.observations.brush import Triple, brush, copy_back, copy_out, weigher
from mppkit.observations.noise import Noise
from mppkit.parts import Bounds, Part
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.view import sides_of

UNSIGNED_INDICES = True
MOST_KNOTS = 2_000_000
TARGET_ACCEPTANCE = 0.44


class Smooth(Part):
    """A quadratic spline with knots at most `spacing` apart: one number, or one for each axis.

    Its coefficients, which are nearly its values at the knots, are normal with `mu` and `sigma` a priori.
    """

    kind = "background"
    takes_unknowns = True

    spacing: Annotated[
        tuple[Positive, ...], BeforeValidator(lambda one: np.ravel(one).tolist()), Field(max_length=3)
    ]
    mu: Finite
    sigma: Positive

    def log_prior(self, coefficients: np.ndarray) -> float:
        scores = (coefficients - self.mu) / self.sigma
        return -0.5 * float(np.vdot(scores, scores)) - scores.size * math.log(self.sigma)

    def knots(self, bounds: Bounds) -> dict[str, Any]:
        """Where they are along three axes, and each one's share of the spline's mean, indexed [z, y, x]."""
        sides = np.array(sides_of(bounds))
        if "spacing" in self._unknown or len(self.spacing) not in (1, len(sides)):
            raise InputError(f"the background's spacing should be one known number, or {len(sides)}")
        gaps = np.ceil(sides / self.spacing)
        if np.prod(gaps + 2) > MOST_KNOTS:
            raise InputError(f"the background would have over {MOST_KNOTS:,} knots: raise its spacing")
        shares = [np.convolve(np.full(int(count), 1 / count), [1 / 6, 2 / 3, 1 / 6]) for count in gaps]
        flat = [0.0] * (3 - len(sides))
        return {
            "first": (*(bounds[::2] - sides / gaps / 2), *flat),
            "spacing": (*(sides / gaps), *flat),
            "shares": reduce(np.multiply.outer, shares[::-1]).reshape(
                ([1, 1] + [*map(len, shares[::-1])])[-3:]
            ),
        }


def _spline(offset: float, spacing: float) -> float:
    t = abs(offset) / spacing if spacing else 0.0
    return (0.75 - t * t if t < 0.5 else 0.5 * max(1.5 - t, 0.0) ** 2) if spacing else 1.0


def _bump(spacing: Triple, knot: Triple, at: Triple) -> float:
    value = _spline(at[0] - knot[0], spacing[0]) * _spline(at[1] - knot[1], spacing[1])
    return value * _spline(at[2] - knot[2], spacing[2])


def field_entry(noise: Noise, sites: Any, dimensions: int) -> Callable:
    """It adds the spline to the mean or, given `steps`, makes a Metropolis step for each coefficient."""
    (cover, paint), (_, loss) = (
        brush(_bump, sites, dimensions, True),
        weigher(noise.log_density, noise.log_survival),
    )

    def stir(move: Any, field: Any, k: Any, knot: Triple, reach: Triple) -> float:
        sheet, part, old = move.sheet, field.part, field.coefficients[k]
        shift, sheet.n_runs = move.normal(0.0, field.steps[k]), 0
        cover(sheet, part.sites, knot, reach)
        copy_out(sheet, part)
        paint(sheet, part, field.spacing, knot, reach, shift, True)
        cost = loss(sheet, part) + shift * field.shares[k] * field.exposure
        odds = -field.weight * cost - shift * (old - field.mu + shift / 2) / field.sigma**2
        accepted = math.log(move.uniform()) < odds
        field.steps[k] *= math.exp(field.tuning * (accepted - TARGET_ACCEPTANCE))
        if not accepted:
            return 0.0
        copy_back(sheet, part)
        field.coefficients[k] += shift
        return cost

    def entry(move: Any, field: Any) -> float:
        (x, y, z), (dx, dy, dz), cost = field.first, field.spacing, 0.0
        reach = 1.5 * dx, 1.5 * dy, 1.5 * dz
        for k in np.ndindex(field.coefficients.shape):
            knot = x + k[2] * dx, y + k[1] * dy, z + k[0] * dz
            if field.steps.size:
                cost += stir(move, field, k, knot, reach)
            else:
                paint(move.sheet, field.part, field.spacing, knot, reach, field.coefficients[k], False)
        return cost

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
