"""What a term is: a named statistic of the configuration, times a weight."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

from pydantic import Field

from mppkit.engine.entries import Binding
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.outputs import Output
from mppkit.parts import Part, SceneView
from mppkit.parts.fields import Name
from mppkit.parts.functions import define_part, fields_of, subclass_with
from mppkit.parts.unknowns import Unknown


class _Algebra:
    """`+`, `-` and `*` for terms and their sums."""

    __array_ufunc__ = None  # makes a NumPy number on the left leave the product to us

    def __add__(self, other: Any) -> "Energy":
        return Energy(_terms(self) + _terms(other)) if isinstance(other, _Algebra) else NotImplemented

    def __radd__(self, other: Any) -> "Energy":
        return Energy(_terms(self)) if other == 0 else NotImplemented  # sum() starts from 0

    def __mul__(self, factor: "float | Unknown") -> Self:
        if not isinstance(factor, Real | Unknown):
            return NotImplemented
        weights = [(term, term._unknown.get("weight", term.weight)) for term in _terms(self)]
        scaled = tuple(term.replace(weight=factor if own == 1 else own * factor) for term, own in weights)
        return Energy(scaled) if isinstance(self, Energy) else scaled[0]  # type: ignore[return-value]

    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, other: Any) -> "Energy":
        return self + -other


def _terms(energy: Any) -> tuple["Term", ...]:
    return energy.terms if isinstance(energy, Energy) else (energy,)


@dataclass(frozen=True)
class Energy(_Algebra):
    """A sum of terms."""

    terms: tuple["Term", ...]

    def __iter__(self) -> Iterator["Term"]:
        return iter(self.terms)


class Term(_Algebra, Part, abstract=True):
    """The energy of a term is `weight` times the sum of its coefficients times its statistics.

    The compiled function `statistic` returns a number, or a tuple with one for each coefficient. Its
    arguments after the objects are filled by name from `prepare`, from the fields, or, for `image`, with
    the grey image. Return `math.inf` to forbid a configuration.
    """

    kind = "term"
    _takes_parameters: ClassVar[bool] = True
    is_data: ClassVar[bool | None] = None
    """Whether it belongs to the likelihood, not the objects' prior. Taking `image` says so too.

    In a model with parameters, a term that is given an array, or prepares anything, must say which.
    """
    tempered: ClassVar[bool] = True
    """False for a term that belongs to the reference process and not to the energy."""
    sweep_per_object: ClassVar[float] = 10
    """The proposals for each object that a sampler makes by default between two draws."""
    least_sweep: ClassVar[int] = 1000
    """The fewest proposals between two draws, by default. Lower it if each is costly."""
    indexed: ClassVar[bool] = False
    """True if `statistic` returns (the index of one coefficient, a value) instead of every value."""

    weight: float = Field(1.0, gt=-math.inf)
    name: Name = None

    def statistic_for(self, scene: SceneView) -> Any:
        """The function to compile: `statistic`, unless it depends on the objects' type."""
        return self.statistic  # type: ignore[attr-defined]

    def chain_binding(self, scene: SceneView) -> Binding:
        """How the compiled chain evaluates this kind of term."""
        raise InputError("it cannot be sampled by a chain; choose another solver")

    def coefficients(self, scene: SceneView) -> dict[str, float]:
        """Each statistic's energy per unit, by the label that follows the term's name in the trace."""
        return {"": 1.0}

    def reach(self, scene: SceneView) -> float:
        """The distance between positions beyond which objects do not interact through this term."""
        return math.inf

    def kernels(self, scene: SceneView) -> list[Kernel]:
        """Moves to add to the object type's own, in a model that names none."""
        return []

    def outputs(self, scene: SceneView) -> list[Output]:
        """Outputs for a model that names none."""
        return []


class CollectiveTerm(Term, abstract=True):
    """A function of tuples of objects at any distance, for solvers that do not run a chain."""


def kind_number(scene: SceneView, label: str) -> int:
    """What the mark `type` is for objects of this kind."""
    types = scene.model.object.record_layout.categories().get("type")
    if types is None:
        raise InputError(f"it is for the kind '{label}', but the model has only one kind of object")
    return types.number(label)


Reach = float | str | Callable[..., float]


def reach_method(reach: Reach, fields: Iterable[str], name: str) -> Callable:
    wanted = inspect.signature(reach).parameters if callable(reach) else [reach] * isinstance(reach, str)
    if unknown := [key for key in wanted if key not in (*fields, "extent")]:
        raise InputError(f"{name}: its reach needs '{unknown[0]}', not one of its parameters")
    if isinstance(reach, Unknown):
        raise InputError(f"{name}: for its reach to have a prior, make it a parameter of the function")

    def reach_of(term: Part, scene: SceneView) -> float:
        known = vars(term) | ({"extent": scene.model.object.extent()} if "extent" in wanted else {})
        if callable(reach):
            return reach(*[known[str(key)] for key in wanted])
        return known[reach] if isinstance(reach, str) else reach  # type: ignore[return-value]

    return reach_of


def term_from(base: Any, statistic: Callable, objects: int, reach: Reach | None, **members: Any) -> Any:
    contributions = [(members["contribution"].__func__, 2)] if "contribution" in members else []
    fields, members["statistic"] = fields_of(*contributions, (statistic, objects)), staticmethod(statistic)
    if reach is not None:
        members["reach"] = reach_method(reach, fields, statistic.__name__)
    behaviour = subclass_with(base, statistic.__name__, statistic.__module__, members)
    return define_part(behaviour, statistic.__doc__, fields)
