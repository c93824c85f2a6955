"""Distributions on the whole real line."""

import math
from typing import Self

import numpy as np

from mppkit.parts.fields import Finite, Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Argument, Distribution, RandomSource, Tails
from mppkit.space.distributions.rescaling import relocate


def normal_log_density(value: float, mean: float, sd: float) -> float:
    """Return the log density of a draw from `move.normal(mean, sd)`, for use in a kernel.

    Args:
        value: the draw.
        mean: the mean of the normal distribution.
        sd: its standard deviation.

    Example:
        >>> round(normal_log_density(0.0, 0.0, 1.0), 3)
        -0.919
    """
    return -0.5 * ((value - mean) / sd) ** 2 - math.log(sd * math.sqrt(2.0 * math.pi))


class Normal(Distribution):
    """The normal distribution with mean `mu` and standard deviation `sigma`.

    You may give the precision `tau`, which is 1 / `sigma` ^ 2, in place of `sigma`.

    Attributes:
        mu: the mean.
        sigma: the standard deviation.

    Example:
        >>> import mppkit as mpp
        >>> slope = mpp.parameter("slope", mpp.Normal(mu=0, sigma=2))
    """

    mu: Finite = 0.0
    sigma: Positive = 1.0

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        return relocate(objects, mark, (self.mu, self.sigma), (moved.mu, moved.sigma))

    @staticmethod
    def from_others(tau: Argument) -> dict[str, Argument]:
        return {"sigma": tau**-0.5}

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        return normal_log_density(value, mu, sigma)

    @staticmethod
    def draw(random: RandomSource, mu: float, sigma: float) -> float:
        return random.normal(mu, sigma)

    @staticmethod
    def tails(value: float, mu: float, sigma: float) -> Tails:
        return special.normal_tails((value - mu) / sigma)


def student_log_density(value: float, nu: float, sigma: float) -> float:
    scale = sigma * math.sqrt(nu)
    return (
        -(nu + 1.0) * math.log(math.hypot(1.0, value / scale))
        - math.log(scale)
        - special.log_beta(0.5, nu / 2.0)
    )


def standard_student(random: RandomSource, nu: float) -> float:
    return random.normal(0.0, 1.0) * math.sqrt(nu / 2.0 / special.standard_gamma(random, nu / 2.0))


class StudentT(Distribution):
    """Student's t distribution, which is like a normal with heavier tails.

    Attributes:
        nu: the degrees of freedom. Smaller values give heavier tails.
        mu: the centre.
        sigma: the scale.

    Example:
        >>> import mppkit as mpp
        >>> offset = mpp.parameter("offset", mpp.StudentT(nu=4, mu=0, sigma=2))
    """

    type_name = "studentt"
    nu: Positive
    mu: Finite = 0.0
    sigma: Positive = 1.0

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        return relocate(objects, mark, (self.mu, self.sigma), (moved.mu, moved.sigma))

    @staticmethod
    def log_density(value: float, nu: float, mu: float, sigma: float) -> float:
        return student_log_density(value - mu, nu, sigma)

    @staticmethod
    def draw(random: RandomSource, nu: float, mu: float, sigma: float) -> float:
        return mu + sigma * standard_student(random, nu)

    @staticmethod
    def tails(value: float, nu: float, mu: float, sigma: float) -> Tails:
        _, both_tails = special.folded_student_tails((value - mu) / sigma, nu)
        return special.symmetric_tails(value - mu, both_tails / 2.0)


def cauchy_log_density(value: float, scale: float) -> float:
    return -2.0 * math.log(math.hypot(1.0, value / scale)) - math.log(math.pi * scale)


class Cauchy(Distribution):
    """The Cauchy distribution with median `alpha` and scale `beta`.

    Attributes:
        alpha: the median.
        beta: the distance from the median to either quartile.

    Example:
        >>> import mppkit as mpp
        >>> offset = mpp.parameter("offset", mpp.Cauchy(alpha=0, beta=2))
    """

    alpha: Finite
    beta: Positive

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        return cauchy_log_density(value - alpha, beta)

    @staticmethod
    def draw(random: RandomSource, alpha: float, beta: float) -> float:
        return alpha + beta * math.tan(random.uniform(-math.pi / 2.0, math.pi / 2.0))

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return math.atan2(beta, alpha - value) / math.pi, math.atan2(beta, value - alpha) / math.pi


class Laplace(Distribution):
    """The Laplace distribution: an exponential on either side of `mu`.

    Attributes:
        mu: the centre.
        b: the scale, which is the mean distance from the centre.

    Example:
        >>> import mppkit as mpp
        >>> jump = mpp.parameter("jump", mpp.Laplace(mu=0, b=1))
    """

    mu: Finite
    b: Positive

    @staticmethod
    def log_density(value: float, mu: float, b: float) -> float:
        return -abs(value - mu) / b - math.log(2.0 * b)

    @staticmethod
    def draw(random: RandomSource, mu: float, b: float) -> float:
        return mu + b * (special.standard_exponential(random) - special.standard_exponential(random))

    @staticmethod
    def tails(value: float, mu: float, b: float) -> Tails:
        return special.symmetric_tails(value - mu, math.exp(-abs(value - mu) / b) / 2.0)
