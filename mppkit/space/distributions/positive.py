"""Distributions of positive numbers."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from mppkit.parts.fields import Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Argument, Distribution, RandomSource, Tails
from mppkit.space.distributions.real import (
    cauchy_log_density,
    normal_log_density,
    standard_student,
    student_log_density,
)
from mppkit.space.distributions.rescaling import relocate

_LOG_ROOT = 0.5 * math.log(2 * math.pi)


class _Positive(Distribution, abstract=True):
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf


class HalfNormal(_Positive):
    """The half-normal distribution: the absolute value of a normal with mean 0.

    Attributes:
        sigma: the standard deviation of that normal.

    Example:
        >>> import mppkit as mpp
        >>> noise = mpp.parameter("noise", mpp.HalfNormal(sigma=5))
    """

    type_name = "halfnormal"
    sigma: Positive = 1.0

    @staticmethod
    def log_density(value: float, sigma: float) -> float:
        return math.log(2.0) + normal_log_density(value, 0.0, sigma) if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: RandomSource, sigma: float) -> float:
        return abs(random.normal(0.0, sigma))

    @staticmethod
    def tails(value: float, sigma: float) -> Tails:
        scaled = value / (sigma * math.sqrt(2.0))
        return math.erf(scaled), math.erfc(scaled)


class HalfStudentT(_Positive):
    """The half-t distribution: the absolute value of a Student's t about 0.

    Attributes:
        nu: the degrees of freedom. Smaller values give a heavier tail.
        sigma: the scale.

    Example:
        >>> import mppkit as mpp
        >>> spread = mpp.parameter("spread", mpp.HalfStudentT(nu=3, sigma=2))
    """

    type_name = "halfstudentt"
    nu: Positive
    sigma: Positive = 1.0

    @staticmethod
    def log_density(value: float, nu: float, sigma: float) -> float:
        return math.log(2.0) + student_log_density(value, nu, sigma) if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: RandomSource, nu: float, sigma: float) -> float:
        return sigma * abs(standard_student(random, nu))

    @staticmethod
    def tails(value: float, nu: float, sigma: float) -> Tails:
        return special.folded_student_tails(value / sigma, nu)


class HalfCauchy(_Positive):
    """The half-Cauchy distribution: the absolute value of a Cauchy about 0.

    Attributes:
        beta: the scale, which is also the median.

    Example:
        >>> import mppkit as mpp
        >>> spread = mpp.parameter("spread", mpp.HalfCauchy(beta=2))
    """

    type_name = "halfcauchy"
    beta: Positive

    @staticmethod
    def log_density(value: float, beta: float) -> float:
        return math.log(2.0) + cauchy_log_density(value, beta) if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: RandomSource, beta: float) -> float:
        return beta * math.tan(random.uniform(0.0, math.pi / 2.0))

    @staticmethod
    def tails(value: float, beta: float) -> Tails:
        return 2.0 / math.pi * math.atan2(value, beta), 2.0 / math.pi * math.atan2(beta, value)


class LogNormal(_Positive):
    """The log-normal distribution, whose logarithm is normal.

    Attributes:
        mu: the mean of the natural logarithm. The median is exp(`mu`).
        sigma: the standard deviation of the logarithm.

    Example:
        >>> import mppkit as mpp
        >>> Star = mpp.object_type("star", flux=mpp.LogNormal(mu=7, sigma=0.5))
    """

    type_name = "lognormal"
    mu: float = Field(0.0, ge=-700, le=700)
    sigma: Positive = 1.0

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        return relocate(objects, mark, (self.mu, self.sigma), (moved.mu, moved.sigma), in_logs=True)

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        if not value > 0.0:
            return -math.inf
        log = math.log(value)
        return -0.5 * ((log - mu) / sigma) ** 2 - log - math.log(sigma) - _LOG_ROOT

    @staticmethod
    def draw(random: RandomSource, mu: float, sigma: float) -> float:
        return special.capped_exp(random.normal(mu, sigma))

    @staticmethod
    def tails(value: float, mu: float, sigma: float) -> Tails:
        return special.normal_tails((math.log(value) - mu) / sigma)


class Exponential(_Positive):
    """The exponential distribution with rate `lam`.

    You may give its mean `scale` instead, which is 1 / `lam`.

    Attributes:
        lam: the rate.

    Example:
        >>> import mppkit as mpp
        >>> mpp.Exponential(scale=4).lam
        0.25
    """

    lam: Positive = 1.0

    @staticmethod
    def from_others(scale: Argument) -> dict[str, Argument]:
        return {"lam": 1 / scale}

    @staticmethod
    def log_density(value: float, lam: float) -> float:
        return math.log(lam) - lam * value if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: RandomSource, lam: float) -> float:
        return special.standard_exponential(random) / lam

    @staticmethod
    def tails(value: float, lam: float) -> Tails:
        return special.exponential_tails(lam * value)


class Gamma(_Positive):
    """The gamma distribution with shape `alpha` and rate `beta`.

    You may give its mean `mu` and standard deviation `sigma` instead.

    Attributes:
        alpha: the shape.
        beta: the rate, which is 1 / scale. The mean is `alpha` / `beta`.

    Example:
        >>> import mppkit as mpp
        >>> prior = mpp.Gamma(mu=6, sigma=2)
        >>> prior.alpha, prior.beta
        (9.0, 1.5)
    """

    alpha: Positive
    beta: Positive

    @staticmethod
    def from_others(mu: Argument, sigma: Argument) -> dict[str, Argument]:
        return {"alpha": (mu / sigma) ** 2, "beta": mu / sigma**2}

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        """Match the rough mean and standard deviation of the logarithm. The move is exact even so."""
        old = math.log(self.alpha / self.beta), self.alpha**-0.5
        new = math.log(moved.alpha / moved.beta), moved.alpha**-0.5
        return relocate(objects, mark, old, new, in_logs=True)

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not value > 0.0:
            return -math.inf
        return alpha * math.log(beta) - math.lgamma(alpha) + (alpha - 1.0) * math.log(value) - beta * value

    @staticmethod
    def draw(random: RandomSource, alpha: float, beta: float) -> float:
        return special.standard_gamma(random, alpha) / beta

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return special.gamma_tails(beta * value, alpha)


class InverseGamma(_Positive):
    """The inverse gamma distribution, whose reciprocal is `Gamma(alpha, beta)`.

    You may give its own mean `mu` and standard deviation `sigma` instead.

    Attributes:
        alpha: the shape.
        beta: the scale.

    Example:
        >>> import mppkit as mpp
        >>> variance = mpp.parameter("variance", mpp.InverseGamma(alpha=3, beta=2))
    """

    type_name = "inversegamma"
    alpha: Positive
    beta: Positive = 1.0

    @staticmethod
    def from_others(mu: Argument, sigma: Argument) -> dict[str, Argument]:
        return {"alpha": 2 + (mu / sigma) ** 2, "beta": mu * (1 + (mu / sigma) ** 2)}

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not value > 0.0:
            return -math.inf
        return alpha * math.log(beta) - math.lgamma(alpha) - (alpha + 1.0) * math.log(value) - beta / value

    @staticmethod
    def draw(random: RandomSource, alpha: float, beta: float) -> float:
        return min(beta / special.standard_gamma(random, alpha), 1e300)

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        above, below = special.gamma_tails(beta / value, alpha)
        return below, above


class Weibull(_Positive):
    """The Weibull distribution with shape `alpha` and scale `beta`.

    The probability of a value above x is exp(-(x / `beta`) ^ `alpha`).

    Attributes:
        alpha: the shape. With 1 it is an exponential distribution.
        beta: the scale.

    Example:
        >>> import mppkit as mpp
        >>> Tree = mpp.object_type("tree", diameter=mpp.Weibull(alpha=2, beta=30))
    """

    alpha: Positive
    beta: Positive

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not value > 0.0:
            return -math.inf
        log_power = alpha * (math.log(value) - math.log(beta))
        return math.log(alpha) - math.log(value) + log_power - special.capped_exp(log_power)

    @staticmethod
    def draw(random: RandomSource, alpha: float, beta: float) -> float:
        return max(beta * special.standard_exponential(random) ** (1.0 / alpha), 1e-300)

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return special.exponential_tails(special.capped_exp(alpha * (math.log(value) - math.log(beta))))


class Pareto(Distribution):
    """The Pareto distribution: a power law from `m` upwards.

    The probability of a value above x is (`m` / x) ^ `alpha`.

    Attributes:
        alpha: the exponent. Smaller values give a heavier tail.
        m: the smallest value.

    Example:
        >>> import mppkit as mpp
        >>> Star = mpp.object_type("star", flux=mpp.Pareto(alpha=1.5, m=100))
    """

    alpha: Positive
    m: Positive

    def support(self) -> tuple[float, float]:
        return self.m, math.inf

    @staticmethod
    def log_density(value: float, alpha: float, m: float) -> float:
        return math.log(alpha / value) + alpha * math.log(m / value) if value >= m else -math.inf

    @staticmethod
    def draw(random: RandomSource, alpha: float, m: float) -> float:
        return m * math.exp(min(special.standard_exponential(random) / alpha, 600.0))

    @staticmethod
    def tails(value: float, alpha: float, m: float) -> Tails:
        return special.exponential_tails(alpha * math.log(value / m))
