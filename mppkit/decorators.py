"""Parts from plain functions. A function's further arguments become the part's parameters."""

import inspect
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field, create_model

from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.bijection import Bijection
from mppkit.marks import Categorical, Mark, Periodic, Uniform, ends
from mppkit.objects import ObjectType
from mppkit.parts import Part
from mppkit.spec import Array, Range
from mppkit.terms import LocalTerm, NeighbourhoodTerm, PairTerm, UnaryTerm

if TYPE_CHECKING:
    from mppkit.scene import Scene

Reach = float | str | Callable[..., float]
_CIRCLE = np.linspace(0, 2 * math.pi, 32, endpoint=False)


def _parameters(*functions: tuple[Callable, int]) -> dict[str, Any]:
    """pydantic fields for the arguments after each function's first few. One default serves them all."""
    fields: dict[str, Any] = {}
    for function, skip in functions:
        for parameter in _further(function, skip):
            name, (kind, default) = parameter.name, _field(parameter)
            known = fields.get(name, (None, ...))[1]
            if known is ... and (name != "image" or default is not ...):
                fields[name] = kind, default
            elif default is not ... and not np.array_equal(known, default):
                raise InputError(f"{function.__name__}: '{name}' has two different defaults; give it once")
    return fields


def _further(function: Callable, skip: int) -> list[inspect.Parameter]:
    if not callable(function):
        raise InputError(f"a part is made from a function, not from {function!r:.40}")
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < skip or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise InputError(f"{function.__name__}: it needs {skip} named argument(s) first, then its parameters")
    # Only the parameters' annotations are read: those of the objects may name things for a type checker.
    scope = getattr(function, "__globals__", {})
    return [
        p.replace(annotation=eval(p.annotation, scope)) if isinstance(p.annotation, str) else p
        for p in parameters[skip:]
    ]


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    """A type and a default. Without an annotation, the default decides the type."""
    default: Any = ... if parameter.default is parameter.empty else parameter.default
    kind = parameter.annotation
    if kind is parameter.empty:
        # A float stays one when it is set to a whole number, which would otherwise compile again.
        scalar = {bool: bool, float: float | Array}.get(type(default), int | float | Array)
        kind = np.ndarray if np.ndim(default) else scalar
    if kind is np.ndarray:
        return Array, default if default is ... else np.asarray(default)
    return kind, default


def _subclass(base: Any, name: str, module: str, members: dict) -> Any:
    namespace = {"__module__": module, "__annotations__": dict.fromkeys(members, ClassVar[Any]), **members}
    return type(base)(name, (base,), namespace, abstract=True)


def _define(base: Any, doc: str | None, fields: dict, **inherited: Any) -> Any:
    """Register `base` with these fields. Returns a part if every field has a default, else the class."""
    name, module = base.__name__, base.__module__
    if taken := [field for field in fields if hasattr(base, field) or field in base.model_fields]:
        raise InputError(f"{name}: a parameter cannot be called '{taken[0]}'")
    fields = {"type_name": (ClassVar[str], name), **inherited, **fields}
    part = create_model(name, __base__=base, __module__=module, __doc__=doc, **fields)
    return part if any(field.is_required() for field in part.model_fields.values()) else part()


def _define_term(base: Any, statistic: Callable, objects: int, reach: Reach | None, **members: Any) -> Any:
    contributions = [(members["contribution"].__func__, 2)] if "contribution" in members else []
    fields = _parameters(*contributions, (statistic, objects))
    wanted = inspect.signature(reach).parameters if callable(reach) else [reach] * isinstance(reach, str)
    if unknown := [name for name in wanted if name not in (*fields, "extent")]:
        raise InputError(f"{statistic.__name__}: its reach needs '{unknown[0]}', not one of its parameters")

    def reach_of(term: Part, scene: "Scene") -> float:
        known = dict(term) | {"extent": scene.model.object.extent()}
        if callable(reach):
            return reach(*[known[str(name)] for name in wanted])
        return known[reach] if isinstance(reach, str) else reach  # type: ignore[return-value]

    members |= {"statistic": staticmethod(statistic)} | ({} if reach is None else {"reach": reach_of})
    return _define(
        _subclass(base, statistic.__name__, statistic.__module__, members), statistic.__doc__, fields
    )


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
    base = _subclass(Kernel, propose.__name__, propose.__module__, {"propose": staticmethod(propose)})
    return _define(base, propose.__doc__, _parameters((propose, 1)))


def bijection(
    *,
    takes: int = 1,
    gives: int = 1,
    inverse: Callable | None,
    draw: Callable | None = None,
    log_density: Callable | None = None,
    draw_back: Callable | None = None,
    log_density_back: Callable | None = None,
    log_jacobian: Callable | None = None,
    within: float = math.inf,
) -> Callable[[Callable], Any]:
    """A kernel from a map of `takes` objects and a random draw to `gives` objects. See `Bijection`."""
    functions = {
        "inverse": inverse,
        "draw": draw,
        "log_density": log_density,
        "draw_back": draw_back,
        "log_density_back": log_density_back,
        "log_jacobian": log_jacobian,
    }

    def decorate(forward: Callable) -> Any:
        given = {role: staticmethod(f) for role, f in (functions | {"forward": forward}).items() if f}
        members = {"takes": takes, "gives": gives, **given}
        behaviour = _subclass(Bijection, forward.__name__, forward.__module__, members)
        fields = _parameters(*[(f, len(leading)) for f, leading in behaviour.functions().values()])
        return _define(behaviour, forward.__doc__, fields, within=(float, Field(within, gt=0)))

    return decorate


def involution(
    *,
    objects: int = 1,
    draw: Callable | None = None,
    log_density: Callable | None = None,
    log_jacobian: Callable | None = None,
    within: float = math.inf,
) -> Callable[[Callable], Any]:
    """A kernel from a map that is its own inverse. It returns the draw that would undo it."""
    return bijection(
        takes=objects,
        gives=objects,
        inverse=None,
        draw=draw,
        log_density=log_density,
        log_jacobian=log_jacobian,
        within=within,
    )


def _extremes(marks: dict[str, Mark], count: int = 128) -> dict[str, np.ndarray]:
    """Objects at the origin whose uniform marks are at the ends of their ranges, in many combinations."""
    table, rows = {"x": np.zeros(count), "y": np.zeros(count)}, np.arange(count)
    random = np.random.default_rng(0)
    for k, (name, law) in enumerate(marks.items()):
        if isinstance(law, Uniform):
            table[name] = np.where(rows >> k % 7 & 1, law.low, law.high)
        else:
            values = random.uniform(*ends(law), count)
            table[name] = np.floor(values) if isinstance(law, Categorical) else values
    return table


def object_type(name: str, /, *, outline: Callable | None = None, extent: float = 0.0, **marks: Mark) -> Any:
    """An object type with the given marks. A model file can change the range of each uniform one.

    `outline(a)` gives one object's vertices as (x, y) pairs. Without it, an object with a `radius` is a
    circle and any other a point. `extent`, the farthest that a vertex can be from the object's position, is
    by default the farthest when the marks are at the ends of their ranges.
    """
    for mark, law in marks.items():
        if mark in ("x", "y", "slot", "score") or not isinstance(law, (Uniform, Periodic, Categorical)):
            raise InputError(f"{name}: '{mark}' must be a new name given a Uniform, Periodic or Categorical")
    ranges = {mark: (Range, (law.low, law.high)) for mark, law in marks.items() if isinstance(law, Uniform)}

    def current_marks(self: ObjectType) -> dict[str, Mark]:
        return marks | {mark: Uniform(*getattr(self, mark)) for mark in ranges}

    def largest(self: Any) -> float:
        if extent or outline is None:
            return extent or (self.radius[1] if "radius" in ranges else 0.0)
        return float(np.linalg.norm(self.outline(_extremes(self.marks())), axis=2).max())

    def outlines(self: ObjectType, objects: Any) -> np.ndarray:
        a = self.records(objects).view(np.recarray)
        if outline is not None:
            # Not NumPy's records, whose own `size` or `shape` would hide a mark of that name.
            rows = [SimpleNamespace(**dict(zip(a.dtype.names or (), row, strict=True))) for row in a.tolist()]
            return np.array([outline(row) for row in rows], float) if rows else np.zeros((0, 3, 2))
        x, y, radius = a.x[:, None], a.y[:, None], a.radius[:, None]
        return np.dstack([x + radius * np.cos(_CIRCLE), y + radius * np.sin(_CIRCLE)])

    members: dict[str, Any] = {"marks": current_marks, "extent": largest}
    if outline is not None or "radius" in marks:
        members |= {"outline": outlines, "geometry": "polygon"}
    return _define(_subclass(ObjectType, name, sys._getframe(1).f_globals["__name__"], members), None, ranges)
