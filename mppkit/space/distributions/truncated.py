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
from mppkit.space.distributions.base import Distribution, Prepared, RandomSource, Tails
from mppkit.space.distributions.real import Normal
from mppkit.space.distributions.scipy_stats import Law

TRIES = 30
LEAST_MASS = 1e-290  # below it, a share of the mass would lose digits


@cache
def _log_density(whole_log_density: Callable) -> Callable:
    def log_density(value: float, for_density: Bundle, low: float, high: float, log_mass: float) -> float:
        if not low <= value <= high:
            return -math.inf
        return whole_log_density(value, *unpack(for_density)) - log_mass

    return log_density


@cache
def _draw(whole_draw: Callable, tails: Callable) -> Callable:
    def is_past(value: float, for_tails: Bundle, side: int, target: float) -> bool:
        below, above = tails(value, *unpack(for_tails))
        return above < target if side else below > target

    def draw(
        random: RandomSource,
        for_draw: Bundle,
        for_tails: Bundle,
        low: float,
        high: float,
        side: int,
        least: float,
        most: float,
    ) -> float:
        """Draw by rejection or, where that fails, by inverting the tail on this `side`. Either is exact."""
        for _ in range(TRIES):
            value = whole_draw(random, *unpack(for_draw))
            if low <= value <= high:
                return value
        target = random.uniform(least, most)
        step = 1.0
        while True:  # step outwards until both ends are finite, and then bisect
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
    """The base class of truncated distributions. A subclass has the fields `lower` and `upper`."""

    other_names = {"low": "lower", "high": "upper"}

    def whole(self) -> Any:
        """Return the distribution before it is truncated."""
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
        lower = vars(self)["lower"]
        upper = vars(self)["upper"]
        if lower is not None:
            low = max(low, lower)
        if upper is not None:
            high = min(high, upper)
        return low, high

    def _kept(self, whole: Any) -> dict[str, Any]:
        """Return the constants that describe the range that is kept.

        `side` is 0 for the lower tail and 1 for the upper, whichever is smaller and so keeps its digits.
        `least` and `most` are that tail's probabilities at the two ends of the range.
        """
        low, high = self.support()
        below_low, above_low = _tails(whole, low)
        below_high, above_high = _tails(whole, high)
        side = int(below_low > 0.5)
        least, most = (above_high, above_low) if side else (below_low, below_high)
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
    """Another distribution, restricted to the range from `lower` to `upper`.

    Either end may be left out, and either may be a parameter. Draws are exact even far out in a tail.

    Attributes:
        dist: the distribution to restrict. It may be one of SciPy's, but not `VonMises`, `Categorical`,
            `Dirichlet` or one that is truncated already.
        lower: the lower end, if any.
        upper: the upper end, if any.

    Example:
        >>> import mppkit as mpp
        >>> mpp.Truncated(mpp.LogNormal(mu=2, sigma=0.5), upper=40).support()
        (0.0, 40.0)
    """

    dist: Law
    lower: float | None = None
    upper: float | None = None

    def whole(self) -> Distribution:
        return self.dist


class TruncatedNormal(_Cut):
    """The normal distribution, restricted to the range from `lower` to `upper`.

    Either end may be left out, and either may be a parameter.

    Attributes:
        mu: the mean of the normal before it is restricted.
        sigma: its standard deviation.
        lower: the lower end, if any.
        upper: the upper end, if any.

    Example:
        >>> import mppkit as mpp
        >>> width = mpp.parameter("width", mpp.TruncatedNormal(mu=5, sigma=2, lower=0))
    """

    type_name = "truncatednormal"
    mu: Finite = 0.0
    sigma: Positive = 1.0
    lower: float | None = None
    upper: float | None = None

    def whole(self) -> Distribution:
        return _normal(self.mu, self.sigma)


@lru_cache(maxsize=256)
def _normal(mu: float, sigma: float) -> Normal:
    """Make a normal without validation, since the infinite ends of priors may stand for its arguments."""
    return Normal.model_construct(mu=mu, sigma=sigma)
