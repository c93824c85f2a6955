"""Parts from plain functions. A function's further arguments become the part's parameters."""

import inspect
import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import create_model

from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.marks import Categorical, Mark, Periodic, Uniform
from mppkit.objects import ObjectType
from mppkit.parts import Part
from mppkit.spec import Array, Range
from mppkit.terms import LocalTerm, NeighbourhoodTerm, PairTerm, UnaryTerm

if TYPE_CHECKING:
    from mppkit.scene import Scene

Reach = float | str | Callable[..., float]
_CIRCLE = np.linspace(0, 2 * math.pi, 32, endpoint=False)


def _parameters(function: Callable, skip: int) -> dict[str, Any]:
    """pydantic fields for a function's arguments. Without an annotation, the default decides the type."""
    fields = {}
    for parameter in list(inspect.signature(function, eval_str=True).parameters.values())[skip:]:
        default: Any = ... if parameter.default is parameter.empty else parameter.default
        if parameter.name == "image" and default is ...:
            continue
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = (
                np.ndarray if np.ndim(default) else bool if isinstance(default, bool) else int | float | Array
            )
        if kind is np.ndarray:
            kind, default = Array, default if default is ... else np.asarray(default)
        fields[parameter.name] = kind, default
    return fields


def define(base: Any, name: str, module: str, doc: str | None, fields: dict, members: dict) -> Any:
    """Register a subclass of `base`. Returns a part if every field has a default, else the class."""
    if taken := [field for field in fields if hasattr(base, field) or field in base.model_fields]:
        raise InputError(f"{name}: a parameter cannot be called '{taken[0]}'")
    namespace = {"__module__": module, "__annotations__": dict.fromkeys(members, ClassVar[Any]), **members}
    behaviour = type(base)(name, (base,), namespace, abstract=True)
    part = create_model(
        name, __base__=behaviour, __module__=module, __doc__=doc, type_name=(ClassVar[str], name), **fields
    )
    return part if any(field.is_required() for field in part.model_fields.values()) else part()


def _define_term(base: Any, statistic: Callable, objects: int, reach: Reach | None, **members: Any) -> Any:
    fields = _parameters(statistic, objects)
    if "contribution" in members:
        fields = _parameters(members["contribution"].__func__, 2) | fields
    if isinstance(reach, str) and reach not in fields:
        raise InputError(f"{statistic.__name__}: its reach '{reach}' is not one of its parameters")

    def reach_of(term: Part, scene: "Scene") -> float:
        if callable(reach):
            known = dict(term) | {"extent": scene.model.object.extent()}
            return reach(*[known[name] for name in inspect.signature(reach).parameters])
        return getattr(term, reach) if isinstance(reach, str) else reach  # type: ignore[return-value]

    members |= {"statistic": staticmethod(statistic)} | ({} if reach is None else {"reach": reach_of})
    return define(base, statistic.__name__, statistic.__module__, statistic.__doc__, fields, members)


def unary_term(statistic: Callable) -> Any:
    """A term from `statistic(a, ...)`. An argument called `image` gets the grey image, from 0 to 1."""
    return _define_term(UnaryTerm, statistic, 1, None)


def pair_term(*, reach: Reach) -> Callable[[Callable], Any]:
    """A term from a symmetric `statistic(a, b, ...)`.

    `reach` is a distance, the name of a parameter, or a function of parameters and the object's `extent`.
    """
    return lambda statistic: _define_term(PairTerm, statistic, 2, reach)


def neighbourhood_term(contribution: Callable, *, reach: Reach, totals: int = 1) -> Callable[[Callable], Any]:
    """A term from `statistic(a, total, ...)`, with `total` the neighbours' `contribution(a, b, ...)`."""
    members = {"contribution": staticmethod(contribution), "totals": totals}
    return lambda statistic: _define_term(NeighbourhoodTerm, statistic, 2, reach, **members)


def local_term(*, reach: Reach) -> Callable[[Callable], Any]:
    """A term from `statistic(a, neighbours, ...)`, the change when `a` joins the objects within reach."""
    return lambda statistic: _define_term(LocalTerm, statistic, 2, reach)


def kernel(propose: Callable) -> Any:
    """A kernel from `propose(move, ...)`, which returns the log of the proposal ratio. See `Kernel`."""
    members = {"propose": staticmethod(propose)}
    return define(
        Kernel, propose.__name__, propose.__module__, propose.__doc__, _parameters(propose, 1), members
    )


def object_type(name: str, /, *, outline: Callable | None = None, extent: float = 0.0, **marks: Mark) -> Any:
    """An object type with the given marks. A model file can change the range of each uniform one.

    `outline(a)` gives one object's vertices as (x, y) pairs, within `extent` of its position. Without it,
    an object with a `radius` is a circle and any other a point.
    """
    for mark, law in marks.items():
        if mark in ("x", "y", "slot", "score") or not isinstance(law, (Uniform, Periodic, Categorical)):
            raise InputError(f"{name}: '{mark}' must be a new name given a Uniform, Periodic or Categorical")
    ranges = {mark: (Range, (law.low, law.high)) for mark, law in marks.items() if isinstance(law, Uniform)}

    def current_marks(self: ObjectType) -> dict[str, Mark]:
        return marks | {mark: Uniform(*getattr(self, mark)) for mark in ranges}

    def largest(self: Any) -> float:
        return extent or (self.radius[1] if "radius" in ranges else 0.0)

    def outlines(self: ObjectType, objects: Any) -> np.ndarray:
        a = self.records(objects).view(np.recarray)
        if outline is not None:
            return np.array([outline(one) for one in a], float) if len(a) else np.zeros((0, 3, 2))
        x, y, radius = a.x[:, None], a.y[:, None], a.radius[:, None]
        return np.dstack([x + radius * np.cos(_CIRCLE), y + radius * np.sin(_CIRCLE)])

    members: dict[str, Any] = {"marks": current_marks, "extent": largest}
    if outline is not None or "radius" in marks:
        members |= {"outline": outlines, "geometry": "polygon"}
    return define(ObjectType, name, sys._getframe(1).f_globals["__name__"], None, ranges, members)
