"""The base classes of distributions."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from numbers import Real
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_serializer

from mppkit.errors import FieldError, InputError
from mppkit.parts import Part, SceneView
from mppkit.parts.fields import Finite
from mppkit.parts.unknowns import Unknown, corners, first_values
from mppkit.parts.wording import plain_name

_SAMPLE = 501  # the number of draws from which quantiles are estimated

Tails = tuple[float, float]
"""The probabilities below and above a value. Each keeps its digits when it is tiny."""

Shares = float | Sequence[float] | np.ndarray
"""One probability, or several."""

Argument = float | Unknown
"""An argument of a distribution, as it was given."""


class RandomSource(Protocol):
    """What a distribution's `draw` may call: a NumPy `Generator` in Python, and a `Move` in compiled code."""

    def uniform(self, low: float, high: float, /) -> float: ...

    def normal(self, mean: float, sd: float, /) -> float: ...


class Distribution(Part, abstract=True):
    """The base class of distributions. Each can be the prior of a parameter or the distribution of a mark.

    The arguments may be given in order or by name, and any of them may be a parameter or an expression.

    A subclass declares its arguments as fields, and defines static methods that take those fields by name.
    They run as Python for a prior, and are compiled for a mark.

    - `log_density(value, ...)` returns the normalised log density, or minus infinity outside the support.
    - `draw(random, ...)` returns one draw. It may call `random.uniform(low, high)` and
      `random.normal(mean, sd)`.
    - `tails(value, ...)` returns the probabilities below and above a value that is strictly within the
      support. Only `Truncated` needs it.

    It also overrides `support`, unless that is the whole line. `mppkit check` tests that the draws follow the
    density.

    Attributes:
        shape: makes a prior an array of independent numbers.
        initial: the value at which chains start a parameter. By default they start near the median.
        calibrated: if true, a pilot run estimates the parameter, and the chains then hold it fixed.

    Example:
        >>> import mppkit as mpp
        >>> class Ramp(mpp.Distribution):
        ...     top: mpp.Positive
        ...
        ...     def support(self):
        ...         return 0.0, self.top
        ...
        ...     @staticmethod
        ...     def log_density(value, top):
        ...         return math.log(2 * value / top**2) if 0 < value <= top else -math.inf
        ...
        ...     @staticmethod
        ...     def draw(random, top):
        ...         return top * math.sqrt(random.uniform(0.0, 1.0))
        >>> Ramp(2).log_densities(2.0)
        0.0
    """

    kind = "distribution"
    _takes_parameters: ClassVar[bool] = True
    log_density: ClassVar[Callable[..., float]]
    draw: ClassVar[Callable[..., float]]
    tails: ClassVar[Callable[..., Tails] | None] = None
    other_names: ClassVar[dict[str, str]] = {}
    """Alternative names of fields, each with the field that it stands for."""
    from_others: ClassVar[Callable[..., dict[str, Any]] | None] = None
    """A static method that computes fields from alternative positive arguments, such as `mu` and `sigma`."""
    is_circular: ClassVar[bool] = False
    """True if the two ends of its support are one point, as for an angle."""
    is_discrete: ClassVar[bool] = False
    """True if it takes only the whole numbers of its support, both ends included."""

    shape: Annotated[
        tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(lambda n: np.ravel(n).tolist())
    ] = ()
    initial: Finite | None = None
    calibrated: bool | None = None

    def __init__(self, *values: Any, **fields: Any) -> None:
        own = [name for name in type(self).model_fields if name not in Distribution.model_fields]
        if len(values) > len(own):
            raise InputError(f"{self.type_name} takes only {', '.join(own)}")
        super().__init__(**dict(zip(own, values, strict=False)), **fields)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # as in Spec

    @classmethod
    def _as_fields(cls, given: dict[str, Any]) -> dict[str, Any]:
        keys = {plain_name(key): key for key in given}
        fields = dict(given)
        translated = {}
        for other, name in cls.other_names.items():
            if other in keys:
                translated[name] = fields.pop(keys[other])
        if cls.from_others:
            names = list(inspect.signature(cls.from_others).parameters)
            missing = [name for name in names if name not in keys]
            if len(missing) < len(names):
                if missing:
                    raise FieldError(f"{missing[0]}: is missing; give {' and '.join(names)} together")
                translated |= cls.from_others(*(_positive(name, fields.pop(keys[name])) for name in names))
        for name in translated:
            if name in keys:
                instead = " and ".join(key for key in given if key not in fields)
                raise FieldError(f"{name}: cannot be given as well as {instead}")
        return fields | translated

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some arguments changed."""
        return super().replace(**self._as_fields(changes))

    @model_serializer(mode="wrap")
    def _without_empty_shape(self, handler: Callable) -> dict[str, Any]:
        return {name: value for name, value in handler(self).items() if name != "shape" or value}

    def support(self) -> tuple[float, float]:
        """Return the lowest and the highest value that it can take. By default, these are infinite."""
        return -math.inf, math.inf

    def widest_support(self) -> tuple[float, float]:
        """Return ends that hold its support for any values of the parameters that it depends on."""
        extremes = corners(self.parameter_priors(), Distribution.widest_support)
        ends = np.array([self.with_values(values, checked=False).support() for values in extremes])
        ends = np.where(np.isnan(ends), [-math.inf, math.inf], ends)
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def likely_ends(self) -> tuple[float, float]:
        """Return values just within the support's ends or, without ends, as far as draws tend to go."""
        low, high = self.widest_support()
        least, most = self.quantiles([0, 1]).tolist()
        gap = 1e-6 * (most - least)
        lowest = low + gap if low > -math.inf else least
        highest = high - gap if high < math.inf else most
        return lowest, highest

    def arguments(self, function: Callable) -> list:
        """Return the values of the arguments that one of its static methods takes after the first."""
        return [getattr(self, name) for name in _further(function)]

    def log_densities(self, values: ArrayLike) -> float:
        """Return the log density of a number, or the sum of the log densities of an array."""
        arguments = self.arguments(self.log_density)
        if type(values) is float:
            return self.log_density(values, *arguments)
        return sum(self.log_density(value, *arguments) for value in np.ravel(values).tolist())

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Return `count` independent draws."""
        arguments = self.arguments(self.draw)
        return np.fromiter((self.draw(random, *arguments) for _ in range(count)), float, count)

    def quantiles(self, shares: Shares) -> Any:
        """Return the values below which these shares of it lie. By default they are rough, from a sample."""
        return np.interp(shares, np.linspace(0, 1, _SAMPLE), _sorted_sample(self, repr(self)))

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        """Move a mark of some objects to the same place in another version of this distribution.

        It is called when a parameter of a mark's distribution is updated, so that the marks can follow it. By
        default the marks stay as they are, which is exact too, but may mix slowly.

        Args:
            objects: a structured array of objects, to be changed in place.
            mark: the name of the mark.
            moved: this distribution at the parameters' proposed values.

        Returns:
            The log Jacobian of the change. See `rescale`.
        """
        return 0.0

    def first_value(self) -> Any:
        """Return the value at which a parameter with this prior starts."""
        value = float(self.quantiles(0.5)) if self.initial is None else self.initial
        return np.full(self.shape, value) if self.shape else value


class Prepared(Distribution, abstract=True):
    """The base class of distributions whose static methods also take constants that are computed in Python.

    Use it when the density has a costly normalising constant, or one that needs SciPy.

    Example:
        ```python
        class Maxwell(mpp.Prepared):
            scale: mpp.Positive

            def support(self):
                return 0.0, math.inf

            def constants(self):
                return {"log_constant": math.log(math.sqrt(2 / math.pi) / self.scale**3)}

            @staticmethod
            def log_density(value, scale, log_constant):
                if value <= 0:
                    return -math.inf
                return log_constant + 2 * math.log(value) - (value / scale) ** 2 / 2

            @staticmethod
            def draw(random, scale):
                x, y, z = random.normal(0.0, scale), random.normal(0.0, scale), random.normal(0.0, scale)
                return math.sqrt(x * x + y * y + z * z)
        ```
    """

    knows_crops = True

    def constants(self) -> dict[str, Any]:
        """Return further arguments for the static methods, by name, computed from the fields."""
        raise NotImplementedError

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        return self.constants()

    def arguments(self, function: Callable) -> list:
        known = vars(self) | self.constants()
        return [known[name] for name in _further(function)]


def _positive(name: str, given: object) -> object:
    first = given.at(first_values(given.priors)) if isinstance(given, Unknown) else given
    if isinstance(first, bool) or not isinstance(first, Real) or not 1e-150 < float(first) < 1e150:
        raise FieldError(f"{name}: should be a number greater than 0, not {first!r:.40}")
    return given


@cache
def _further(function: Callable) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


@lru_cache(maxsize=256)
def _sorted_sample(distribution: Distribution, values: str) -> np.ndarray:
    """Return a fixed sample in rising order.

    Two distributions count as equal if their parameters have the same names, so the cache needs `values`.
    """
    return np.sort(distribution.sample(np.random.default_rng(0), _SAMPLE))
