"""A background that varies smoothly, and is sampled along with the objects."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from mppkit.errors import InputError
from mppkit.observations.backgrounds import Background
from mppkit.observations.data import Placement, Triple, as_triple
from mppkit.parts import Bounds
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.view import sides_of

MOST_KNOTS = 2_000_000
# For each degree, the area under a basis function between each two knots.
_AREAS = {1: [1 / 2, 1 / 2], 2: [1 / 6, 2 / 3, 1 / 6]}


class Knots(NamedTuple):
    """The knots of a spline.

    Attributes:
        first: the position of the first knot.
        spacing: the distance between knots along x, y and z, or 0 along an axis that the data lack.
        degree: the spline's degree.
        shares: each coefficient's share of the spline's average, indexed [z, y, x].
    """

    first: Triple
    spacing: Triple
    degree: int
    shares: np.ndarray


class Smooth(Background):
    """A background that is a spline, whose coefficients are sampled along with the objects.

    The coefficients are nearly its values at the knots, and are normal a priori. For events, whose rate
    cannot be negative, that distribution is cut off at 0.

    Attributes:
        spacing: the largest distance between knots: one number, or one for each axis.
        mu: the prior mean of each coefficient.
        sigma: the prior standard deviation of each coefficient.
        degree: 2, or 1 for a spline that bends at its knots but is quicker to sample.
        roughness: if given, the prior standard deviation of the sum of a coefficient's differences from its
            neighbours. Give one if the knots are so close that a bump could pass for an object.

    Example:
        >>> Smooth(spacing=32, mu=100, sigma=20).degree
        2
    """

    spacing: Annotated[
        tuple[Positive, ...], BeforeValidator(lambda one: np.ravel(one).tolist()), Field(max_length=3)
    ]
    mu: Finite
    sigma: Positive
    degree: Literal[1, 2] = 2
    roughness: Positive | None = None

    def at(self, known: Mapping[str, object]) -> float:
        return 0.0  # the chain adds the spline

    @property
    def stiffness(self) -> float:
        """The precision that `roughness` stands for, or 0."""
        return self.roughness**-2 if self.roughness else 0.0

    def log_prior(self, coefficients: np.ndarray, positive: bool) -> float:
        """Return the coefficients' log prior density, up to a constant. `positive` cuts it off at 0."""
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
        """Return the factor by which `roughness` shrinks each cosine wave over the knots."""
        bends = reduce(np.add.outer, [2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in shape])
        return (1 + self.stiffness * (self.sigma * bends) ** 2) ** -0.5

    def draw(self, random: np.random.Generator, shape: tuple[int, ...], positive: bool) -> np.ndarray:
        """Draw coefficients from the prior."""
        values = random.normal(self.mu, self.sigma, shape)
        if self.roughness:
            from scipy.fft import dctn, idctn

            return idctn(dctn(values) * self._damping(shape))
        while positive and (values < 0).any():
            is_negative = values < 0
            values[is_negative] = random.normal(self.mu, self.sigma, np.count_nonzero(is_negative))
        return values

    def knots(self, bounds: Bounds) -> Knots:
        """Return evenly spaced knots that cover a box."""
        sides = np.array(sides_of(bounds))
        if "spacing" in self._unknown or len(self.spacing) not in (1, len(sides)):
            raise InputError(f"the background's spacing should be one known number, or {len(sides)}")
        gaps = np.ceil(sides / self.spacing)
        if np.prod(gaps + 2) > MOST_KNOTS:
            raise InputError(f"the background would have over {MOST_KNOTS:,} knots: raise its spacing")
        spacing = sides / gaps
        first = bounds[::2] - spacing * (self.degree - 1) / 2
        along_axes = [np.convolve(np.full(int(count), 1 / count), _AREAS[self.degree]) for count in gaps]
        shares = reduce(np.multiply.outer, along_axes[::-1])
        return Knots(as_triple(first), as_triple(spacing), self.degree, np.array(shares, ndmin=3))


def at_knots(values: np.ndarray, placement: Placement, knots: Knots) -> np.ndarray:
    """Return an image's value at the pixel nearest to each knot."""
    values = values.reshape((1, 1, *values.shape)[-3:])
    firsts = np.subtract(knots.first, placement.origin) / placement.size
    steps = np.divide(knots.spacing, placement.size)
    indices = []
    for first, step, count, size in zip(
        firsts[::-1], steps[::-1], knots.shares.shape, values.shape, strict=True
    ):
        nearest = np.rint(first + step * np.arange(count))
        indices.append(nearest.clip(0, size - 1).astype(int))
    return values[np.ix_(*indices)]
