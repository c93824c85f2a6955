"""The observation whose mean at each data point is a background plus what the objects give there.

This module holds what users see. The work is done by functions in the modules named `signal_*`.
"""

import inspect
import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.engine.entries import Binding
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.general import adjusting_kernels
from mppkit.observations import traits
from mppkit.observations.backgrounds import AnyBackground, Background, sharing_fields
from mppkit.observations.base import Observation, fields_and_columns, has_objects_among
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.data import Data, PixelGrid
from mppkit.observations.footprint import coordinates_of, leading_arguments
from mppkit.observations.form import SPREADS_PER_CELL
from mppkit.observations.layouts import strip_width
from mppkit.observations.noise import Events, Noise
from mppkit.observations.reading import is_curve, is_table
from mppkit.observations.signal_binding import binding_of
from mppkit.observations.signal_checks import check_rate, check_signal
from mppkit.observations.signal_functions import as_python
from mppkit.observations.signal_kernels import leading_kernels
from mppkit.observations.signal_reading import read_signal
from mppkit.observations.signal_traits import SPREADS_APART, integrates_baseline, typical_spread
from mppkit.parts import DUMPER, SceneView, parser
from mppkit.parts.data_arguments import Column, FromData
from mppkit.parts.fields import Array, Finite, NonNegative
from mppkit.parts.functions import IMAGE_ARGUMENTS, define_part, fields_of, subclass_with
from mppkit.parts.view import area_of
from mppkit.space import Window
from mppkit.terms.base import Reach, reach_method

NoiseLaw = Annotated[Noise, parser("noise"), DUMPER]
"""The type of a field that holds a `Noise`. It accepts a noise, its name, or a mapping with a `type`."""


class Signal(Observation, abstract=True):
    """Data whose mean at each point is exposure x link(background + what the objects give), with noise.

    The decorator `signal` makes one from a function. Write a subclass to use the hooks below, or those of
    `Observation` (`read`, `first_objects`, `wanted_columns`) and of any part (`for_data`, `prepare`).

    Attributes:
        noise: the distribution of an observed value given its mean: a `Noise`, or its name.
        background: a number, a parameter, an array of the data's shape, or a `Background`.
        combine: the objects give their `sum`, their `max`, the value of the `nearest`, or on a line that of
            the `previous` one.
        otherwise: the value where no object counts, and the least that `max` gives. By default 0.
        link: `exp`, or None for the identity.
        errors: the error of each pixel or row, in place of a table's column `error`.
        exposures: the exposure of each pixel or row, in place of a table's column `exposure`.
        pixels: where an image lies, if its pixels are not the units of the objects' positions.
        saturation: values from this up are lower bounds. By default, the largest if it is 255, 511, ...
        margin: how far outside the data's box, or the window of events, objects may lie.
        drops_copies: whether repeated events count once, unless rounding explains the ties.

    Example:
        ```python
        class Glow(mpp.Signal):
            noise: mpp.NoiseLaw = mpp.PoissonNoise()
            sigma: mpp.Positive = 1.5

            @staticmethod
            def statistic(a, x, y, sigma):
                return a.height * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / (2 * sigma**2))

            def reach(self, scene):
                return 4 * self.sigma
        ```
    """

    statistic: ClassVar[Callable[..., Any]]
    """The compiled `statistic(a, x, y, ...)` returns what the object `a` gives at a data point.

    It takes the coordinates by their names, or as one position called `at`. Its further arguments are filled
    by name from `prepare`, the fields and the columns.
    """
    own_reach: ClassVar[Callable[..., Any] | None] = None
    """An optional compiled `own_reach(a, ...)` returns how far the object `a` counts.

    That is one number, or one for each axis. It is called whenever an object changes, and is cut to `reach`.
    """
    own_link: ClassVar[Callable[..., float] | None] = None
    """An optional compiled `own_link(value, ...)` returns the mean, given background plus objects."""
    own_integral: ClassVar[Callable[..., float] | None] = None
    """An optional compiled `own_integral(a, low, high, ...)` returns the events that `a` adds to a box.

    It replaces the quadrature of the object's rate. `low` and `high` are the box's corners, and the further
    arguments are those of `statistic`, with each column at its median.
    """
    separable: ClassVar[bool | None] = None
    """Whether `statistic` is a product over the axes, which is faster. By default the library tests it."""
    same_everywhere: ClassVar[bool] = False
    """True if a crop of the image can be sampled as an image of its own, as a mosaic's tiles are."""
    pixel_maps: ClassVar[tuple[str, ...]] = "background", "errors", "exposures"
    """The fields that may be arrays with a value for each pixel. A movie repeats them for each frame."""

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
        check_rate(self)
        return self

    def own_reach_for(self, scene: SceneView) -> Callable | None:
        """Return the function to compile as `own_reach`, or None if all objects have the same reach.

        It is called before the signal is compiled. Override it if the function depends on the objects' type
        or on a field, as `statistic_for` does for `statistic`.
        """
        return self.own_reach

    def reach(self, scene: SceneView) -> float:
        """Return the farthest that any object counts along an axis. The cost of a move grows with it.

        By default it is the largest `own_reach` of some random objects and of objects with extreme marks,
        or infinity if there is no `own_reach`.
        """
        if self.own_reach_for(scene) is None:
            return math.inf
        footprint, bundle = as_python(self, scene)
        return traits.longest_reach(scene, footprint, bundle)

    def expected_count(self, scene: SceneView, count: float) -> float:
        """Return a rough guess at the number of objects, given the guess so far, `count`.

        It is called before sampling, and scales the default length of a sweep and the limit on the count.
        By default it is the number of objects that fit side by side in the data.
        """
        if not self.has_bumps(scene):
            return count
        spacing = SPREADS_APART * typical_spread(self, scene)
        side_by_side = area_of(scene.region) / spacing**scene.dimensions
        return min(side_by_side, scene.data_of(self).values.size / 4)

    def first_background(self, scene: SceneView) -> np.ndarray | None:
        """Return an array of the image's shape for a `Smooth` background to start from, or None.

        It is called when a chain is made. With None, the background is first fitted to the data.
        """
        return None

    def measures(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        """Return further columns for the catalogue, by name, each with a value for every object.

        It is called after sampling, with the records of one draw and with the parameters at that draw's
        values.
        """
        return {}

    @property
    def dimensions(self) -> int | None:
        """The number of coordinates that `statistic` takes by name, or None if it takes `at` or none.

        Override it to fix the number, so that a file is read as a curve, an image or a volume.
        """
        return coordinates_of(self.statistic) or None

    def wanted_columns(self) -> dict[str, Column]:
        """Return the columns that its own functions and its background read. See `Observation`."""
        wanted = super().wanted_columns()
        if isinstance(self.background, Background):
            for name, how in self.background.from_columns.items():
                if getattr(self.background, name, None) is None and getattr(self, name, None) is None:
                    wanted[name] = how
        return wanted

    def read(self, source: object, window: Window, dimensions: int | None) -> Data:
        """Read an image, a table or events, with any errors and exposures. See `Observation.read`."""
        if source is None:
            raise InputError("it needs an image or a table of data")
        if isinstance(source, Data):
            return source
        return read_signal(self, source, window, self.dimensions or dimensions)

    def takes_table(self, source: object) -> bool:
        if isinstance(self.noise, Events) or is_table(source):
            return True
        return self.dimensions == 1 and is_curve(source)

    def shares_space(self, data: Data) -> bool:
        return coordinates_of(self.statistic) != 0

    def has_bumps(self, scene: SceneView) -> bool:
        is_among_data = has_objects_among(self, scene.data_of(self), scene.model.object)
        return self.combine == "sum" and is_among_data and self.sees_position(scene)

    def sees_position(self, scene: SceneView) -> bool:
        if scene.model.object.position == {}:
            return False
        if self.combine in ("nearest", "previous") or scene.reach_of(self) < math.inf:
            return True
        footprint, bundle = as_python(self, scene)
        before = traits.trial_values(scene, footprint, bundle)
        after = traits.trial_values(scene, footprint, bundle, shift=0.1)
        return not np.array_equal(before, after) or bool(np.isnan(before).any())

    def check(self, scene: SceneView) -> None:
        check_signal(self, scene)

    def range_of_influence(self, scene: SceneView) -> float:
        """Return how far apart two objects can be and still affect the likelihood of one data point."""
        if integrates_baseline(self):
            return math.inf
        reach = scene.reach_of(self)
        if isinstance(self.noise, CorrelatedNoise):
            reach += self.noise.reach_in(scene.data_of(self))
        return 2 * reach

    def tile_margin(self, scene: SceneView) -> float:
        """Return how far from a cut between tiles the objects must hold still."""
        margin = self.range_of_influence(scene)
        if self.combine == "sum":  # with `max`, a tile must also hold the rivals of the objects that it moves
            margin /= 2
        return margin + strip_width(scene.data_of(self), SPREADS_PER_CELL * typical_spread(self, scene))

    def kernels(self, scene: SceneView) -> list[Kernel]:
        """Return kernels for a model that names none. The first signal with bumps brings the main ones."""
        if traits.leading_signal(scene) is self:
            return leading_kernels(self, scene)
        if self.has_bumps(scene):
            return adjusting_kernels(scene, of_position=False)
        return super().kernels(scene)

    def chain_binding(self, scene: SceneView) -> Binding:
        return binding_of(self, scene)


def signal(*, noise: object, reach: Reach = math.inf, **settings: object) -> Callable[[Callable], Any]:
    """Make an observation from `statistic(a, x, y, ...)`, what one object gives to the mean at one point.

    The function is compiled. Its further arguments are parameters. An argument that has no default and is
    given no value is read from the table's column of that name.

    Args:
        noise: a `Noise`, or its name.
        reach: how far an object counts along each axis: a distance, the name of a parameter, a function of
            parameters, or a function of an object `a` and parameters.
        **settings: defaults for the other fields of `Signal`. `background` may be a function of columns and
            parameters, and `link` a function of the value and parameters.

    Returns:
        A decorator, whose result is a term to add to a model's energy.

    Example:
        >>> @signal(noise="poisson", reach=6, background=10)
        ... def starlight(a, x, y, sigma=1.5):
        ...     return a.height * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / (2 * sigma**2))
        >>> starlight(background=50).background
        50.0
    """

    def decorate(statistic: Callable) -> Any:
        name = statistic.__name__
        module = statistic.__module__
        defaults: dict[str, Any] = {"noise": noise, **settings}
        members: dict[str, object] = {"statistic": staticmethod(statistic)}
        # Each function whose further arguments become fields, with the number of its leading arguments.
        functions = [(statistic, leading_arguments(statistic))]
        if inspect.isfunction(defaults.get("link")):
            link = defaults.pop("link")
            functions.append((link, 1))
            members["own_link"] = staticmethod(link)
        if inspect.isfunction(defaults.get("background")):
            functions.append((defaults["background"], 0))
            defaults["background"] = sharing_fields(defaults["background"], f"{name}_background", module)
        known = [*fields_of(*functions), *IMAGE_ARGUMENTS, "extent"]
        if callable(reach) and _takes_an_object(reach, known):
            members["own_reach"] = staticmethod(reach)
            functions.append((reach, 1))
        else:
            members["reach"] = reach_method(reach, known, name)
        fields, columns = fields_and_columns(*functions)
        members["from_columns"] = columns
        inherited = _fields_with_defaults(name, defaults)
        return define_part(
            subclass_with(Signal, name, module, members), statistic.__doc__, fields, **inherited
        )

    return decorate


def _takes_an_object(reach: Callable, parameters: list[str]) -> bool:
    """Return whether a function's first argument is an object, which it is unless it names a parameter."""
    arguments = list(inspect.signature(reach).parameters)
    return bool(arguments) and arguments[0] not in parameters


def _fields_with_defaults(name: str, defaults: dict[str, object]) -> dict[str, tuple]:
    """Return pydantic fields that give some of the fields of `Signal` these defaults."""
    fields = {}
    for key, value in defaults.items():
        if key not in Signal.model_fields:
            raise InputError(f"{name}: a signal has no setting '{key}'")
        default = value if isinstance(value, FromData) else Field(value, validate_default=True)
        fields[key] = Signal.model_fields[key].rebuild_annotation(), default
    return fields
