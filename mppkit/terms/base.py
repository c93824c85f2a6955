"""What a term is: a named statistic of the configuration, times a weight."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Iterator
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

    def __add__(self, other: "_Algebra") -> "Energy":
        return Energy(_terms(self) + _terms(other)) if isinstance(other, _Algebra) else NotImplemented

    def __radd__(self, other: int) -> "Energy":
        return Energy(_terms(self)) if other == 0 else NotImplemented  # sum() starts from 0

    def __mul__(self, factor: "float | Unknown") -> Self:
        if not isinstance(factor, Real | Unknown):
            return NotImplemented
        scaled = tuple(_scaled(term, factor) for term in _terms(self))
        return Energy(scaled) if isinstance(self, Energy) else scaled[0]  # type: ignore[return-value]

    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, other: "_Algebra") -> "Energy":
        return self + -other


def _terms(energy: Any) -> tuple["Term", ...]:
    return energy.terms if isinstance(energy, Energy) else (energy,)


def _scaled(term: "Term", factor: "float | Unknown") -> "Term":
    weight = term._unknown.get("weight", term.weight)  # a parameter, if it was given one
    return term.replace(weight=factor if weight == 1 else weight * factor)


@dataclass(frozen=True)
class Energy(_Algebra):
    """A sum of terms."""

    terms: tuple["Term", ...]

    def __iter__(self) -> Iterator["Term"]:
        return iter(self.terms)


class Term(_Algebra, Part, abstract=True):
    """The base class of energy terms. Subclass `UnaryTerm`, `PairTerm`, `NeighbourhoodTerm` or `LocalTerm`.

    A term's energy is `weight` times the sum of its coefficients times its statistics. Terms combine with
    `+`, `-` and `*`.

    The compiled static method `statistic` returns a number, or a tuple with one for each coefficient. It
    returns `math.inf` to forbid a configuration. Its arguments after the objects are filled by name from
    `prepare`, from the fields, or, for `image`, with the grey image.

    A term may also define these methods, each of which takes the scene:

    - `birth_map` returns a non-negative array with the image's shape, which `BirthDeath` then follows.
    - `range_of_influence` returns how far away an object can be and still change the cost of adding another.
      By default that is the reach.
    - `tile_margin` returns how far from a cut between tiles objects must hold still, or `math.inf` if the
      term ties all objects together. By default that is the reach.

    Attributes:
        weight: the factor on its energy. With 0 the term is recorded, but has no effect.
        name: what the trace calls it. By default, its type's name.

    Example:
        >>> import mppkit as mpp
        >>> energy = mpp.intensity(0.01) + 2 * mpp.count
        >>> [(term.type_name, term.weight) for term in energy]
        [('intensity', 1.0), ('count', 2.0)]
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
        """The function to compile before a run: `statistic`, unless it depends on the scene."""
        return self.statistic  # type: ignore[attr-defined]

    def chain_binding(self, scene: SceneView) -> Binding:
        """How the compiled chain evaluates this term. Each of the library's kinds of term defines it."""
        raise InputError("it cannot be sampled by a chain; choose another solver")

    def coefficients(self, scene: SceneView) -> dict[str, float]:
        """Each statistic's energy per unit, by the label that follows the term's name in the trace.

        It is called when the scene is made, and again whenever a parameter of the term changes. Override it
        for a term with several statistics.
        """
        return {"": 1.0}

    def reach(self, scene: SceneView) -> float:
        """The distance between positions beyond which objects do not interact through this term.

        It is called when the scene is made, and again whenever a parameter of the term changes.
        """
        return math.inf

    def kernels(self, scene: SceneView) -> list[Kernel]:
        """The moves to add to the object type's own. It is called only for a model that names no kernels."""
        return []

    def outputs(self, scene: SceneView) -> list[Output]:
        """The outputs that this term brings. It is called only for a model that names none."""
        return []


class CollectiveTerm(Term, abstract=True):
    """The base class of terms on tuples of objects at any distance.

    No chain can sample such a term. It needs a `Solver` that knows how to evaluate it.
    """


def kind_number(scene: SceneView, label: str) -> int:
    """What the mark `type` is for objects of this kind."""
    types = scene.model.object.record_layout.categories().get("type")
    if types is None:
        raise InputError(f"it is for the kind '{label}', but the model has only one kind of object")
    return types.number(label)


Reach = float | str | Callable[..., float]


def reach_method(reach: Reach, fields: Iterable[str], name: str) -> Callable:
    """A term's method `reach`, from a distance, the name of a parameter or a function of parameters."""
    if isinstance(reach, Unknown):
        raise InputError(f"{name}: for its reach to have a prior, make it a parameter of the function")
    wanted = _names_in(reach)
    for key in wanted:
        if key not in (*fields, "extent"):
            raise InputError(f"{name}: its reach needs '{key}', not one of its parameters")

    # A stored run's identity holds this closure's name, and the values that it encloses.
    def reach_of(term: Part, scene: SceneView) -> float:
        known = dict(vars(term))
        if "extent" in wanted:
            known["extent"] = scene.model.object.extent()
        if callable(reach):
            return reach(*[known[key] for key in wanted])
        return known[reach] if isinstance(reach, str) else reach

    return reach_of


def _names_in(reach: Reach) -> Collection[str]:
    if callable(reach):
        return inspect.signature(reach).parameters
    return [reach] if isinstance(reach, str) else []


def term_from(
    base: type[Term], statistic: Callable, n_objects: int, reach: Reach | None, **members: Any
) -> Any:
    """A term whose `statistic` takes `n_objects` arguments before its parameters, for the decorators."""
    functions = [(statistic, n_objects)]
    if "contribution" in members:
        functions.insert(0, (members["contribution"].__func__, 2))
    fields = fields_of(*functions)
    members["statistic"] = staticmethod(statistic)
    if reach is not None:
        members["reach"] = reach_method(reach, fields, statistic.__name__)
    behaviour = subclass_with(base, statistic.__name__, statistic.__module__, members)
    return define_part(behaviour, statistic.__doc__, fields)
