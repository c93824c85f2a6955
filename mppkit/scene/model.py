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
    ValidatorFunctionWrapHandler,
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


def _listed(given: object) -> object:
    """Accept a single part or path in place of a list of one."""
    return [given] if isinstance(given, (str, Path, dict, Part, type)) else given


def _flattened(given: object) -> object:
    """Accept a sum of terms, or a list that holds sums, in place of a list of terms."""
    given = [given] if isinstance(given, Energy) else _listed(given or [])
    if not isinstance(given, (list, tuple)):
        return given
    terms: list[object] = []
    for item in given:
        terms += item if isinstance(item, Energy) else [item]
    return terms


def _auto_or(given: object, parse: ValidatorFunctionWrapHandler) -> object:
    if isinstance(given, str) and plain_name(given) == "auto":
        return "auto"
    try:
        return parse(given)
    except ValueError:
        raise ValueError("should be auto, or a number from 0.25 to 1000") from None


def _read_object(given: object, info: ValidationInfo) -> ObjectType:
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
    """A marked point process: a type of object, an energy, and a way to explore its configurations.

    The model's density is exp(-energy / T) against a Poisson process of objects in the window, whose marks
    follow their reference distributions. T is the solver's temperature.

    A model is frozen: use `replace` for a changed copy. Its fields are also the keys of a model file, and any
    part may be given as an instance, by its name, or as a mapping with a `type`. It holds no data. Give it to
    `sample` together with them.

    Attributes:
        object: the object type, or a list of them for several kinds of object. It is the only positional
            argument, and is a plain point by default.
        window: where objects may lie: a `Window`, a mapping of its fields, or the two ends of a line. By
            default it covers the data.
        energy: the terms, as a sum or a list.
        kernels: the moves of the chain. By default, those that the object type and the terms bring.
        solver: how the model is run: `Mcmc` by default, or for instance `Anneal` or `Tempering`.
        outputs: what to derive from the result. By default, the outputs that the terms bring.
        parameters: each parameter's prior, by name. A model file lists them here. In Python they are
            gathered from the parts.
        derived: further quantities for the trace's `posterior`: functions of all the objects, or a mapping
            from names to expressions of parameters.
        plugins: Python files that define parts. Making or loading the model runs them.
        n: keeps the number of objects at this value.
        start: a table of the first objects. By default a chain starts empty.
        fixed: a table of objects that interact with the others but never change. They may lie outside the
            window.
        observed: a table of the objects, if they are known. Only the parameters are then sampled.
        scale: the number of pixels to one unit of the parts' lengths, for images in the plane. `auto` lets
            the terms estimate it.
        tile_size: the side in pixels of the tiles in which an image is annealed one by one. By default only
            huge images are tiled, and with 0 none is.
        chains: the number of independent chains. By default the solver decides.
        seed: the seed of the random numbers. By default each run draws a new one.

    Example:
        Discs in a square, which are penalised for each pair that overlaps:

        >>> import mppkit as mpp
        >>> Disc = mpp.object_type("disc", radius=mpp.Uniform(1, 3))
        >>> @mpp.pair_term(reach=6)
        ... def touching(a, b):
        ...     return mpp.distance(a, b) < a.radius + b.radius
        >>> square = mpp.Window(x=(0, 50), y=(0, 50))
        >>> model = mpp.Model(Disc, window=square, energy=mpp.intensity(0.02) + 2.0 * touching)
        >>> [term.type_name for term in model.energy]
        ['intensity', 'touching']
        >>> model.replace(seed=1).seed
        1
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
    def _load_plugins(cls, paths: tuple[Path, ...], info: ValidationInfo) -> tuple[Path, ...]:
        for path in paths:
            load_plugin(path)
        _remember(info, plugins=paths)
        return paths

    @field_validator("parameters")
    @classmethod
    def _name_the_parameters(cls, given: dict[str, Any] | None, info: ValidationInfo) -> dict[str, Part]:
        """Make the parameters in order, so that a prior may depend on the ones above it."""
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
        if solver is None:
            return {"type": "mcmc"}
        if isinstance(solver, dict) and "type" not in map(plain_name, solver):
            return {"type": "mcmc", **solver}
        return solver

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.kernels is not None and not any(kernel.weight > 0 for kernel in self.kernels):
            raise ValueError("'kernels' needs a kernel with a weight above 0; leave it out for the defaults")
        return self

    @model_validator(mode="after")
    def _gather_parameters(self) -> Self:
        """Set `parameters` to the ones that the parts use. A copy with other parts gathers its own."""
        used = merged(*(part.parameter_priors() for part in (self.object, *self.energy)))
        in_order = merged(self.parameters or {}, used)
        vars(self)["parameters"] = {name: prior for name, prior in in_order.items() if name in used} or None
        self.model_fields_set.discard("parameters")
        return self

    @model_validator(mode="after")
    def _observations_differ(self) -> Self:
        names = [name_of(term) for term in self.observations]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(
                    f"two observations are called '{name}': give each a `name`, and data of its own"
                )
        return self

    @model_validator(mode="after")
    def _leaves_something_to_sample(self) -> Self:
        if self.observed is not None:
            if not self.parameters:
                raise ValueError("'observed' leaves nothing to sample: give some parameter a prior")
            if self.start is not None:
                raise ValueError("'observed' objects are the start already")
        return self

    @property
    def observations(self) -> list[Observation]:
        """The terms that are likelihoods of data, such as signals."""
        return [term for term in self.energy if isinstance(term, Observation)]

    @property
    def count_bounds(self) -> CountBounds | None:
        """The term that sets a prior on the number of objects, or None."""
        return next((term for term in self.energy if isinstance(term, CountBounds)), None)

    @property
    def fewest_objects(self) -> int:
        """The smallest number of objects that the model allows."""
        if self.n is not None:
            return self.n
        return self.count_bounds.lower if self.count_bounds else 0

    @property
    def signal(self) -> Signal | None:
        """The first signal among the terms, or None."""
        return next((term for term in self.energy if isinstance(term, Signal)), None)

    @property
    def dimensions(self) -> int | None:
        """The number of axes that the object type, the window or a signal sets. With None, the data do."""
        offers = (term.dimensions for term in self.observations)
        return _dimensions(self.object, self.window) or next(filter(None, offers), None)

    def parts(self) -> list[Part]:
        """Return all the model's parts, with the distributions, noises and backgrounds within them."""
        kinds = self.object.members if isinstance(self.object, Kinds) else ()
        held: list[object] = list(self.object.record_layout.mark_distributions())
        for term in self.observations:
            held += term._inner().values()
        held += (self.parameters or {}).values()
        inner = [part for part in held if isinstance(part, Part)]
        innermost = [own for part in inner for own in part._inner().values() if isinstance(own, Part)]
        return [
            self.object,
            *kinds,
            *self.energy,
            *(self.kernels or ()),
            self.solver,
            *(self.outputs or ()),
            *(self.derived or ()),
            *inner,
            *innermost,
        ]

    def files(self) -> list[Path]:
        """Return the files that the parts read as they run."""
        return [path for part in self.parts() for path in part.files()]

    def sources(self) -> list[Path]:
        """Return the files that the model was made from: its own, its plugins, its tables and its arrays."""
        return [path for spec in (self, self.window, *self.parts()) for path in spec._sources]


def _dimensions(kind: ObjectType | None, window: Window) -> int | None:
    if kind and (kind.dimensions or kind.position is not None or len(kind.works_in) == 1):
        return len(kind.axes)
    return window.dimensions


def _remember(info: ValidationInfo, **facts: object) -> None:
    """Pass what one field says on to the fields that follow it."""
    if info.context is not None:
        info.context.update(facts)
