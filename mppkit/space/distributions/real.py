"""Distributions on the whole real line."""

import math
from typing import Any, Self

import numpy as np

from mppkit.parts.fields import Finite, Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Distribution, Tails
from mppkit.space.distributions.rescaling import relocate


def normal_log_density(value: float, mean: float, sd: float) -> float:
    """The log density of `move.normal(mean, sd)`."""
    return -0.5 * ((value - mean) / sd) ** 2 - math.log(sd * math.sqrt(2.0 * math.pi))


class Normal(Distribution):
    """With mean `mu` and standard deviation `sigma`, or precision `tau`."""

    mu: Finite = 0.0
    sigma: Positive = 1.0

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        return relocate(objects, mark, (self.mu, self.sigma), (moved.mu, moved.sigma))

    @staticmethod
    def from_others(tau: Any) -> dict[str, Any]:
        return {"sigma": tau**-0.5}

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        return normal_log_density(value, mu, sigma)

    @staticmethod
    def draw(random: Any, mu: float, sigma: float) -> float:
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


def standard_student(random: Any, nu: float) -> float:
    return random.normal(0.0, 1.0) * math.sqrt(nu / 2.0 / special.standard_gamma(random, nu / 2.0))


class StudentT(Distribution):
    """Student's t with `nu` degrees of freedom, about `mu` and with scale `sigma`."""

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
    def draw(random: Any, nu: float, mu: float, sigma: float) -> float:
        return mu + sigma * standard_student(random, nu)

    @staticmethod
    def tails(value: float, nu: float, mu: float, sigma: float) -> Tails:
        return special.symmetric_tails(
            value - mu, special.folded_student_tails((value - mu) / sigma, nu)[1] / 2.0
        )


def cauchy_log_density(value: float, scale: float) -> float:
    return -2.0 * math.log(math.hypot(1.0, value / scale)) - math.log(math.pi * scale)


class Cauchy(Distribution):
    """With median `alpha`, and quartiles `beta` to either side."""

    alpha: Finite
    beta: Positive

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        return cauchy_log_density(value - alpha, beta)

    @staticmethod
    def draw(random: Any, alpha: float, beta: float) -> float:
        return alpha + beta * math.tan(random.uniform(-math.pi / 2.0, math.pi / 2.0))

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return math.atan2(beta, alpha - value) / math.pi, math.atan2(beta, value - alpha) / math.pi


class Laplace(Distribution):
    """An exponential with mean `b`, to either side of `mu`."""

    mu: Finite
    b: Positive

    @staticmethod
    def log_density(value: float, mu: float, b: float) -> float:
        return -abs(value - mu) / b - math.log(2.0 * b)

    @staticmethod
    def draw(random: Any, mu: float, b: float) -> float:
        return mu + b * (special.standard_exponential(random) - special.standard_exponential(random))

    @staticmethod
    def tails(value: float, mu: float, b: float) -> Tails:
        return special.symmetric_tails(value - mu, math.exp(-abs(value - mu) / b) / 2.0)
