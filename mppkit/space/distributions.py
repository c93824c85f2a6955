"""Distributions, for priors and for marks alike. They have the names and the parameters of PyMC's."""

import inspect
import keyword
import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_serializer, model_validator

from mppkit.common.limits import MOST_UNKNOWNS
from mppkit.errors import InputError
from mppkit.parts import DUMPER, Part, parser
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.spec import key_error
from mppkit.parts.unknowns import NAME, Unknown, corners
from mppkit.parts.wording import plain_name

_LOG_ROOT = 0.5 * math.log(2 * math.pi)
_SAMPLE = 501


class Distribution(Part, abstract=True):
    """The law of one real number. `shape` makes a prior an array of independent ones; `initial` starts it.

    A subclass has two static methods, whose further arguments are its fields: `log_density(value, ...)`,
    normalised and minus infinity where it is 0, and `draw(random, ...)`, which may call `random.uniform(low,
    high)` and `random.normal(mean, sd)`. They run as Python for a prior, and compiled for a mark.
    """

    kind = "distribution"
    takes_unknowns = True
    log_density: ClassVar[Callable[..., float]]
    draw: ClassVar[Callable[..., float]]
    other_names: ClassVar[dict[str, str]] = {}
    """Further names for fields."""

    shape: Annotated[
        tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(lambda n: np.ravel(n).tolist())
    ] = ()
    initial: Finite | None = None

    def __init__(self, *values: Any, **fields: Any) -> None:
        own = [name for name in type(self).model_fields if name not in Distribution.model_fields]
        if len(values) > len(own):
            raise InputError(f"{self.type_name} takes only {', '.join(own)}")
        super().__init__(**dict(zip(own, values, strict=False)), **fields)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # as in Spec

    @classmethod
    def _as_fields(cls, given: dict[str, Any]) -> dict[str, Any]:
        stated = set(map(plain_name, given))
        for other, name in cls.other_names.items():
            if {other, name} <= stated:
                raise key_error(other, f"give '{name}' or '{other}', not both")
        return {cls.other_names.get(plain_name(key), key): value for key, value in given.items()}

    def replace(self, **changes: Any) -> Self:
        return super().replace(**self._as_fields(changes))

    @model_serializer(mode="wrap")
    def _without_empty_shape(self, handler: Callable) -> dict[str, Any]:
        return {name: value for name, value in handler(self).items() if name != "shape" or value}

    def support(self) -> tuple[float, float]:
        """The lowest and the highest value that it can take."""
        return -math.inf, math.inf

    def widest_support(self) -> tuple[float, float]:
        """The same for any value of the parameters that it depends on."""
        extremes = corners(self.parameter_priors(), Distribution.widest_support)
        ends = np.array([self.with_values(values, checked=False).support() for values in extremes])
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def likely_ends(self) -> tuple[float, float]:
        """Just within the ends of the support or, where it has none, as far as a draw is likely to go."""
        (low, high), (least, most) = self.widest_support(), self.quantiles([0, 1]).tolist()
        gap = 1e-6 * (most - least)
        return low + gap if low > -math.inf else least, high - gap if high < math.inf else most

    def _arguments(self, function: Callable) -> list:
        return [getattr(self, name) for name in _further(function)]

    def log_densities(self, values: Any) -> float:
        """Of a number, or summed over an array."""
        arguments = self._arguments(self.log_density)
        if type(values) is float:
            return self.log_density(values, *arguments)
        return sum(self.log_density(value, *arguments) for value in np.ravel(values).tolist())

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        arguments = self._arguments(self.draw)
        return np.fromiter((self.draw(random, *arguments) for _ in range(count)), float, count)

    def quantiles(self, shares: Any) -> Any:
        """Roughly, from a fixed sample."""
        return np.interp(
            shares, np.linspace(0, 1, _SAMPLE), _sorted_sample(self, repr(self._arguments(self.draw)))
        )

    def first_value(self) -> Any:
        value = float(self.quantiles(0.5)) if self.initial is None else self.initial
        return np.full(self.shape, value) if self.shape else value


Law = Annotated[Distribution, parser("distribution"), DUMPER]


@cache
def _further(function: Callable) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


@lru_cache(maxsize=256)
def _sorted_sample(law: Distribution, values: str) -> np.ndarray:
    """Laws whose parameters have the same names are equal, so their `values` belong to the key."""
    return np.sort(law.sample(np.random.default_rng(0), _SAMPLE))


def parameter(name: str, prior: Distribution, shape: int | tuple[int, ...] = ()) -> Unknown:
    """A number, or an array of this shape, to be inferred. It appears under its name in `posterior`.

    >>> 2 * parameter("width", Uniform(1, 3)) + 1
    (2.0 * $width) + 1.0
    """
    if not isinstance(name, str) or not NAME.fullmatch(f"${name}") or keyword.iskeyword(name):
        raise InputError(
            f"a parameter's name should be a word of letters, digits and underscores, not {name!r}"
        )
    if not isinstance(prior, Distribution):
        raise InputError(f"the prior of '{name}' should be a distribution such as mpp.Normal(0, 1)")
    prior = prior.replace(shape=shape) if shape else prior
    if math.prod(prior.shape) > MOST_UNKNOWNS:
        raise InputError(f"'{name}' may hold at most {MOST_UNKNOWNS:,} numbers")
    low, high = prior.widest_support()
    if not low < np.ravel(prior.first_value())[0] < high:
        raise InputError(f"'{name}' should start strictly between {low:g} and {high:g}")
    if name in prior.parameter_priors():
        raise InputError(f"the prior of '{name}' depends on a parameter of the same name")
    return Unknown(f"${name}", prior.parameter_priors() | {name: prior})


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


def normal_log_density(value: float, mean: float, sd: float) -> float:
    """The log density of `move.normal(mean, sd)`."""
    return -0.5 * ((value - mean) / sd) ** 2 - math.log(sd * math.sqrt(2.0 * math.pi))


def uniform_log_density(value: float, low: float, high: float) -> float:
    """The log density of `move.uniform(low, high)`: minus infinity outside that range."""
    return -math.log(high - low) if low <= value <= high else -math.inf


class Normal(Distribution):
    """With mean `mu` and standard deviation `sigma`."""

    mu: Finite = 0.0
    sigma: Positive = 1.0

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        return normal_log_density(value, mu, sigma)

    @staticmethod
    def draw(random: Any, mu: float, sigma: float) -> float:
        return random.normal(mu, sigma)


class _Positive(Distribution, abstract=True):
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf


class HalfNormal(_Positive):
    """The size of a normal with mean 0 and standard deviation `sigma`."""

    type_name = "halfnormal"
    sigma: Positive = 1.0

    @staticmethod
    def log_density(value: float, sigma: float) -> float:
        return math.log(2.0) + normal_log_density(value, 0.0, sigma) if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: Any, sigma: float) -> float:
        return abs(random.normal(0.0, sigma))


class LogNormal(_Positive):
    """Its logarithm is normal, with mean `mu` and standard deviation `sigma`."""

    type_name = "lognormal"
    mu: float = Field(0.0, ge=-700, le=700)
    sigma: Positive = 1.0

    @staticmethod
    def log_density(value: float, mu: float, sigma: float) -> float:
        if not value > 0.0:
            return -math.inf
        log = math.log(value)
        return -0.5 * ((log - mu) / sigma) ** 2 - log - math.log(sigma) - _LOG_ROOT

    @staticmethod
    def draw(random: Any, mu: float, sigma: float) -> float:
        return math.exp(min(random.normal(mu, sigma), 700.0))


class Exponential(_Positive):
    """With rate `lam`, and so with mean 1 / `lam`."""

    lam: Positive = 1.0

    @staticmethod
    def log_density(value: float, lam: float) -> float:
        return math.log(lam) - lam * value if value >= 0.0 else -math.inf

    @staticmethod
    def draw(random: Any, lam: float) -> float:
        return -math.log(1.0 - random.uniform(0.0, 1.0)) / lam


def _standard_gamma(random: Any, alpha: float) -> float:
    """By Marsaglia and Tsang's method (2000), for alpha + 1, and then scaled down to alpha."""
    d = alpha + 2.0 / 3.0
    while True:
        x = random.normal(0.0, 1.0)
        v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and math.log(1.0 - random.uniform(0.0, 1.0)) < x * x / 2 + d - d * v + d * math.log(v):
            return max(d * v * (1.0 - random.uniform(0.0, 1.0)) ** (1.0 / alpha), 1e-300)


class Gamma(_Positive):
    """With shape `alpha` and rate `beta`, and so with mean `alpha` / `beta`."""

    alpha: Positive
    beta: Positive

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not value > 0.0:
            return -math.inf
        return alpha * math.log(beta) - math.lgamma(alpha) + (alpha - 1.0) * math.log(value) - beta * value

    @staticmethod
    def draw(random: Any, alpha: float, beta: float) -> float:
        return _standard_gamma(random, alpha) / beta


class Beta(Distribution):
    """Between 0 and 1, with mean `alpha` / (`alpha` + `beta`)."""

    alpha: Positive
    beta: Positive

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @staticmethod
    def log_density(value: float, alpha: float, beta: float) -> float:
        if not 0.0 < value < 1.0:
            return -math.inf
        scale = math.lgamma(alpha + beta) - math.lgamma(alpha) - math.lgamma(beta)
        return scale + (alpha - 1.0) * math.log(value) + (beta - 1.0) * math.log1p(-value)

    @staticmethod
    def draw(random: Any, alpha: float, beta: float) -> float:
        ours = _standard_gamma(random, alpha)
        return ours / (ours + _standard_gamma(random, beta))


class Pareto(Distribution):
    """A power law from `m` up: a share (`m` / x) ^ `alpha` lies above x."""

    alpha: Positive
    m: Positive

    def support(self) -> tuple[float, float]:
        return self.m, math.inf

    @staticmethod
    def log_density(value: float, alpha: float, m: float) -> float:
        return math.log(alpha / value) + alpha * math.log(m / value) if value >= m else -math.inf

    @staticmethod
    def draw(random: Any, alpha: float, m: float) -> float:
        return m * math.exp(min(-math.log(1.0 - random.uniform(0.0, 1.0)) / alpha, 600.0))
