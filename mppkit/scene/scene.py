"""A model together with its image: everything that parts may ask about."""

import copy
import inspect
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.errors import FieldError, InputError, ModelError, model_at_fault
from mppkit.image import Image, read_image
from mppkit.inference.updates import has_updates
from mppkit.kernels import BirthDeath, Kernel
from mppkit.objects import ObjectType
from mppkit.observations import Data, Signal
from mppkit.parts import Bounds, Part, blaming
from mppkit.parts.functions import IMAGE_ARGUMENTS
from mppkit.parts.unknowns import Values, corners, first_values
from mppkit.parts.view import area_of, ranges_of
from mppkit.scene.crop import Crop
from mppkit.scene.geography import settled_window
from mppkit.scene.model import Model
from mppkit.space import Distribution, Window, draw_mark
from mppkit.terms import Intensity, Term

T = TypeVar("T")
PIXELS_APART = 10
_SPACES = "on a line", "in the plane", "in a volume"
_RESERVED = "n_objects", "energy", "chain", "draw"


class Scene:
    """A checked model with its defaults filled in for one image, or for none.

    Attributes:
        model: the model, with its estimates, kernels and outputs filled in.
        image: the `Image`, or None.
        data: what the model's signal is observed at, or None.
        bounds: the window's (xmin, xmax), followed by (ymin, ymax) and (zmin, zmax) if it has those axes.
        region: the part of that box in which objects may lie: all of it, except in a tile.
        crop: for a mosaic's tile, where in the whole image its pixels lie.
    """

    def __init__(self, model: Model, image: Any = None, crop: Crop | None = None) -> None:
        self.data, self.image = _read(model, image)
        window, self.crop = settled_window(model, self.image), crop
        if self.data and not self.image:
            self.bounds = window.bounds() if window.x or window.mask is not None else self.data.bounds
        else:
            self.bounds = window.bounds(self.image, crop and crop.shape)
        self.region = crop.region if crop else self.bounds
        self._original: Scene | None = None
        self._reach: float | None = None
        self._derived: dict[Callable, Any] = {}
        self._prepared: dict[int, tuple[Part, dict[str, Any]]] = {}
        self._reaches: dict[int, tuple[Term, float]] = {}
        self._lock = threading.RLock()
        for part in model.parts():
            self._require_works(part)
        model = self._scaled(model)
        if model.signal and model.signal.dimensions not in (None, self.dimensions):
            raise ModelError(f"the signal takes {model.signal.dimensions} coordinates, not {self.dimensions}")
        kind, *terms = map(self._estimated, [self._with_axes(model.object), *model.energy])
        self.model = model.replace(object=kind, window=window, energy=terms)
        if self.data:
            self._observe(self.data)
        for key in "start", "fixed", "observed":
            if (table := getattr(model, key)) is not None:
                with model_at_fault(key):
                    kind.records(table)
        if model.kernels is None:
            self.model = self.model.replace(kernels=self._default_kernels())
        if model.outputs is None:
            outputs = [output for term in self.model.energy for output in term.outputs(self)]
            self.model = self.model.replace(outputs=list(dict.fromkeys(outputs)))
        for part in self.model.parts():
            with blaming(part):
                part.check(self)
        if has_updates(self):
            self._check_parameters()

    def _observe(self, data: Data) -> None:
        """Leave out the data beyond the window, let the parts see the rest, and add the margin."""
        if len(data.bounds) != len(self.bounds):
            raise ModelError(f"the window has {self.dimensions} axes, but the data {len(data.bounds) // 2}")
        window = self.model.window
        if self.bounds != data.bounds or window.mask is not None or window.polygon is not None:
            seen = inside(self, dict(zip("xyz", data.places().T, strict=False))).reshape(data.values.shape)
            self.data = data = replace(data, values=np.where(seen, data.values, np.nan), bounds=self.bounds)
            self._derived.clear()
        parts = []
        for part in self.model.object, *self.model.energy:
            with blaming(part):
                parts.append(part.for_data(data))
        self.model = self.model.replace(object=parts[0], energy=parts[1:])
        signal: Any = self.model.signal
        self.region = self.bounds = tuple(
            np.add(self.bounds, [-signal.margin, signal.margin] * self.dimensions).tolist()
        )

    def _check_parameters(self) -> None:
        """A term may refuse some of what the priors allow, such as an attraction without limit."""
        if not self.model.solver.infers:
            raise ModelError(
                f"solver '{self.model.solver.type_name}' samples no parameter or smooth background"
            )
        for name in self.priors.keys() & set(_RESERVED):
            raise ModelError(f"a parameter cannot be called '{name}'")
        for k, term in enumerate(self.model.energy):
            for values in corners(term.priors(), Distribution.likely_ends) if term.priors() else ():
                with suppress(FieldError):  # values that a part cannot take are simply never drawn
                    other = self.with_values(first_values(self.priors) | values)
                    with blaming(term), _under(values):
                        other.model.energy[k].check(other)

    def _require_works(self, part: Part) -> None:
        if self.dimensions not in part.works_in:
            spaces = " or ".join(_SPACES[count - 1] for count in part.works_in)
            raise ModelError(
                f"{part.kind} '{part.type_name}' works only {spaces}, not {_SPACES[self.dimensions - 1]}"
            )

    def _with_axes(self, kind: ObjectType) -> ObjectType:
        if kind.dimensions not in (None, self.dimensions):
            raise ModelError(f"the object has {kind.dimensions} dimensions, but the window {self.dimensions}")
        if self.dimensions == 3 and "z" in kind.marks():
            raise ModelError(f"object '{kind.type_name}': in a volume, a mark cannot be called 'z'")
        return kind if len(kind.axes) == self.dimensions else kind.replace(dimensions=self.dimensions)

    def _estimated(self, part: Any) -> Any:
        with blaming(part):
            return part.for_image(self.image and (self.image.typical or self.image))

    def _scaled(self, model: Model) -> Model:
        """The model with its lengths in pixels."""
        scale: Any = model.scale
        image = self.image and (self.image.typical or self.image)
        if scale == "auto":
            offers = (term.natural_scale(image) for term in model.energy) if image else ()
            scale = next(filter(None, offers), 1.0)
        if scale is None or scale == 1:
            return model if scale is None else model.replace(scale=None)
        for part in model.object, *model.energy:
            if part.length_powers is None or self.dimensions != 2:
                raise ModelError(
                    f"{part.kind} '{part.type_name}' cannot be brought to a scale of {scale:g}; "
                    "set scale=1, and give the lengths in pixels"
                )
        lists = {key: getattr(model, key) for key in ("energy", "kernels", "outputs")}
        changes = {key: parts and [part.scaled(scale) for part in parts] for key, parts in lists.items()}
        return model.replace(object=model.object.scaled(scale), scale=None, **changes)

    def _default_kernels(self) -> list[Kernel]:
        offered = [
            *self.model.object.kernels(),
            *(k for term in self.model.energy for k in term.kernels(self)),
        ]
        kernels = list(dict.fromkeys(offered))
        return [k for k in kernels if self.model.n is None or not isinstance(k, BirthDeath)]

    @property
    def image_bounds(self) -> Bounds | None:
        """The rectangle that the pixels of `image` cover."""
        if self.image is None:
            return None
        return self.crop.bounds if self.crop else Window().bounds(self.image)

    def require_image(self) -> Image:
        if self.image is None:
            raise InputError("it needs an image")
        return self.image

    @property
    def dimensions(self) -> int:
        return len(self.bounds) // 2

    @property
    def area(self) -> float:
        """The length, area or volume of the window's box."""
        return area_of(self.bounds)

    @cached_property
    def rate(self) -> float:
        """The reference process's objects per unit area, by the `intensity` terms."""
        terms = [term for term in self.model.energy if isinstance(term, Intensity)]
        costs = sum(term.weight * np.array([*term.coefficients(self).values()]) for term in terms)
        return float(np.exp(-np.maximum(costs, -700.0)).mean())

    @cached_property
    def size(self) -> float:
        """A rough count of objects, by which default efforts scale."""
        if self.model.n is not None:
            return self.model.n
        area = area_of(self.region)
        count = self.rate * area if self.image is None else area / PIXELS_APART**self.dimensions
        for term in self.model.energy:
            with blaming(term):
                count = term.expected_count(self, count)
        return count

    @cached_property
    def reach(self) -> float:
        """The longest reach of any term."""
        return max((self.reach_of(term) for term in self.model.energy), default=0.0)

    def reach_of(self, term: Term) -> float:
        """The longest that its parameters allow."""
        if self._reach is not None:
            return self._reach
        if id(term) not in self._reaches:
            with blaming(term):
                self._reaches[id(term)] = term, _longest_reach(term, self._original or self)
        return self._reaches[id(term)][1]

    @cached_property
    def priors(self) -> dict[str, Distribution]:
        """Each parameter's prior, by its name. A scene that is altered from this one has the same."""
        return self.model.parameters or {}

    def is_data(self, term: Term) -> bool:
        """Whether a term belongs to the likelihood: by default, if it cannot do without the image."""
        if term.is_data is not None or self.image is None or self.model.observed is not None:
            return bool(term.is_data)
        blind = copy.copy(self._original or self)
        blind.image, blind._derived, blind._prepared = None, {}, {}
        try:
            if type(term).prepare is not Part.prepare:
                term.prepare(blind)
        except Exception:  # whatever the user's code makes of an image that is None
            return True
        functions = [function for function, _ in term.binding(self).functions.values() if callable(function)]
        wanted = {name for function in functions for name in inspect.signature(function).parameters}
        return bool(wanted & IMAGE_ARGUMENTS.keys() - self.arguments(term).keys())

    def is_tempered(self, term: Term) -> bool:
        """With parameters only the data are, since the constant of a tempered prior would depend on both."""
        return term.tempered and (not self.priors or self.is_data(term))

    def with_values(self, values: Values) -> Self:
        """A copy with numbers in place of all parameters."""
        energy = tuple(term.with_values(values) for term in self.model.energy)
        other = self.altered(object=self.model.object.with_values(values), energy=energy, parameters=None)
        for name in "priors", "rate":
            vars(other).pop(name, None)
        return other

    def observing(self, data: Data) -> Self:
        """A copy whose signal is observed at other sites in the same box."""
        other = self.altered()
        other.data = data
        return other

    def random_objects(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Records that are uniform on the region, with marks from the reference distribution."""
        records = np.zeros(count, self.model.object.dtype)
        for name, (low, high) in ranges_of(self.region).items():
            records[name] = random.uniform(low, high, count)
        for name, mark in self.model.object.marks().items():
            records[name] = draw_mark(mark, random, count)
        return records

    def prepared(self, part: Part) -> dict[str, Any]:
        """What `part.prepare` returns, computed once."""
        with self._lock:
            if id(part) not in self._prepared:
                with blaming(part):
                    self._prepared[id(part)] = part, part.prepare(self._original or self)
            return self._prepared[id(part)][1]

    def placed(self, value: Any) -> Any:
        """An array with a value for each pixel of `image`, to be indexed by the objects' coordinates."""
        return self.crop.placed(value) if self.crop else value

    def arguments(self, part: Part) -> dict[str, Any]:
        """The values for the arguments of a part's compiled functions: its fields, and what it prepares."""
        prepared = self.prepared(part).items()
        return dict(part) | {
            name: value if part.knows_crops else self.placed(value) for name, value in prepared
        }

    def placed_objects(self, table: Any) -> np.ndarray:
        """Records with their derived geometry filled in, wherever they lie."""
        return Chain(self.altered(energy=(), fixed=table)).fixed

    def derived(self, function: Callable[[Any], T]) -> T:
        """`function(scene)`, computed once for all the chains that ask."""
        with self._lock:
            if function not in self._derived:
                self._derived[function] = function(self)
            return self._derived[function]

    def altered(self, *, region: Bounds | None = None, reach: float | None = None, **changes: Any) -> Self:
        """A copy with other fields of the model, another region, or one `reach` for every term.

        Nothing is validated or checked, and parts keep what they prepare for the original, and its `size`.
        """
        other = copy.copy(self)
        other.model, other.region = self.model.model_copy(update=changes), region or self.region
        other._original, other._reach, other._derived = self._original or self, reach, {}
        vars(other).update(size=self.size, reach=max(map(other.reach_of, other.model.energy), default=0.0))
        vars(other).pop("weights", None)
        return other

    @cached_property
    def weights(self) -> list[dict[str, float]]:
        """For each term, the energy per unit of each of its statistics, by its name in the trace.

        NetCDF allows no slash in a name, and a type's label may have one.
        """
        taken, weights = set(_RESERVED), []
        for term, name in zip(self.model.energy, _distinct(self.model.energy), strict=True):
            with blaming(term):
                labelled = {
                    f"{name}_{label}".replace("/", "|") if label else name: w
                    for label, w in term.weights_in(self).items()
                }
                own = {f"{key}_statistic" if key in self.priors else key: w for key, w in labelled.items()}
                if clash := taken.intersection(own):
                    raise InputError(f"the name '{min(clash)}' is taken; give the term another `name`")
                if not all(weight > -math.inf for weight in own.values()):
                    raise InputError("its weight makes the energy minus infinity or NaN")
            taken.update(own)
            weights.append(own)
        return weights

    @property
    def statistic_names(self) -> list[str]:
        return [name for own in self.weights for name in own]

    @property
    def kernel_names(self) -> list[str]:
        return _distinct(self.model.kernels or ())


def _distinct(parts: Sequence[Term | Kernel]) -> list[str]:
    names = [part.name or part.type_name for part in parts]
    return [
        f"{name}_{names[:k].count(name) + 1}" if name in names[:k] else name for k, name in enumerate(names)
    ]


def _read(model: Model, source: Any) -> tuple[Data | None, Image | None]:
    if model.signal is None:
        return None, None if source is None else read_image(source, dimensions=model.dimensions)
    if source is None:
        raise ModelError(f"term '{model.signal.type_name}': it needs an image or a table of data")
    data = model.signal.read(source, model.window, model.dimensions)
    return data, data.image


def _longest_reach(term: Term, scene: Scene) -> float:
    reach = longest = float(term.reach(scene))
    if not reach >= 0:
        raise InputError(f"its reach cannot be {reach}")
    for values in corners(term.priors(), Distribution.widest_support) if term.priors() else ():
        try:
            with np.errstate(all="ignore"):
                extreme = float(term.with_values(values, checked=False).reach(scene))
        except (ArithmeticError, ValueError):
            extreme = math.inf
        longest = max(longest, math.inf if math.isnan(extreme) else extreme)
    if reach < longest == math.inf and not isinstance(term, Signal):
        raise InputError("a parameter that sets its reach needs a bounded prior, such as `uniform`")
    return longest


@contextmanager
def _under(values: Values) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        shown = " and ".join(f"{name} = {np.ravel(value)[0]:.3g}" for name, value in values.items())
        raise InputError(f"the priors allow {shown}, but {error}") from None
