"""Distributions that are cut off below, above or both."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Self

from pydantic import model_validator

from mppkit.compiler.bundle import Bundle, bundled
from mppkit.compiler.primitives import unpack
from mppkit.errors import FieldError
from mppkit.parts.fields import Finite, Positive
from mppkit.space.distributions.base import Distribution, Prepared, Tails
from mppkit.space.distributions.real import Normal
from mppkit.space.distributions.scipy_stats import Law

TRIES = 30
LEAST_MASS = 1e-290  # below it, a share of the mass would lose digits


@cache
def _log_density(whole_log_density: Callable) -> Callable:
    def log_density(value: float, for_density: Any, low: float, high: float, log_mass: float) -> float:
        return (
            whole_log_density(value, *unpack(for_density)) - log_mass if low <= value <= high else -math.inf
        )

    return log_density


@cache
def _draw(whole_draw: Callable, tails: Callable) -> Callable:
    def is_past(value: float, for_tails: Any, side: int, target: float) -> bool:
        below, above = tails(value, *unpack(for_tails))
        return above < target if side else below > target

    def draw(
        random: Any,
        for_draw: Any,
        for_tails: Any,
        low: float,
        high: float,
        side: int,
        least: float,
        most: float,
    ) -> float:
        """By rejection or, where that fails, by inverting the tail on this `side`. Either is exact."""
        for _ in range(TRIES):
            value = whole_draw(random, *unpack(for_draw))
            if low <= value <= high:
                return value
        target, step = random.uniform(least, most), 1.0
        while True:
            if high == math.inf:
                value = low + step
            elif low == -math.inf:
                value = high - step
            else:
                value = low / 2.0 + high / 2.0
                if not low < value < high:
                    return value
            step = min(2.0 * step, 1e300)
            if value > 1e300 or (value > -1e300 and is_past(value, for_tails, side, target)):
                high = value
            else:
                low = value

    return draw


class _Cut(Prepared, abstract=True):
    """A subclass has the fields `lower` and `upper`."""

    other_names = {"low": "lower", "high": "upper"}

    def whole(self) -> Any:
        """The distribution before it is cut."""
        raise NotImplementedError

    @property
    def log_density(self) -> Callable:  # type: ignore[override]
        return _log_density(self.whole().log_density)

    @property
    def draw(self) -> Callable:  # type: ignore[override]
        whole = self.whole()
        return _draw(whole.draw, whole.tails)

    @model_validator(mode="after")
    def _can_be_cut(self) -> Self:
        whole = self.whole()
        if whole.tails is None:
            raise ValueError(f"'{whole.type_name}' cannot be truncated, as it has no `tails`")
        if whole.shape or whole.initial is not None:
            raise ValueError("give `shape` and `initial` to the truncated distribution, not to the inner one")
        self._kept(whole)
        return self

    def support(self) -> tuple[float, float]:
        low, high = self.whole().support()
        lower, upper = vars(self)["lower"], vars(self)["upper"]
        return low if lower is None else max(low, lower), high if upper is None else min(high, upper)

    def _kept(self, whole: Any) -> dict[str, Any]:
        """The ends, and the least and most that the smaller tail, on its `side`, holds between them."""
        low, high = self.support()
        at_low, at_high = _tails(whole, low), _tails(whole, high)
        side = int(at_low[0] > 0.5)
        least, most = (at_high[1], at_low[1]) if side else (at_low[0], at_high[0])
        if not most - least > LEAST_MASS:
            raise FieldError(f"'{whole.type_name}' has no probability from {low:g} to {high:g}")
        return {
            "low": low,
            "high": high,
            "side": side,
            "least": least,
            "most": most,
            "log_mass": math.log(most - least),
        }

    def constants(self) -> dict[str, Any]:
        whole = self.whole()
        functions = {"for_density": whole.log_density, "for_draw": whole.draw, "for_tails": whole.tails}
        return self._kept(whole) | {name: _bundle(whole, function) for name, function in functions.items()}


def _tails(whole: Any, value: float) -> Tails:
    low, high = whole.support()
    if low < value < high:
        return whole.tails(value, *whole.arguments(whole.tails))
    return (0.0, 1.0) if value <= low else (1.0, 0.0)


def _bundle(whole: Distribution, function: Callable) -> Bundle:
    return bundled({f"argument_{k}": value for k, value in enumerate(whole.arguments(function))})


class Truncated(_Cut):
    """The distribution `dist`, given that it lies from `lower` to `upper`. Either end may be left out."""

    dist: Law
    lower: float | None = None
    upper: float | None = None

    def whole(self) -> Distribution:
        return self.dist


class TruncatedNormal(_Cut):
    """`Normal(mu, sigma)`, given that it lies from `lower` to `upper`. Either end may be left out."""

    type_name = "truncatednormal"
    mu: Finite = 0.0
    sigma: Positive = 1.0
    lower: float | None = None
    upper: float | None = None

    def whole(self) -> Distribution:
        return _normal(self.mu, self.sigma)


@lru_cache(maxsize=256)
def _normal(mu: float, sigma: float) -> Normal:
    """Unchecked, since the ends of priors may stand for its arguments."""
    return Normal.model_construct(mu=mu, sigma=sigma)
