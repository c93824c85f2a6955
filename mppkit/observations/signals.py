"""The observation whose mean at each point is a background and what the objects give there."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from mppkit.engine.entries import Binding
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.general import adjusting_kernels
from mppkit.observations import blends, events, gauss_newton, moves, traits
from mppkit.observations.backgrounds import AnyBackground, Background, sharing_fields
from mppkit.observations.base import Observation, fields_and_columns
from mppkit.observations.copies import are_copies
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.correlated_state import CorrelatedState
from mppkit.observations.data import Data, Placement
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.drift_state import DriftState
from mppkit.observations.event_state import CoveredState
from mppkit.observations.footprint import (
    Footprint,
    coordinates_of,
    footprint,
    leading_arguments,
    typical_arguments,
)
from mppkit.observations.form import SPREADS_PER_CELL, Form
from mppkit.observations.layouts import strip_width
from mppkit.observations.noise import Events, Noise, ScaledNoise
from mppkit.observations.polynomial import Polynomial, PolynomialState, integrated
from mppkit.observations.reading import (
    is_curve,
    is_table,
    read_events,
    read_pixels,
    read_points,
    refuse_huge_values,
)
from mppkit.observations.signal_state import Arguments, SignalState
from mppkit.observations.trial import identity
from mppkit.parts import DUMPER, Part, SceneView, parser
from mppkit.parts.data_arguments import Column, FromData
from mppkit.parts.fields import Array, Finite, NonNegative, Positive
from mppkit.parts.functions import IMAGE_ARGUMENTS, define_part, fields_of, subclass_with
from mppkit.parts.spec import Spec
from mppkit.parts.unknowns import corners, priors_in
from mppkit.parts.view import area_of, side_of
from mppkit.space import Distribution, Window
from mppkit.terms import CountBounds
from mppkit.terms.base import Reach, reach_method

SPREADS_APART = 4

NoiseLaw = Annotated[Noise, parser("noise"), DUMPER]
_PER_AXIS = BeforeValidator(lambda one: np.ravel(one).tolist()), Field(min_length=1, max_length=3)


class PixelGrid(Spec):
    """Where an image lies, in the objects' coordinates. Each is one number, or one for each axis.

    Attributes:
        size: the side of a pixel.
        origin: the centre of the first pixel. By default its outer corner is at -0.5, as with a size of 1.
    """

    size: Annotated[tuple[Positive, ...], *_PER_AXIS] = (1.0,)
    origin: Annotated[tuple[Finite, ...], *_PER_AXIS] | None = None

    def placement(self, dimensions: int) -> Placement:
        if {len(self.size), len(self.origin or self.size)} - {1, dimensions}:
            raise InputError(f"its pixels need one size and origin, or one for each of the {dimensions} axes")
        size = np.broadcast_to(self.size, dimensions)
        origin = np.broadcast_to(self.origin or (size - 1) / 2, dimensions)
        return Placement((*origin.tolist(), 0.0, 0.0)[:3], (*size.tolist(), 1.0, 1.0)[:3])  # type: ignore[arg-type]


def _unbounded(a: Any) -> float:
    return math.inf


def _exponential(value: float) -> float:
    return math.exp(value)


def _typical(medians: tuple[float, ...]) -> None:
    """Only its argument matters, which `_having` gives a value that goes into the signal's bundle."""


@lru_cache(maxsize=16)
def _having(medians: tuple[float, ...]) -> Callable:
    return partial(_typical, medians=medians)


class Signal(Observation, abstract=True):
    """Data whose mean at each point is exposure x link(`background` + what the objects give), with `noise`.

    The compiled `statistic(a, x, y, ...)` is what the object `a` gives at a point. It takes the coordinates
    by their names, or as one position called `at`. It counts within `reach` of the object along each axis or,
    if there is a compiled `own_reach(a, ...)`, within that: a number, or one for each axis.

    Attributes:
        combine: the objects give their `sum`, their `max`, the value of the `nearest`, or on a line that of
            the `previous` one.
        otherwise: what they give where no object has a say, and the least that `max` gives. By default 0.
        link: `exp`, or none. A subclass may have a compiled `own_link(value, ...)` instead.
        errors, exposures: for each pixel or row, in place of a table's columns `error` and `exposure`.
        pixels: where an image lies, if its pixels are not the units of the objects' positions.
        saturation: values from this up are lower bounds. By default, the largest if it is 255, 511, ...
        margin: how far outside the data's box, or the window of events, objects may lie.
        drops_copies: whether events that are repeated count once, unless rounding explains such ties.
    """

    statistic: ClassVar[Callable[..., Any]]
    own_reach: ClassVar[Callable[..., Any] | None] = None
    own_link: ClassVar[Callable[..., float] | None] = None
    own_integral: ClassVar[Callable[..., float] | None] = None
    """For events, in place of a quadrature: compiled, of an object, a box's lowest and highest corner, and
    the further arguments of `statistic`."""
    separable: ClassVar[bool | None] = None
    """Whether it is a product over the axes. By default it is tried."""
    same_everywhere: ClassVar[bool] = False
    """True if a crop of the image can be sampled as an image of its own, as a mosaic's tiles are."""
    pixel_maps: ClassVar[tuple[str, ...]] = "background", "errors", "exposures"
    """The fields that may be arrays with a value for each pixel."""

    noise: NoiseLaw
    background: AnyBackground = 0.0
    combine: Literal["sum", "max", "nearest", "previous"] = "sum"
    otherwise: Finite | None = None
    link: Literal["exp"] | None = None
    errors: Array | None = None
    exposures: Array | None = None
    pixels: PixelGrid | None = None
    saturation: float | None = None
    margin: NonNegative = 0.0
    drops_copies: bool | None = None

    @model_validator(mode="after")
    def _is_a_rate(self) -> Self:
        if isinstance(self.noise, Events) and self.link_function() is identity:
            level = (
                getattr(self.background, "mu", 0) if isinstance(self.background, Part) else self.background
            )
            if level is not None and np.less(level, 0).any():
                raise ValueError("the background of events is a rate, and cannot be negative")
        return self

    @property
    def dimensions(self) -> int | None:
        """The number of coordinates that it takes, or None if it takes a position or none."""
        return coordinates_of(self.statistic) or None

    def given_maps(self) -> dict[str, np.ndarray]:
        """Those of `pixel_maps` that are arrays."""
        fields = {name: getattr(self, name) for name in self.pixel_maps}
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    def link_function(self) -> Callable:
        return _exponential if self.link == "exp" else self.own_link or identity

    def column_names(self) -> list[str]:
        return [*"xyz", "value", "error", "exposure", *self.wanted_columns()]

    def wanted_columns(self) -> dict[str, Column]:
        wanted = super().wanted_columns()
        if isinstance(background := self.background, Background):
            for name, how in background.from_columns.items():
                if getattr(background, name, None) is None and getattr(self, name, None) is None:
                    wanted[name] = how
        return wanted

    def expects_table(self, dimensions: int | None) -> bool:
        is_for_tables = isinstance(self.noise, Events) or self.combine == "nearest"
        return is_for_tables or dimensions == 1 or super().expects_table(dimensions)

    def takes_table(self, source: Any) -> bool:
        if isinstance(self.noise, Events) or is_table(source):
            return True
        return self.dimensions == 1 and is_curve(source)

    def shares_space(self, data: Data) -> bool:
        return coordinates_of(self.statistic) != 0

    def read(self, source: Any, window: Window, dimensions: int | None) -> Data:
        if source is None:
            raise InputError("it needs an image or a table of data")
        if isinstance(source, Data):
            return source
        dimensions, headings = self.dimensions or dimensions, self.columns or {}
        if isinstance(self.noise, Events):
            data = read_events(source, window, dimensions, headings, self.wanted_columns())
            refuse_huge_values(data)
            return data.without(are_copies(data.places()), "repeat another") if self.drops_copies else data
        if self.takes_table(source):
            axes = "" if coordinates_of(self.statistic) == 0 else "xyz"[: dimensions or 0] or None
            takes_errors = self.noise is None or isinstance(self.noise, ScaledNoise)
            extras = ["error"] if takes_errors and self.errors is None else []
            if self.exposures is None:
                extras.append("exposure")
            data = read_points(source, axes, self.wanted_columns(), extras, headings)
        else:
            data = read_pixels(source, dimensions)
            if self.pixels:
                placement = self.pixels.placement(data.values.ndim)
                data = replace(data, placement=placement, bounds=placement.bounds(data.values.shape))
        data = self._with_errors_and_exposures(data)
        refuse_huge_values(data)
        return data

    def at_other_points(self, own: Data, other: Data) -> Data:
        return events.as_probes(own, other) if isinstance(self.noise, Events) else other

    def _with_errors_and_exposures(self, data: Data) -> Data:
        """A point with no exposure, or with an error that is NaN or infinite, is missing."""
        for name in "errors", "exposures":
            given = getattr(self, name)
            scales = getattr(data, name) if given is None else data.at_points(given, f"map of {name}")
            if scales is None:
                continue
            scales = scales.reshape(data.values.shape).astype(float)
            is_missing = np.isnan(data.values) | ~np.isfinite(scales)
            if name == "exposures":
                is_missing |= scales == 0
            if (scales[~is_missing] <= 0).any():
                advice = f"; --column {name[:-1]}= leaves them unread" if given is None else ""
                raise InputError(f"{name} must be above 0, but one is {scales[~is_missing].min():g}{advice}")
            values = np.where(is_missing, np.nan, data.values)
            data = replace(data, values=values, **{name: np.where(is_missing, 1.0, scales)})  # type: ignore[arg-type]
        return data

    def settled_first(self) -> dict[str, Any]:
        if isinstance(self.background, Part):
            return self.noise.parameter_priors() | self.background.parameter_priors()
        return self.noise.parameter_priors() | priors_in(self._unknown.get("background"))

    def first_background(self, scene: SceneView) -> np.ndarray | None:
        """A map of the pixels, for a smooth background to start from. Else it is first fitted to the data."""
        return None

    def measures(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        """Further columns for the catalogue, from the records of one draw."""
        return {}

    def saturation_in(self, data: Data) -> float:
        if self.saturation is not None:
            return self.saturation
        largest = float(np.nanmax(data.values, initial=0))
        is_full = largest >= 255 and math.log2(largest + 1).is_integer()
        return largest if is_full and not self.integrates_baseline else math.inf

    @property
    def integrates_baseline(self) -> bool:
        """Whether its mean leaves out a baseline, which ties all the points together."""
        return isinstance(self.background, Polynomial) or isinstance(self.noise, DriftingNoise)

    def check(self, scene: SceneView) -> None:
        window, data = scene.model.window, scene.data_of(self)
        if window.periodic and scene.model.object.position is None:
            raise InputError("its window cannot be periodic")
        if self.margin and not window.is_box and data.coverage is None:
            raise InputError("a margin needs a window that is a box")
        if fixed := self._unknown.keys() & {"margin", "saturation", "errors", "exposures"}:
            raise InputError(f"its {min(fixed)} cannot have a prior")
        if data.values.size and np.isnan(data.values).all():
            raise InputError("the window holds no data")
        if self.pixels and data.image is None:
            raise InputError("`pixels` places an image, but its data are a table")
        self._check_combining(scene, data)
        self._check_noise(data)
        if isinstance(self.noise, CorrelatedNoise | DriftingNoise):
            self.noise.check_round(self, data)
        if isinstance(self.background, Polynomial):
            self.background.check_beneath(self, data)

    def _check_combining(self, scene: SceneView, data: Data) -> None:
        is_among_data = self.has_objects_among(data, scene.model.object)
        has_reach = scene.reach_of(self) < math.inf or self.own_reach_for(scene)
        by_place = self.combine in ("nearest", "previous")
        if (has_reach or by_place) and not is_among_data:
            what = "a reach" if has_reach else f"`combine: {self.combine}`"
            raise InputError(
                f"{what} needs objects that lie in the data, and a function that takes x or `at`"
            )
        if has_reach and by_place:
            raise InputError(
                f"with `combine: {self.combine}` an object reaches to its neighbours: give no reach"
            )
        if self.combine == "previous" and scene.dimensions > 1:
            raise InputError("`combine: previous` needs a line")
        if self.combine == "sum" and self.otherwise is not None:
            raise InputError("`otherwise` is for objects that do not add up; for a sum, give a `background`")

    def _require_plain_sum(self, data: Data) -> None:
        """For a noise that filters the residuals, and so needs the mean to be linear in the objects."""
        if self.combine != "sum" or self.link_function() is not identity or data.exposures is not None:
            name = self.noise.type_name
            raise InputError(f"`{name}` noise needs objects that add up, with no link or exposure")

    def _check_noise(self, data: Data) -> None:
        noise = self.noise
        if isinstance(noise, Events) and self.errors is not None:
            raise InputError("events have no errors")
        if data.errors is not None and not isinstance(noise, ScaledNoise):
            raise InputError("errors need `normal` or `student_t` noise")
        if data.errors is None and isinstance(noise, ScaledNoise) and noise.needs_errors:
            raise InputError("the data have no column `error`, so its noise needs a `sigma` and no `jitter`")
        noise.validate_data(data.values[np.isfinite(data.values)])

    def own_reach_for(self, scene: SceneView) -> Callable | None:
        """`own_reach`, unless it depends on the objects' type."""
        return self.own_reach

    def reach(self, scene: SceneView) -> float:
        """By default the largest `own_reach` of random objects and of those with extreme marks."""
        if self.own_reach_for(scene) is None:
            return math.inf
        shape, part = self.as_python(scene)
        return traits.longest_reach(scene, shape, part)

    def range_of_influence(self, scene: SceneView) -> float:
        if self.integrates_baseline:
            return math.inf
        looking_back = (
            self.noise.reach_in(scene.data_of(self)) if isinstance(self.noise, CorrelatedNoise) else 0
        )
        return 2 * (scene.reach_of(self) + looking_back)

    def tile_margin(self, scene: SceneView) -> float:
        """With `max`, a tile must hold all the rivals of the objects that it moves."""
        reach = self.range_of_influence(scene) / (2 if self.combine == "sum" else 1)
        return reach + strip_width(scene.data_of(self), SPREADS_PER_CELL * self.typical_spread(scene))

    def sees_position(self, scene: SceneView) -> bool:
        if scene.model.object.position == {}:
            return False
        if self.combine in ("nearest", "previous") or scene.reach_of(self) < math.inf:
            return True
        shape, part = self.as_python(scene)
        here, there = (traits.trial_values(scene, shape, part, shift) for shift in (0.0, 0.1))
        return not np.array_equal(here, there) or np.isnan(here).any()

    def has_bumps(self, scene: SceneView) -> bool:
        is_among_data = self.has_objects_among(scene.data_of(self), scene.model.object)
        return self.combine == "sum" and is_among_data and self.sees_position(scene)

    def can_be_negative(self, scene: SceneView) -> bool:
        return bool((traits.trial_values(scene, *self.as_python(scene)) < 0).any())

    def typical_spread(self, scene: SceneView) -> float:
        """About the sigma of a typical object's signal or, where it has none, of its share of the data."""
        bounds = scene.data_of(self).bounds
        dimensions = len(bounds) // 2
        if scene.reach_of(self) == math.inf and not self.has_bumps(scene):
            return side_of(area_of(bounds) / max(scene.size, 1), dimensions) / SPREADS_APART
        shape, part = self.as_python(scene)
        spreads = [shape.spread(part, traits.some_object(scene), axis) for axis in range(dimensions)]
        return float(np.nan_to_num(np.prod(spreads)) or 1.0) ** (1 / dimensions)

    def roles(self, scene: SceneView, kind: int | None = None) -> traits.Roles:
        called = [term for term in scene.model.energy if isinstance(term, Observation | CountBounds)]
        place = next(k for k, term in enumerate(called) if term is self)
        return traits.roles_of(scene, *self.as_python(scene), place, kind)

    def expected_count(self, scene: SceneView, count: float) -> float:
        if not self.has_bumps(scene):
            return count
        room = area_of(scene.region) / (SPREADS_APART * self.typical_spread(scene)) ** scene.dimensions
        return min(room, scene.data_of(self).values.size / 4)

    def kernels(self, scene: SceneView) -> list[Kernel]:
        if traits.leading_signal(scene) is not self:
            return (
                adjusting_kernels(scene, of_position=False)
                if self.has_bumps(scene)
                else super().kernels(scene)
            )
        kernels: list[Kernel] = [moves.ScaledShift(weight=16), moves.PairShift(weight=10)]
        if len(traits.kind_numbers(scene)) > 1:
            kernels[:1] = moves.kernels_of_kinds(self, scene)
        elif blends.suits(scene, self.roles(scene)) and self.link_function() is identity:
            kernels += [blends.Refit(followers=k, weight=weight) for k, weight in ((1, 2), (2, 2), (3, 1))]
        elif isinstance(self.noise, CorrelatedNoise) and gauss_newton.suits(scene, self.roles(scene)):
            # Under a plain noise, short random steps are so cheap that they do as well.
            kernels = [
                gauss_newton.GaussNewton(weight=6),
                moves.ScaledShift(weight=6),
                moves.PairShift(weight=4),
            ]
        if scene.model.n is None:
            if not isinstance(self.background, Polynomial):
                kernels.append(moves.ResidualBirth(weight=6 if scene.dimensions > 1 else 14))
            kernels.append(moves.SignalSplit(weight=10))
        return kernels

    def chain_binding(self, scene: SceneView) -> Binding:
        form = Form.of(self, scene)
        entry = form.entry(
            self._footprint(scene), self.combine, self._is_separable(scene), self._in_box(scene)
        )
        if form.needs_coverage:
            return Binding(entry, self._functions(scene), "none", state=CoveredState)
        if isinstance(self.background, Polynomial):
            return Binding(integrated(entry), self._functions(scene), "none", state=PolynomialState)
        if isinstance(self.noise, DriftingNoise):
            return Binding(entry, self._functions(scene), "none", state=DriftState)
        state = CorrelatedState if isinstance(self.noise, CorrelatedNoise) else SignalState
        return Binding(entry, self._functions(scene), "none", state=state)

    def _in_box(self, scene: SceneView) -> Callable | None:
        if self.own_integral is None:
            return None
        arguments_of = typical_arguments(self.statistic_for(scene), self._event_columns())
        return events.as_declared(self.own_integral, arguments_of, len(scene.data_of(self).axes))

    def _event_columns(self) -> dict[str, Column]:
        return self.wanted_columns() if isinstance(self.noise, Events) else {}

    def _footprint(self, scene: SceneView) -> Footprint:
        reach, dimensions = self.own_reach_for(scene) or _unbounded, len(scene.data_of(self).axes)
        at_medians = bool(self._event_columns())
        return footprint(self.statistic_for(scene), reach, dimensions, self.wanted_columns(), at_medians)

    def _functions(self, scene: SceneView) -> dict[str, tuple[Callable, int]]:
        statistic = self.statistic_for(scene)
        functions: dict[str, tuple[Callable, int]] = {
            "arguments": (statistic, leading_arguments(statistic)),
            "reach_arguments": (self.own_reach_for(scene) or _unbounded, 1),
            "link_arguments": (self.link_function(), 1),
        }
        if columns := self._event_columns():
            functions["typical_arguments"] = _having(events.medians_of(scene.data_of(self), columns)), 0
        return functions

    def as_python(self, scene: SceneView) -> tuple[Footprint, Any]:
        """Its functions and their bundle, to be run as Python."""
        return traits.tolerant(self._footprint(scene)), Arguments(scene, self, self._functions(scene)).bundle

    def _is_separable(self, scene: SceneView) -> bool:
        """A map or a column may differ where no trial looks, so a signal that reads one never counts."""
        if self.separable is not None:
            return self.separable
        if scene.dimensions == 1 or not self.has_bumps(scene):
            return False
        arguments = Arguments(scene, self, self._functions(scene))
        given, columns = arguments.bundle.arguments, self.wanted_columns()
        if any(name in columns or np.ndim(getattr(given, name)) > 1 for name, _, _ in given.layout.fields):
            return False
        bundles = [arguments.bundle] * traits.TRIALS
        for extreme in corners(self.parameter_priors(), Distribution.likely_ends):
            other = Arguments(scene, self, self._functions(scene))
            fields = other.fields(self.with_values(extreme, checked=False))
            other.show(arguments.reading._replace(fields=fields))
            bundles.append(other.bundle)
        shape = traits.tolerant(self._footprint(scene))
        return traits.is_separable(scene, shape, bundles, np.random.default_rng(0))


def signal(*, noise: Any, reach: Reach = math.inf, **settings: Any) -> Callable[[Callable], Any]:
    """An observation from `statistic(a, x, y, ...)`, what one object gives to the mean at one point.

    Further arguments are parameters. One with no default that is given no value is a column of the table.

    Args:
        noise: a `Noise`, or its name.
        reach: a distance, the name of a parameter, or a function of parameters or of an object `a` and
            parameters.
        settings: defaults for the other fields of `Signal`. `background` may be a function of columns and
            parameters, and `link` one of the value and parameters.
    """

    def decorate(statistic: Callable) -> Any:
        name, module, chosen = statistic.__name__, statistic.__module__, {"noise": noise, **settings}
        members: dict[str, Any] = {"statistic": staticmethod(statistic)}
        functions = [(statistic, leading_arguments(statistic))]
        if inspect.isfunction(chosen.get("link")):
            functions.append((chosen.pop("link"), 1))
            members["own_link"] = staticmethod(functions[-1][0])
        if inspect.isfunction(chosen.get("background")):
            functions.append((chosen["background"], 0))
            chosen["background"] = sharing_fields(chosen["background"], f"{name}_background", module)
        known = [*fields_of(*functions), *IMAGE_ARGUMENTS, "extent"]
        if callable(reach) and next(iter(inspect.signature(reach).parameters), "extent") not in known:
            members["own_reach"] = staticmethod(reach)
            functions.append((reach, 1))
        else:
            members["reach"] = reach_method(reach, known, name)
        fields, members["from_columns"] = fields_and_columns(*functions)
        defaults = {}
        for key, value in chosen.items():
            if key not in Signal.model_fields:
                raise InputError(f"{name}: a signal has no setting '{key}'")
            default = value if isinstance(value, FromData) else Field(value, validate_default=True)
            defaults[key] = Signal.model_fields[key].rebuild_annotation(), default
        return define_part(
            subclass_with(Signal, name, module, members), statistic.__doc__, fields, **defaults
        )

    return decorate
