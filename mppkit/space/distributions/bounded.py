"""Distributions with two ends."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from mppkit.parts.fields import Finite, NonNegative, Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Argument, Distribution, Prepared, RandomSource, Shares, Tails


def uniform_log_density(value: float, low: float, high: float) -> float:
    """Return the log density of a draw from `move.uniform(low, high)`, for use in a kernel.

    Args:
        value: the draw. Outside the range, the result is minus infinity.
        low: the lower end of the range.
        high: the upper end.

    Example:
        >>> round(uniform_log_density(1.0, 0.0, 4.0), 3)
        -1.386
    """
    return -math.log(high - low) if low <= value <= high else -math.inf


class Uniform(Distribution):
    """The uniform distribution from `low` to `high`.

    PyMC's names `lower` and `upper` work too. A mark whose two ends are equal is a constant.

    Attributes:
        low: the lower end.
        high: the upper end.

    Example:
        >>> import mppkit as mpp
        >>> Disc = mpp.object_type("disc", radius=mpp.Uniform(4, 12))
    """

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

    def quantiles(self, shares: Shares) -> Any:
        return self.low + np.multiply(shares, self.high - self.low)

    @staticmethod
    def log_density(value: float, low: float, high: float) -> float:
        return -math.log(high - low) if low <= value <= high and low < high else -math.inf

    @staticmethod
    def draw(random: RandomSource, low: float, high: float) -> float:
        return random.uniform(low, high)

    @staticmethod
    def tails(value: float, low: float, high: float) -> Tails:
        return (value - low) / (high - low), (high - value) / (high - low)


class LogUniform(Distribution):
    """The distribution whose logarithm is uniform, from `lower` to `upper`.

    Each factor of ten is equally likely, which suits a scale whose order of magnitude is unknown.

    Attributes:
        lower: the lower end, above 0. It may also be called `low`.
        upper: the upper end. It may also be called `high`.

    Example:
        >>> import mppkit as mpp
        >>> flux = mpp.parameter("flux", mpp.LogUniform(1, 1000))
    """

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

    def quantiles(self, shares: Shares) -> Any:
        return self.lower * np.power(self.upper / self.lower, shares)

    @staticmethod
    def log_density(value: float, lower: float, upper: float) -> float:
        return -math.log(value * math.log(upper / lower)) if lower <= value <= upper else -math.inf

    @staticmethod
    def draw(random: RandomSource, lower: float, upper: float) -> float:
        return min(lower * math.exp(random.uniform(0.0, math.log(upper / lower))), upper)

    @staticmethod
    def tails(value: float, lower: float, upper: float) -> Tails:
        whole = math.log(upper / lower)
        return math.log(value / lower) / whole, math.log(upper / value) / whole


class Beta(Distribution):
    """The beta distribution, between 0 and 1, with mean `alpha` / (`alpha` + `beta`).

    You may give its mean `mu` and standard deviation `sigma` instead.

    Attributes:
        alpha: the first shape parameter. Larger values move it towards 1.
        beta: the second shape parameter. Larger values move it towards 0.

    Example:
        >>> import mppkit as mpp
        >>> share = mpp.parameter("share", mpp.Beta(alpha=2, beta=5))
    """

    alpha: Positive
    beta: Positive

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @staticmethod
    def from_others(mu: Argument, sigma: Argument) -> dict[str, Argument]:
        total = mu * (1 - mu) / sigma**2 - 1
        return {"alpha": mu * total, "beta": (1 - mu) * total}

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not 0.0 < value < 1.0:
            return -math.inf
        log_constant = math.lgamma(alpha + beta) - math.lgamma(alpha) - math.lgamma(beta)
        return log_constant + (alpha - 1.0) * math.log(value) + (beta - 1.0) * math.log1p(-value)

    @staticmethod
    def draw(random: RandomSource, alpha: float, beta: float) -> float:
        ours = special.standard_gamma(random, alpha)
        return ours / (ours + special.standard_gamma(random, beta))

    @staticmethod
    def tails(value: float, alpha: float, beta: float) -> Tails:
        return special.beta_tails(value, 1.0 - value, alpha, beta)


class VonMises(Prepared):
    """The von Mises distribution of an angle from -pi to pi.

    Moves wrap round from pi to -pi.

    Attributes:
        mu: the mean direction, in radians.
        kappa: the concentration. With 0 it is uniform, and a large one gives a variance of about
            1 / `kappa`.

    Example:
        >>> import mppkit as mpp
        >>> Arrow = mpp.object_type("arrow", heading=mpp.VonMises(mu=0, kappa=4))
    """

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
        if not abs(value) <= math.pi:
            return -math.inf
        return log_peak - 2.0 * kappa * math.sin((value - mu) / 2.0) ** 2

    @staticmethod
    def draw(random: RandomSource, mu: float, kappa: float) -> float:
        """Draw by rejection: from a uniform or, since sin(x / 2) >= x / pi up to pi, from a normal."""
        while True:
            if kappa < 0.5:
                turn = random.uniform(-math.pi, math.pi)
                envelope = 0.0
            else:
                turn = random.normal(0.0, math.pi / (2.0 * math.sqrt(kappa)))
                envelope = (turn / math.pi) ** 2
            deficit = 2.0 * kappa * (math.sin(turn / 2.0) ** 2 - envelope)
            if abs(turn) <= math.pi and special.standard_exponential(random) >= deficit:
                return (mu + turn + math.pi) % (2.0 * math.pi) - math.pi
