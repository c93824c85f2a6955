"""What every distribution is."""

import inspect
import math
from collections.abc import Callable
from functools import cache, lru_cache
from numbers import Real
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_serializer

from mppkit.errors import FieldError, InputError
from mppkit.parts import Part, SceneView
from mppkit.parts.fields import Finite
from mppkit.parts.unknowns import Unknown, corners, first_values
from mppkit.parts.wording import plain_name

_SAMPLE = 501

Tails = tuple[float, float]
"""The probabilities below and above a value. Each keeps its digits when it is tiny."""


class Distribution(Part, abstract=True):
    """Of one real number. `shape` makes a prior an array of independent ones; `initial` starts it.

    A parameter whose prior is `calibrated` is estimated by a pilot run, and the chains then hold it fixed.

    A subclass has two static methods, whose further arguments are its fields: `log_density(value, ...)`,
    normalised and minus infinity where it is 0, and `draw(random, ...)`, which may call `random.uniform(low,
    high)` and `random.normal(mean, sd)`. They run as Python for a prior, and compiled for a mark.
    To be truncated it also needs `tails(value, ...)`: the probabilities below and above a value that is
    strictly within its support.
    """

    kind = "distribution"
    _takes_parameters: ClassVar[bool] = True
    log_density: ClassVar[Callable[..., float]]
    draw: ClassVar[Callable[..., float]]
    tails: ClassVar[Callable[..., Tails] | None] = None
    other_names: ClassVar[dict[str, str]] = {}
    """Further names for fields."""
    from_others: ClassVar[Callable[..., dict[str, Any]] | None] = None
    """Gives fields from other positive arguments, which may stand in their place."""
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
        keys, fields = {plain_name(key): key for key in given}, dict(given)
        others: dict[str, Any] = {
            name: fields.pop(keys[other]) for other, name in cls.other_names.items() if other in keys
        }
        names = list(inspect.signature(cls.from_others).parameters) if cls.from_others else []
        if cls.from_others and keys.keys() & names:
            if missing := [name for name in names if name not in keys]:
                raise FieldError(f"{missing[0]}: is missing; give {' and '.join(names)} together")
            others |= cls.from_others(*(_positive(name, fields.pop(keys[name])) for name in names))
        for name in others.keys() & keys:
            instead = " and ".join(key for key in given if key not in fields)
            raise FieldError(f"{name}: cannot be given as well as {instead}")
        return fields | others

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
        ends = np.where(np.isnan(ends), [-math.inf, math.inf], ends)
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def likely_ends(self) -> tuple[float, float]:
        """Just within the ends of the support or, where it has none, as far as a draw is likely to go."""
        (low, high), (least, most) = self.widest_support(), self.quantiles([0, 1]).tolist()
        gap = 1e-6 * (most - least)
        return low + gap if low > -math.inf else least, high - gap if high < math.inf else most

    def arguments(self, function: Callable) -> list:
        """The further arguments of one of its static methods."""
        return [getattr(self, name) for name in _further(function)]

    def log_densities(self, values: Any) -> float:
        """Of a number, or summed over an array."""
        arguments = self.arguments(self.log_density)
        if type(values) is float:
            return self.log_density(values, *arguments)
        return sum(self.log_density(value, *arguments) for value in np.ravel(values).tolist())

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        arguments = self.arguments(self.draw)
        return np.fromiter((self.draw(random, *arguments) for _ in range(count)), float, count)

    def quantiles(self, shares: Any) -> Any:
        """Roughly, from a fixed sample."""
        return np.interp(shares, np.linspace(0, 1, _SAMPLE), _sorted_sample(self, repr(self)))

    def carry(self, objects: np.ndarray, mark: str, moved: Self) -> float:
        """Give a mark of some records the same place in `moved`, which is this law at other values.

        Returns the log Jacobian. A law that has no such map leaves the mark as it is, which is exact too.
        """
        return 0.0

    def first_value(self) -> Any:
        value = float(self.quantiles(0.5)) if self.initial is None else self.initial
        return np.full(self.shape, value) if self.shape else value


class Prepared(Distribution, abstract=True):
    """Its static methods also take `constants`, which are worked out in Python from its fields."""

    knows_crops = True

    def constants(self) -> dict[str, Any]:
        raise NotImplementedError

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        return self.constants()

    def arguments(self, function: Callable) -> list:
        known = vars(self) | self.constants()
        return [known[name] for name in _further(function)]


def _positive(name: str, given: Any) -> Any:
    first = given.at(first_values(given.priors)) if isinstance(given, Unknown) else given
    if isinstance(first, bool) or not isinstance(first, Real) or not 1e-150 < float(first) < 1e150:
        raise FieldError(f"{name}: should be a number greater than 0, not {first!r:.40}")
    return given


@cache
def _further(function: Callable) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


@lru_cache(maxsize=256)
def _sorted_sample(distribution: Distribution, values: str) -> np.ndarray:
    """Those whose parameters have the same names are equal, so their `values` belong to the key."""
    return np.sort(distribution.sample(np.random.default_rng(0), _SAMPLE))
