"""A model: objects, an energy, and how to explore it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    field_serializer,
    field_validator,
    model_validator,
)

from mppkit.common.limits import MOST_CHAINS, MOST_OBJECTS, MOST_PARTS
from mppkit.kernels import Kernel
from mppkit.objects import Kinds, ObjectType
from mppkit.observations import Observation, Signal, name_of
from mppkit.outputs import Output
from mppkit.parts import DUMPER, Part, parser
from mppkit.parts.fields import FilePath, Table
from mppkit.parts.part import dump_part, parse_part
from mppkit.parts.plugins import load_plugin
from mppkit.parts.spec import Spec, key_error
from mppkit.parts.unknowns import Unknown, merged
from mppkit.parts.wording import one_line, plain_name
from mppkit.solvers import Mcmc, Solver
from mppkit.solvers.derived import DerivedQuantities
from mppkit.space import Window
from mppkit.space.distributions import from_scipy, parameter
from mppkit.terms import CountBounds, Energy, Term


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, (str, dict, Part, type)) else given


def _flattened(given: Any) -> Any:
    given = [given] if isinstance(given, Energy) else _listed(given or [])
    if not isinstance(given, (list, tuple)):
        return given
    return [term for item in given for term in (item if isinstance(item, Energy) else [item])]


def _auto_or(given: Any, parse: Any) -> Any:
    if isinstance(given, str) and plain_name(given) == "auto":
        return "auto"
    try:
        return parse(given)
    except ValueError:
        raise ValueError("should be auto, or a number from 0.25 to 1000") from None


def _read_object(given: Any, info: ValidationInfo) -> ObjectType:
    if isinstance(given, list | tuple):
        given = given[0] if len(given) == 1 else {"type": "kinds", "members": given}
    return parse_part("object", given, info)


def _write_object(kind: ObjectType, info: SerializationInfo) -> Any:
    written = dump_part(kind, info)
    return list(written["members"]) if isinstance(kind, Kinds) and not kind.labels else written


Scale = Annotated[Annotated[float, Field(ge=0.25, le=1000)] | Literal["auto"] | None, WrapValidator(_auto_or)]
_MANY = Field(max_length=MOST_PARTS), BeforeValidator(_listed)
Terms = Annotated[
    tuple[Annotated[Term, parser("term"), DUMPER], ...],
    Field(max_length=MOST_PARTS),
    BeforeValidator(_flattened),
]
Kernels = Annotated[tuple[Annotated[Kernel, parser("kernel"), DUMPER], ...], *_MANY]
Outputs = Annotated[tuple[Annotated[Output, parser("output"), DUMPER], ...], *_MANY]


class Model(Spec):
    """The density exp(-energy / T) against a Poisson process of `object`s on `window`.

    Attributes:
        object: the object type, or a list of them for several kinds of object.
        plugins: Python files that define parts. Validating the model runs them.
        parameters: each parameter's prior. Parts that were given parameters bring their own.
        derived: quantities for `posterior`: functions of all the objects, or expressions of parameters
            in a mapping by name.
        kernels: the moves. By default, those that the object type and the terms bring.
        outputs: what to derive from the result. By default, those that the terms bring.
        n: keeps the number of objects at this value.
        start: the first configuration. By default it is empty.
        fixed: objects that interact with the others but never change. They may lie outside the window.
        scale: the pixels to one unit of the parts' lengths, in the plane. `auto` asks the terms.
        observed: the objects, if they are known. Only the parameters are then sampled.
        tile_size: the side in pixels of the tiles in which an image is annealed one by one. By default
            only huge images are; with 0, none is.
    """

    plugins: Annotated[tuple[FilePath, ...], BeforeValidator(_listed)] = ()
    parameters: Annotated[dict[str, Any], Field(max_length=MOST_PARTS)] | None = None
    object: Annotated[ObjectType, BeforeValidator(_read_object), PlainSerializer(_write_object)]
    window: Window = Field(default_factory=Window)
    energy: Terms = ()
    derived: DerivedQuantities | None = None
    kernels: Kernels | None = None
    solver: Annotated[Solver, parser("solver"), DUMPER] = Field(default_factory=Mcmc)
    outputs: Outputs | None = None
    n: int | None = Field(None, ge=0, le=MOST_OBJECTS)
    start: Table | None = None
    fixed: Table | None = None
    scale: Scale = None
    observed: Table | None = None
    tile_size: int | None = Field(None, ge=0)
    chains: int | None = Field(None, ge=1, le=MOST_CHAINS)
    seed: int | None = Field(None, ge=0, lt=2**63)

    def __init__(self, object: Any = "point", /, **fields: Any) -> None:
        super().__init__(**{"object": object} | fields)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # as in Spec

    @field_validator("plugins")
    @classmethod
    def _load_plugins(cls, paths: Any, info: ValidationInfo) -> Any:
        for path in paths:
            load_plugin(path)
        _remember(info, plugins=paths)
        return paths

    @field_validator("parameters")
    @classmethod
    def _name_the_parameters(cls, given: dict[str, Any] | None, info: ValidationInfo) -> Any:
        """In order, so that a prior may depend on the parameters above it."""
        known: dict[str, Unknown] = {}
        _remember(info, parameters=known)
        for name, prior in (given or {}).items():
            try:
                known[name] = parameter(name, parse_part("distribution", from_scipy(prior), info))
            except ValidationError as error:
                raise key_error(name, one_line(error, {}, {})) from None
            except ValueError as error:
                raise key_error(name, str(error)) from None
        return {name: unknown.priors[name] for name, unknown in known.items()}

    @field_serializer("parameters")
    def _write_priors(self, priors: dict[str, Any] | None, info: SerializationInfo) -> Any:
        return {name: dump_part(prior, info) for name, prior in priors.items()} if priors else None

    @field_validator("object")
    @classmethod
    def _tell_the_tables(cls, object: ObjectType, info: ValidationInfo) -> ObjectType:
        _remember(info, object=object, dimensions=_dimensions(object, Window()))
        return object

    @field_validator("window", mode="before")
    @classmethod
    def _default_window(cls, window: Any) -> Any:
        if isinstance(window, list | tuple):  # the two ends of a line
            return {"x": window}
        return {} if window is None else window

    @field_validator("window")
    @classmethod
    def _tell_the_axes(cls, window: Window, info: ValidationInfo) -> Window:
        _remember(info, dimensions=_dimensions(info.data.get("object"), window))
        return window

    @field_validator("solver", mode="before")
    @classmethod
    def _default_solver(cls, solver: Any) -> Any:
        if solver is None or isinstance(solver, dict) and "type" not in map(plain_name, solver):
            return {"type": "mcmc", **(solver or {})}
        return solver

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.kernels is not None and not any(kernel.weight > 0 for kernel in self.kernels):
            raise ValueError("'kernels' needs a kernel with a weight above 0; leave it out for the defaults")
        return self

    @model_validator(mode="after")
    def _gather_parameters(self) -> Self:
        """Those in use. A copy with other parts gathers its own."""
        used = merged(*(part.parameter_priors() for part in (self.object, *self.energy)))
        priors = {name: prior for name, prior in merged(self.parameters or {}, used).items() if name in used}
        vars(self)["parameters"] = priors or None
        self.model_fields_set.discard("parameters")
        names = [*map(name_of, self.observations)]
        for name in {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two observations are called '{name}': give each a `name`, and data of its own")
        if self.observed is not None:
            if not priors:
                raise ValueError("'observed' leaves nothing to sample: give some parameter a prior")
            if self.start is not None:
                raise ValueError("'observed' objects are the start already")
        return self

    @property
    def observations(self) -> list[Observation]:
        return [term for term in self.energy if isinstance(term, Observation)]

    @property
    def count_bounds(self) -> CountBounds | None:
        """Its prior on the count, if it has one."""
        return next((term for term in self.energy if isinstance(term, CountBounds)), None)

    @property
    def fewest_objects(self) -> int:
        if self.n is not None:
            return self.n
        return self.count_bounds.lower if self.count_bounds else 0

    @property
    def signal(self) -> Signal | None:
        """The first, if it has any."""
        return next((term for term in self.energy if isinstance(term, Signal)), None)

    @property
    def dimensions(self) -> int | None:
        """The number of axes, by the object type, the window or a signal. None leaves it to the data."""
        offers = (term.dimensions for term in self.observations)
        return _dimensions(self.object, self.window) or next(filter(None, offers), None)

    def parts(self) -> list[Part]:
        kinds = self.object.members if isinstance(self.object, Kinds) else ()
        inner = [
            *self.object.record_layout.mark_laws(),
            *(own for term in self.observations for own in term._inner().values()),
        ]
        laws = [part for part in (*inner, *(self.parameters or {}).values()) if isinstance(part, Part)]
        laws += [whole for law in laws for whole in law._inner().values() if isinstance(whole, Part)]
        rest = [*(self.outputs or ()), *(self.derived or ()), *laws]
        return [self.object, *kinds, *self.energy, *(self.kernels or ()), self.solver, *rest]

    def files(self) -> list[Path]:
        """The files that the parts read as they run."""
        return [path for part in self.parts() for path in part.files()]

    def sources(self) -> list[Path]:
        """The files that the model was made from: its own, its plugins, its tables and its arrays."""
        return [path for spec in (self, self.window, *self.parts()) for path in spec._sources]


def _dimensions(kind: ObjectType | None, window: Window) -> int | None:
    if kind and (kind.dimensions or kind.position is not None or len(kind.works_in) == 1):
        return len(kind.axes)
    return window.dimensions


def _remember(info: ValidationInfo, **facts: Any) -> None:
    """Pass what one field says on to the fields that follow it."""
    if info.context is not None:
        info.context.update(facts)
