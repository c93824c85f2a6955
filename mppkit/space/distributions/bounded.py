"""Distributions with two ends."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from mppkit.parts.fields import Finite, NonNegative, Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Distribution, Prepared, Tails


def uniform_log_density(value: float, low: float, high: float) -> float:
    """The log density of `move.uniform(low, high)`: minus infinity outside that range."""
    return -math.log(high - low) if low <= value <= high else -math.inf


class Uniform(Distribution):
    """Uniform from `low` to `high`, or `lower` to `upper`. As a mark with equal ends, it is a constant."""

    other_names = {"lower": "low", "upper": "high"}
    low: Finite
    high: Finite

    if TYPE_CHECKING:  # which would otherwise ask for the ends by name

        def __init__(self, *values: Any, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 0 <= self.high - self.low < math.inf:
            raise ValueError(f"needs finite ends with low <= high, not {self.low:g} and {self.high:g}")
        return self

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def quantiles(self, shares: Any) -> Any:
        return self.low + np.multiply(shares, self.high - self.low)

    @staticmethod
    def log_density(value: float, low: float, high: float) -> float:
        return -math.log(high - low) if low <= value <= high and low < high else -math.inf

    @staticmethod
    def draw(random: Any, low: float, high: float) -> float:
        return random.uniform(low, high)

    @staticmethod
    def tails(value: float, low: float, high: float) -> Tails:
        return (value - low) / (high - low), (high - value) / (high - low)


class LogUniform(Distribution):
    """Its logarithm is uniform, so each factor of ten from `lower` to `upper` is as likely."""

    type_name = "loguniform"
    other_names = {"low": "lower", "high": "upper"}
    lower: Positive
    upper: Positive

    if TYPE_CHECKING:

        def __init__(self, *values: Any, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 1 < self.upper / self.lower < math.inf:
            raise ValueError(f"needs lower < upper, not {self.lower:g} and {self.upper:g}")
        return self

    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def quantiles(self, shares: Any) -> Any:
        return self.lower * np.power(self.upper / self.lower, shares)

    @staticmethod
    def log_density(value: float, lower: float, upper: float) -> float:
        return -math.log(value * math.log(upper / lower)) if lower <= value <= upper else -math.inf

    @staticmethod
    def draw(random: Any, lower: float, upper: float) -> float:
        return min(lower * math.exp(random.uniform(0.0, math.log(upper / lower))), upper)

    @staticmethod
    def tails(value: float, lower: float, upper: float) -> Tails:
        whole = math.log(upper / lower)
        return math.log(value / lower) / whole, math.log(upper / value) / whole


class Beta(Distribution):
    """Between 0 and 1, with mean `alpha` / (`alpha` + `beta`). Or give that mean, `mu`, and `sigma`."""

    alpha: Positive
    beta: Positive

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @staticmethod
    def from_others(mu: Any, sigma: Any) -> dict[str, Any]:
        total = mu * (1 - mu) / sigma**2 - 1
        return {"alpha": mu * total, "beta": (1 - mu) * total}

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not 0.0 < value < 1.0:
            return -math.inf
        scale = math.lgamma(alpha + beta) - math.lgamma(alpha) - math.lgamma(beta)
        return scale + (alpha - 1.0) * math.log(value) + (beta - 1.0) * math.log1p(-value)

    @staticmethod
    def draw(random: Any, alpha: float, beta: float) -> float:
        ours = special.standard_gamma(random, alpha)
        return ours / (ours + special.standard_gamma(random, beta))

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return special.beta_tails(value, 1.0 - value, alpha, beta)


class VonMises(Prepared):
    """An angle from -pi to pi, gathered about `mu` with concentration `kappa`."""

    type_name = "vonmises"
    is_circular = True
    mu: Finite = 0.0
    kappa: NonNegative = 1.0

    def support(self) -> tuple[float, float]:
        return -math.pi, math.pi

    def constants(self) -> dict[str, Any]:
        from scipy.special import i0e

        return {"log_peak": -math.log(math.tau * i0e(self.kappa))}

    @staticmethod
    def log_density(value: float, mu: float, kappa: float, log_peak: float) -> float:
        return (
            log_peak - 2.0 * kappa * math.sin((value - mu) / 2.0) ** 2 if abs(value) <= math.pi else -math.inf
        )

    @staticmethod
    def draw(random: Any, mu: float, kappa: float) -> float:
        """By rejection: from a uniform or, as sin(x / 2) >= x / pi up to pi, from a normal."""
        while True:
            if kappa < 0.5:
                turn, envelope = random.uniform(-math.pi, math.pi), 0.0
            else:
                turn = random.normal(0.0, math.pi / (2.0 * math.sqrt(kappa)))
                envelope = (turn / math.pi) ** 2
            deficit = 2.0 * kappa * (math.sin(turn / 2.0) ** 2 - envelope)
            if abs(turn) <= math.pi and special.standard_exponential(random) >= deficit:
                return (mu + turn + math.pi) % (2.0 * math.pi) - math.pi
