"""Priors that suit data in any units."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, model_validator

import mppkit as mpp

__all__ = ["LogLogistic", "Stretches", "UnknownIntensity"]


def _below(value: float, median: float, spread: float) -> float:
    return 1.0 / (1.0 + math.exp(min(math.log(median / value) / spread, 700.0)))


class LogLogistic(mpp.Prepared):
    """Its logarithm is logistic, with scale `spread`, and it is cut off at `low` and `high`."""

    median: mpp.Positive
    spread: mpp.Positive
    low: mpp.Positive
    high: mpp.Positive

    if TYPE_CHECKING:  # which would otherwise ask for every field by name

        def __init__(self, *values: Any, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"needs low < high, not {self.low:g} and {self.high:g}")
        return self

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def constants(self) -> dict[str, float]:
        below_low = _below(self.low, self.median, self.spread)
        return {"below_low": below_low, "kept": _below(self.high, self.median, self.spread) - below_low}

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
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
        random: Any, median: float, spread: float, low: float, high: float, below_low: float, kept: float
    ) -> float:
        share = random.uniform(below_low, below_low + kept)
        return min(max(median * (share / (1.0 - share)) ** spread, low), high)


def _signed_share(value: float, spread: float) -> float:
    score = math.log(value) / spread
    return score / math.sqrt(2.0 + score * score)


class Stretches(mpp.Prepared):
    """Factors near 1, from `low` to `high`. Their log is Student's t, with two degrees of freedom.

    So one object may be far wider than the rest, however alike those are.
    """

    spread: mpp.Positive
    low: float = Field(1 / 3, gt=0, lt=1)
    high: float = Field(3.0, gt=1)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def constants(self) -> dict[str, float]:
        return {"least": _signed_share(self.low, self.spread), "most": _signed_share(self.high, self.spread)}

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        return mpp.rescale(objects, mark, moved.spread / self.spread, in_logs=True)

    @staticmethod
    def log_density(value: float, spread: float, low: float, high: float, least: float, most: float) -> float:
        if not low <= value <= high:
            return -math.inf
        square = 2.0 + (math.log(value) / spread) ** 2
        kept = (most - least) / 2
        return -math.log(square * math.sqrt(square) * spread * value * kept)

    @staticmethod
    def draw(random: Any, spread: float, low: float, high: float, least: float, most: float) -> float:
        share = random.uniform(least, most)
        return min(max(math.exp(spread * share * math.sqrt(2.0 / (1.0 - share * share))), low), high)


class UnknownIntensity(mpp.Intensity):
    """An intensity that is the parameter `density`. A priori, the data's box holds about `count` objects."""

    count: mpp.Positive = 20.0

    def for_data(self, data: mpp.Data) -> Self:
        if "beta" in self.model_fields_set:
            return self
        area = math.prod(high - low for low, high in zip(data.bounds[::2], data.bounds[1::2], strict=True))
        return self.replace(beta=mpp.parameter("density", mpp.Exponential(lam=area / self.count)))
