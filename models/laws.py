"""Priors that suit data in any units."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

import mppkit as mpp

__all__ = ["LogLogistic", "Stretches", "UnknownIntensity"]


def _below(value: float, median: float, spread: float) -> float:
    """Return the log-logistic distribution function, before it is cut off."""
    return 1.0 / (1.0 + math.exp(min(math.log(median / value) / spread, 700.0)))


class LogLogistic(mpp.Prepared):
    """A distribution of positive values whose logarithm is logistic, cut off at both ends.

    Its tails are heavy, so it suits a scale that is only roughly known.

    Attributes:
        median: the median, before it is cut off.
        spread: the scale of the logarithm.
        low: the smallest value.
        high: the largest value.

    Example:
        >>> LogLogistic(median=5, spread=0.5, low=1, high=100).support()
        (1.0, 100.0)
    """

    median: mpp.Positive
    spread: mpp.Positive
    low: mpp.Positive
    high: mpp.Positive

    if TYPE_CHECKING:  # a type checker would otherwise refuse positional arguments

        def __init__(self, *values: object, **fields: object) -> None: ...

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"needs low < high, not {self.low:g} and {self.high:g}")
        return self

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def constants(self) -> dict[str, float]:
        """Return the probabilities below `low` and between the ends, for the compiled functions."""
        below_low = _below(self.low, self.median, self.spread)
        return {"below_low": below_low, "kept": _below(self.high, self.median, self.spread) - below_low}

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        """Move a mark of some objects to the same quantiles of `moved`. Return the log Jacobian."""
        factor = moved.spread / self.spread
        shift = math.log(moved.median) - factor * math.log(self.median)
        return mpp.rescale(objects, mark, factor, shift, in_logs=True)

    @staticmethod
    def log_density(
        value: float, median: float, spread: float, low: float, high: float, kept: float
    ) -> float:
        if not low <= value <= high:
            return -math.inf
        share = _below(min(value, median * median / value), median, spread)  # by symmetry, in the lower tail
        return math.log(share * (1.0 - share) / (spread * value * kept))

    @staticmethod
    def draw(
        random: np.random.Generator,
        median: float,
        spread: float,
        low: float,
        high: float,
        below_low: float,
        kept: float,
    ) -> float:
        share = random.uniform(below_low, below_low + kept)
        return min(max(median * (share / (1.0 - share)) ** spread, low), high)


def _signed_share(value: float, spread: float) -> float:
    """Return 2 F - 1, where F is the distribution function of `Stretches` before it is cut off."""
    score = math.log(value) / spread
    return score / math.sqrt(2.0 + score * score)


class Stretches(mpp.Prepared):
    """A distribution of factors near 1, whose logarithm is Student's t with two degrees of freedom.

    So one object may be far wider than the rest, however alike those are.

    Attributes:
        spread: the scale of the logarithm.
        low: the smallest factor.
        high: the largest factor.
    """

    spread: mpp.Positive
    low: float = Field(1 / 3, gt=0, lt=1)
    high: float = Field(3.0, gt=1)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def constants(self) -> dict[str, float]:
        """Return the signed shares of the two ends, for the compiled functions."""
        return {"least": _signed_share(self.low, self.spread), "most": _signed_share(self.high, self.spread)}

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        """Move a mark of some objects to the same quantiles of `moved`. Return the log Jacobian."""
        return mpp.rescale(objects, mark, moved.spread / self.spread, in_logs=True)

    @staticmethod
    def log_density(value: float, spread: float, low: float, high: float, least: float, most: float) -> float:
        if not low <= value <= high:
            return -math.inf
        square = 2.0 + (math.log(value) / spread) ** 2
        kept = (most - least) / 2
        return -math.log(square * math.sqrt(square) * spread * value * kept)

    @staticmethod
    def draw(
        random: np.random.Generator, spread: float, low: float, high: float, least: float, most: float
    ) -> float:
        share = random.uniform(least, most)
        return min(max(math.exp(spread * share * math.sqrt(2.0 / (1.0 - share * share))), low), high)


class UnknownIntensity(mpp.Intensity):
    """An intensity that is inferred, as the parameter `density`, with an exponential prior.

    Attributes:
        count: the number of objects that the data's box is expected to hold, a priori.
    """

    count: mpp.Positive = 20.0

    def for_data(self, data: mpp.Data) -> Self:
        """Give `beta` a prior that suits the size of the data's box, unless it was given."""
        if "beta" in self.model_fields_set:
            return self
        area = math.prod(high - low for low, high in zip(data.bounds[::2], data.bounds[1::2], strict=True))
        return self.replace(beta=mpp.parameter("density", mpp.Exponential(lam=area / self.count)))
