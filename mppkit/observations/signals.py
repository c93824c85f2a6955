"""The term that makes a likelihood of what each object adds at each place."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from mppkit.engine.entries import Binding
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.observations import blends, moves, traits
from mppkit.observations.canvas import Arguments, Canvas
from mppkit.observations.data import Data, is_table, read_curve, read_events, read_pixels
from mppkit.observations.footprint import Footprint, footprint
from mppkit.observations.noise import Events, Noise, NormalNoise, StudentNoise
from mppkit.observations.painting import signal_entry
from mppkit.observations.polynomial import Polynomial, PolynomialCanvas, integrated
from mppkit.observations.sites import kind_of
from mppkit.parts import DUMPER, Part, SceneView, parser
from mppkit.parts.fields import NonNegative, read_array, write_array
from mppkit.parts.functions import IMAGE_ARGUMENTS, define_part, fields_of, subclass_with
from mppkit.parts.part import dump_part, parse_part
from mppkit.parts.unknowns import corners, priors_in
from mppkit.parts.view import area_of
from mppkit.space import Distribution, Window
from mppkit.terms.base import Reach, Term, reach_method

SPREADS_APART = 4
TRIALS = 12


def _read_background(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Part) or (isinstance(given, Mapping) and "file" not in given):
        return parse_part("background", given, info)
    if isinstance(given, int | float | np.number) and not isinstance(given, bool):
        if not math.isfinite(given):
            raise ValueError("should be finite")
        return float(given)
    return read_array(given, info)


def _write_background(value: Any, info: SerializationInfo) -> Any:
    if isinstance(value, float):
        return value
    return dump_part(value, info) if isinstance(value, Part) else write_array(value, info)


NoiseLaw = Annotated[Noise, parser("noise"), DUMPER]
Background = Annotated[Any, PlainValidator(_read_background), PlainSerializer(_write_background)]


def _unbounded(a: Any) -> float:
    return math.inf


class Signal(Term, abstract=True):
    """Minus the log likelihood of data whose mean is a `background` plus what each object adds.

    The compiled `statistic(a, x, y, ...)` is what the object `a` adds at a place. It takes the coordinates by
    their names, or as one position called `at`. It counts within `reach` of the object along each axis or, if
    there is a compiled `own_reach(a, ...)`, within that: a number, or one for each axis.

    Attributes:
        saturation: values from this up are lower bounds. By default, the largest if it is 255, 511, ...
        margin: how far outside the data's box objects may lie.
    """

    is_data = True
    statistic: ClassVar[Callable[..., Any]]
    own_reach: ClassVar[Callable[..., Any] | None] = None
    separable: ClassVar[bool | None] = None
    """Whether it is a product over the axes. By default it is tried."""
    same_everywhere: ClassVar[bool] = False
    """True if a crop of the image can be sampled as an image of its own, as a mosaic's tiles are."""

    noise: NoiseLaw
    background: Background = 0.0
    saturation: float | None = None
    margin: NonNegative = 0.0

    @model_validator(mode="after")
    def _is_a_rate(self) -> Self:
        level = getattr(self.background, "mu", 0) if isinstance(self.background, Part) else self.background
        if isinstance(self.noise, Events) and np.less(level, 0).any():
            raise ValueError("the background of events is a rate, and cannot be negative")
        return self

    @property
    def dimensions(self) -> int | None:
        """The number of coordinates that it takes, or None if it takes a position."""
        return _coordinates(self.statistic) or None

    @property
    def is_local(self) -> bool:
        """False if a background that is integrated out ties all the objects together."""
        return not isinstance(self.background, Polynomial)

    def takes_table(self, source: Any) -> bool:
        is_columns = self.dimensions == 1 and isinstance(source, np.ndarray) and source.shape[1:] == (2,)
        return isinstance(self.noise, Events) or is_table(source) or is_columns

    def read(self, source: Any, window: Window, dimensions: int | None) -> Data:
        """From a file, an array or a table."""
        if isinstance(source, Data):
            return source
        if not self.takes_table(source):
            return read_pixels(source, dimensions)
        if not isinstance(self.noise, Events):
            if dimensions not in (None, 1):
                raise InputError("a table is a curve on a line, or else events, with `noise: events`")
            return read_curve(source)
        if window.mask is not None or window.polygon is not None:
            raise InputError("the window of events must be a box")
        return read_events(source, window.bounds() if window.x else None, dimensions)

    def background_priors(self) -> dict[str, Any]:
        if isinstance(self.background, Part):
            return self.background.parameter_priors()
        return priors_in(self._unknown.get("background"))

    def first_background(self, scene: SceneView) -> np.ndarray | None:
        """A map of the pixels, for a smooth background to start from. Else it is first fitted to the data."""
        return None

    def first_objects(self, scene: SceneView) -> Mapping[str, Any] | None:
        """A table of objects for a chain to start from, if the model has no `start`."""
        return None

    def saturation_in(self, data: Data) -> float:
        largest = float(np.nanmax(data.values, initial=0))
        if self.saturation is None and self.is_local:
            return largest if largest >= 255 and math.log2(largest + 1).is_integer() else math.inf
        return math.inf if self.saturation is None else self.saturation

    def check(self, scene: SceneView) -> None:
        window, values = scene.model.window, scene.data.values
        if window.periodic:
            raise InputError("its window cannot be periodic")
        if self.margin and (window.mask is not None or window.polygon is not None):
            raise InputError("a margin needs a window that is a box")
        if fixed := self._unknown.keys() & {"margin", "saturation"}:
            raise InputError(f"its {min(fixed)} cannot have a prior")
        if values.size and np.isnan(values).all():
            raise InputError("the window holds no data")
        if scene.data.errors is not None:
            fits = isinstance(self.noise, NormalNoise | StudentNoise) and scene.data.positions is not None
            if not fits or (values >= self.saturation_in(scene.data)).any():
                raise InputError("errors need a curve with `normal` or `student_t` noise, and no saturation")
        self.noise.validate_data(values[np.isfinite(values)])

    def own_reach_for(self, scene: SceneView) -> Callable | None:
        """`own_reach`, unless it depends on the objects' type."""
        return self.own_reach

    def reach(self, scene: SceneView) -> float:
        """By default the largest `own_reach` of random objects and of those with extreme marks."""
        if self.own_reach_for(scene) is None:
            return math.inf
        (shape, part), random = self.as_python(scene), np.random.default_rng(0)
        laws = {
            name: law for name, law in scene.model.object.marks().items() if isinstance(law, Distribution)
        }
        extremes = [*corners(laws, lambda law: np.clip(law.widest_support(), -1e30, 1e30))]
        changes = [{name: float(value) or 1e-30 for name, value in marks.items()} for marks in extremes]
        changes += [{}] * TRIALS
        objects = (traits.derived(scene, traits.some_object(scene, random), **marks) for marks in changes)
        return float(
            np.nan_to_num([shape.reach_of(part, a) for a in objects], nan=math.inf, posinf=math.inf).max()
        )

    def range_of_influence(self, scene: SceneView) -> float:
        return 2 * scene.reach_of(self) if self.is_local else math.inf

    def typical_spread(self, scene: SceneView) -> float:
        """About the sigma of a typical object's signal."""
        (shape, part), a = self.as_python(scene), traits.some_object(scene)
        spreads = [shape.spread(part, a, axis) for axis in range(scene.dimensions)]
        return float(np.nan_to_num(np.prod(spreads)) or 1.0) ** (1 / scene.dimensions)

    def roles(self, scene: SceneView) -> traits.Roles:
        return traits.roles_of(scene, *self.as_python(scene))

    def expected_count(self, scene: SceneView, count: float) -> float:
        room = area_of(scene.region) / (SPREADS_APART * self.typical_spread(scene)) ** scene.dimensions
        return min(room, scene.data.values.size / 4)

    def kernels(self, scene: SceneView) -> list[Kernel]:
        kernels: list[Kernel] = [moves.ScaledShift(weight=16), moves.PairShift(weight=10)]
        if blends.suits(scene, self.roles(scene)):
            kernels += [blends.Refit(followers=k, weight=weight) for k, weight in ((1, 2), (2, 2), (3, 1))]
        births = [moves.ResidualBirth(weight=6 if scene.dimensions > 1 else 14)] * self.is_local
        return kernels + [*births, moves.SignalSplit(weight=10)] * (scene.model.n is None)

    def chain_binding(self, scene: SceneView) -> Binding:
        sites = kind_of(scene.data)
        entry = signal_entry(
            self._footprint(scene), self.noise, sites, scene.dimensions, self._is_separable(scene)
        )
        entry, canvas = (entry, Canvas) if self.is_local else (integrated(entry), PolynomialCanvas)
        return Binding(entry, self._functions(scene), neighbours="none", canvas=canvas)

    def _footprint(self, scene: SceneView) -> Footprint:
        statistic, reach = self.statistic_for(scene), self.own_reach_for(scene) or _unbounded
        return footprint(statistic, reach, scene.dimensions, not _coordinates(statistic))

    def _functions(self, scene: SceneView) -> dict[str, tuple[Callable, int]]:
        statistic = self.statistic_for(scene)
        return {
            "arguments": (statistic, 1 + (_coordinates(statistic) or 1)),
            "reach_arguments": (self.own_reach_for(scene) or _unbounded, 1),
        }

    def as_python(self, scene: SceneView) -> tuple[Footprint, Any]:
        """Its functions and their bundle, to be run as Python."""
        return traits.tolerant(self._footprint(scene)), Arguments(scene, self, self._functions(scene)).bundle

    def _is_separable(self, scene: SceneView) -> bool:
        """A map may differ where no trial looks, so a signal that reads one never counts as separable."""
        if self.separable is not None:
            return self.separable
        arguments, random = Arguments(scene, self, self._functions(scene)), np.random.default_rng(0)
        values = [
            getattr(arguments.bundle.arguments, name)
            for name, _, _ in arguments.bundle.arguments.layout.fields
        ]
        if scene.dimensions == 1 or any(np.ndim(value) > 1 for value in values):
            return False
        bundles = [arguments.bundle] * TRIALS
        for extreme in corners(self.parameter_priors(), Distribution.likely_ends):
            other = Arguments(scene, self, self._functions(scene))
            other.show(
                arguments.reading._replace(fields=other.fields(self.with_values(extreme, checked=False)))
            )
            bundles.append(other.bundle)
        return traits.is_separable(scene, traits.tolerant(self._footprint(scene)), bundles, random)


def _coordinates(statistic: Callable) -> int:
    names = [*inspect.signature(statistic).parameters][1:4]
    count = next((k for k, axis in enumerate("xyz") if names[k : k + 1] != [axis]), 3)
    if not count and names[:1] != ["at"]:
        raise InputError(
            f"{statistic.__name__}: after the object it should take x, then y and z if need be, or `at`"
        )
    return count


def signal(*, reach: Reach, noise: Any, **settings: Any) -> Callable[[Callable], Any]:
    """A likelihood from `statistic(a, x, y, ...)`, what one object adds to the mean at one place.

    `reach` is a distance, the name of a parameter, or a function of parameters or of an object `a` and
    parameters. `noise` and the other settings are the defaults of the fields of `Signal`.
    """

    def decorate(statistic: Callable) -> Any:
        members, functions = (
            {"statistic": staticmethod(statistic)},
            [(statistic, 1 + (_coordinates(statistic) or 1))],
        )
        known = [*fields_of(*functions), *IMAGE_ARGUMENTS, "extent"]
        if callable(reach) and next(iter(inspect.signature(reach).parameters), "extent") not in known:
            members["own_reach"] = staticmethod(reach)
            functions.append((reach, 1))
        else:
            members["reach"] = reach_method(reach, known, statistic.__name__)  # type: ignore[assignment]
        base = subclass_with(Signal, statistic.__name__, statistic.__module__, members)
        defaults = {}
        for name, value in {"noise": noise, **settings}.items():
            if name not in Signal.model_fields:
                raise InputError(f"{statistic.__name__}: a signal has no setting '{name}'")
            field = Signal.model_fields[name]
            defaults[name] = field.rebuild_annotation(), Field(value, validate_default=True)
        return define_part(base, statistic.__doc__, fields_of(*functions), **defaults)

    return decorate
