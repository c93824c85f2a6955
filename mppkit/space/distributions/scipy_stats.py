"""The continuous distributions of `scipy.stats`."""

import math
import warnings
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, model_validator

from mppkit.compiler.bundle import Bundle
from mppkit.errors import InputError
from mppkit.parts import DUMPER, parser
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.unknowns import priors_in
from mppkit.parts.wording import suggestion
from mppkit.space.distributions import table as tables
from mppkit.space.distributions.base import Distribution, Prepared, RandomSource, Tails

_FIRST_SHARES = np.r_[np.geomspace(1e-30, 0.01, 113), np.linspace(0.02, 0.5, 49)]
_DISCRETE = "scipy.stats.{} is discrete, and a prior or a mark takes only continuous distributions"


class Scipy(Prepared):
    """The distribution of this `name` in `scipy.stats`, with its shape parameters `args`.

    A prior uses SciPy's own density and draws. Compiled code cannot call them, and reads a table instead.
    """

    name: str
    args: tuple[float, ...] = ()
    loc: Finite = 0.0
    scale: Positive = 1.0

    @classmethod
    def _as_fields(cls, given: dict[str, Any]) -> dict[str, Any]:
        if any(priors_in(value) for key, value in given.items() if str(key).lower() == "args"):
            raise InputError("args: cannot have a prior, though `loc` and `scale` can")
        return given

    @model_validator(mode="after")
    def _exists(self) -> Self:
        _standard(self.name, self.args)
        return self

    def support(self) -> tuple[float, float]:
        low, high = (float(end) for end in _standard(self.name, self.args).support())
        # The scale may be infinite, at the end of its prior.
        low_offset = self.scale * low if low else 0.0
        high_offset = self.scale * high if high else 0.0
        return self.loc + low_offset, self.loc + high_offset

    def log_densities(self, values: ArrayLike) -> float:
        with np.errstate(all="ignore"):
            logs = _standard(self.name, self.args).logpdf((np.asarray(values) - self.loc) / self.scale)
        return float(np.sum(logs - math.log(self.scale)))

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        return self.loc + self.scale * _standard(self.name, self.args).rvs(count, random_state=random)

    def constants(self) -> dict[str, Any]:
        return {"table": _table(self.name, self.args)}

    @staticmethod
    def log_density(value: float, table: Bundle, loc: float, scale: float) -> float:
        return tables.log_density(table, (value - loc) / scale) - math.log(scale)

    @staticmethod
    def draw(random: RandomSource, table: Bundle, loc: float, scale: float) -> float:
        return loc + scale * tables.draw(table, random)

    @staticmethod
    def tails(value: float, table: Bundle, loc: float, scale: float) -> Tails:
        return tables.tails(table, (value - loc) / scale)


@lru_cache(maxsize=256)
def _standard(name: str, args: tuple[float, ...]) -> Any:
    """Return SciPy's distribution, frozen at `loc` 0 and `scale` 1."""
    from scipy import stats

    family = vars(stats).get(name)
    if isinstance(family, stats.rv_discrete):
        raise InputError(_DISCRETE.format(name))
    if not isinstance(family, stats.rv_continuous):
        known = [key for key, value in vars(stats).items() if isinstance(value, stats.rv_continuous)]
        raise InputError(f"scipy.stats has no continuous distribution '{name}'; {suggestion(name, known)}")
    if name == "vonmises":
        raise InputError("scipy.stats.vonmises repeats along the whole line: use mpp.VonMises")
    if len(args) != family.numargs:
        raise InputError(
            f"scipy.stats.{name} takes {family.numargs} `args` ({family.shapes}), not {len(args)}"
        )
    frozen = family(*args)
    if np.isnan(frozen.support()).any():
        raise InputError(f"scipy.stats.{name} cannot take {family.shapes} = {', '.join(map(str, args))}")
    return frozen


@lru_cache(maxsize=32)
def _table(name: str, args: tuple[float, ...]) -> Bundle:
    frozen = _standard(name, args)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # the farthest quantiles may be lost, and the table is checked
        knots = np.r_[frozen.support(), frozen.ppf(_FIRST_SHARES), frozen.isf(_FIRST_SHARES)]
        try:
            return tables.tabulated(frozen.logpdf, knots)
        except InputError as error:
            raise InputError(f"scipy.stats.{name} cannot be a mark or be truncated: {error}") from None


def from_scipy(given: Any) -> Any:
    """Convert a frozen distribution of `scipy.stats`. Anything that is not SciPy's is returned as it is."""
    if not any(base.__module__.startswith("scipy.stats") for base in type(given).__mro__):
        return given
    from scipy import stats

    family = getattr(given, "dist", None)
    if isinstance(family, stats.rv_discrete):
        raise InputError(_DISCRETE.format(family.name))
    if family is None or type(family) is not type(vars(stats).get(family.name)):
        raise InputError(
            "of scipy.stats, give a named distribution of one number, frozen, such as scipy.stats.gamma(2); "
            "for any other, subclass mpp.Distribution"
        )
    shapes = (family.shapes or "").replace(",", " ").split()
    values = dict(zip([*shapes, "loc", "scale"], given.args, strict=False)) | given.kwds
    if any(map(np.ndim, values.values())):
        raise InputError(f"scipy.stats.{family.name} should be frozen with single numbers, not arrays")
    return Scipy(name=family.name, args=tuple(values.pop(name) for name in shapes), **values)


Law = Annotated[Distribution, parser("distribution"), BeforeValidator(from_scipy), DUMPER]
"""The type of a part's field that holds a distribution, as in `width: mpp.Law = mpp.HalfNormal(2)`.

It takes a `Distribution`, a frozen one of `scipy.stats`, or a mapping such as `{type: normal, sigma: 2}`.
"""
