"""A model together with its data: everything that parts may ask about."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.program import weights_of
from mppkit.errors import InputError, ModelError, model_at_fault
from mppkit.image import Image
from mppkit.inference.updates import has_updates
from mppkit.kernels import Kernel
from mppkit.observations import Data, Datasets, Observation, name_of
from mppkit.observations.coverage import within_margin
from mppkit.observations.queries import at_other_points
from mppkit.parts import Bounds, Part, SceneView, blaming
from mppkit.parts.hooks import hook
from mppkit.parts.unknowns import Values
from mppkit.parts.view import area_of, ranges_of
from mppkit.scene.completing import adapted, default_kernels, default_outputs, each_of
from mppkit.scene.crop import Crop
from mppkit.scene.data_terms import require_declared, takes_image
from mppkit.scene.extremes import check_extremes, longest_reach
from mppkit.scene.geography import settled_window
from mppkit.scene.model import Model
from mppkit.scene.sources import Source, box_round, placed, read, with_ranges, within_window
from mppkit.space import Distribution, Window
from mppkit.terms import Intensity, Term

T = TypeVar("T")
PIXELS_APART = 10  # a first guess at the spacing of objects in an image
_RESERVED = "n_objects", "energy", "chain", "draw"


@hook
def expected_count(term: Term, scene: SceneView, count: float) -> float:
    """Revise a rough guess at the number of objects, by which the default efforts and limits scale.

    Each term is asked in turn, with the guess so far as `count`, when `Scene.size` is first needed.
    """
    return count


class Scene:
    """A model joined to its data, with its defaults and estimates filled in, and checked as a whole.

    `sample` makes one for you. Make one yourself to see what a model estimates from the data, or to run a
    `Chain` by hand. It has every member of `SceneView`, where those are described in full.

    Args:
        model: the `Model`.
        image: the data, as for `sample`. None for a model that needs no data.
        crop: for a mosaic's tile, where in the whole image its pixels lie.

    Attributes:
        model: the model, with its estimates, kernels and outputs filled in.
        image: the `Image` whose pixels are the objects' coordinates, or None.
        source: the image or the data as they were read, from which the scene can be made again.
        datasets: the `Data` of each observation, by its name.
        bounds: the window's (xmin, xmax), followed by (ymin, ymax) and (zmin, zmax) if it has those axes.
        region: the part of that box in which objects may lie: all of it, except in a tile.
        fewest_objects: the smallest number of objects that the model allows.
        settled: a chain's saved state that takes the place of the pilot run, or None.

    Raises:
        InputError: if the model and the data do not fit together.

    Example:
        >>> import mppkit as mpp
        >>> model = mpp.Model(window={"x": [0, 10], "y": [0, 5]}, energy=mpp.intensity(2.0))
        >>> scene = mpp.Scene(model)
        >>> scene.bounds
        (0.0, 10.0, 0.0, 5.0)
        >>> round(scene.size)
        100
    """

    settled: Mapping[str, np.ndarray] | None = None

    def __init__(self, model: Model, image: Source = None, crop: Crop | None = None) -> None:
        self.datasets, self.image = read(model, image)
        self.source = Datasets(self.datasets) if self.datasets else self.image
        self.crop = crop
        self.fewest_objects = model.fewest_objects
        window = settled_window(model, self.image)
        self.bounds = self._box(model, window)
        self.region = crop.region if crop else self.bounds
        self._original: Scene | None = None  # the scene from which this one was altered
        self._widened: Window | None = None
        self._reach: float | None = None  # replaces every term's own
        self._derived: dict[Callable, Any] = {}
        # These two are by the id of a part. They hold the part too, so that no other can come to have its id.
        self._prepared: dict[int, tuple[Part, dict[str, Any]]] = {}
        self._reaches: dict[int, tuple[Term, float]] = {}
        self._lock = threading.RLock()

        self.model = adapted(model, window, self.image, self.dimensions)
        if self.datasets:
            self._complete_from_data()
            self._add_margin()
        self._check_tables()
        if model.kernels is None:
            self.model = self.model.replace(kernels=default_kernels(self))
        if model.outputs is None:
            self.model = self.model.replace(outputs=default_outputs(self))
        each_of(self.model.parts(), lambda part: part.check(self))
        if has_updates(self):
            self._check_parameters()

    def _box(self, model: Model, window: Window) -> Bounds:
        """Return the box of the objects' positions: the object type's, else the window's, else the data's."""
        position = model.object.position
        if position is not None:
            if not window.is_box:
                raise ModelError("the window must be a box, for objects that do not lie among the data")
            return tuple(end for ends in position.values() for end in ends) or (0.0, 1.0)
        among = placed(model, self.datasets)
        is_given = window.x or window.y or window.z or not window.is_box
        if among and not is_given:
            return box_round(among)
        if self.datasets and not is_given:
            raise ModelError(
                "the data do not say where objects may lie: give the model a window, or the object type a "
                "`position`, which may be None"
            )
        if among and window.is_box and self.image is None:
            window = with_ranges(window, among)
        # Among several sets of data, the window need not fit into the image of one of them.
        must_fit_image = len(among) < 2 or window.mask is not None
        whole_shape = self.crop.shape if self.crop else None
        return window.bounds(self.image if must_fit_image else None, whole_shape)

    def _complete_from_data(self) -> None:
        """Cut the data down to the window, and let the object type and the terms see them."""
        self.datasets = Datasets(
            {name_of(term): within_window(term, self.data_of(term), self) for term in self.model.observations}
        )
        self._derived.clear()  # what it holds so far is for the window without the margin

        def completed(part: Part) -> Part:
            return part.for_data(self.data_of(part) if isinstance(part, Observation) else self.data)

        object_type, *energy = each_of([self.model.object, *self.model.energy], completed)
        self.model = self.model.replace(object=object_type, energy=energy)

    def _add_margin(self) -> None:
        """Widen the window by the signals' margin, in which objects may lie beyond the data."""
        margin = max(getattr(term, "margin", 0.0) for term in self.model.observations)
        self.bounds = tuple(np.add(self.bounds, [-margin, margin] * self.dimensions).tolist())
        self.region = self.bounds
        if not margin:
            return
        for data in self.datasets.values():
            if data.coverage is not None:
                self._widened = Window(mask=within_margin(data.coverage, data.bounds, margin, self.bounds))
                return

    def _check_tables(self) -> None:
        for key in "start", "fixed", "observed":
            table = getattr(self.model, key)
            if table is not None:
                with model_at_fault(key):
                    self.model.object.record_layout.records(table)

    @property
    def window(self) -> Window:
        """Where objects may lie. For events, a polygon or a mask is widened by the margin."""
        return self._widened or self.model.window

    @property
    def data(self) -> Data | None:
        """The data of the first observation, or None."""
        return next(iter(self.datasets.values()), None)

    def data_of(self, term: Observation) -> Data:
        """Return the data of one of the model's observations."""
        return self.datasets[name_of(term)]

    def _check_parameters(self) -> None:
        solver = self.model.solver
        if not solver.infers:
            raise ModelError(f"solver '{solver.type_name}' samples no parameter or smooth background")
        for name in self.priors:
            if name in _RESERVED:
                raise ModelError(f"a parameter cannot be called '{name}'")
        if self.model.observed is None:
            each_of([*self.model.energy], partial(require_declared, self))
        check_extremes(self)

    @property
    def image_bounds(self) -> Bounds | None:
        """The rectangle that the pixels of `image` cover."""
        if self.image is None:
            return None
        return self.crop.bounds if self.crop else Window().bounds(self.image)

    def require_image(self) -> Image:
        """Return `image`, or raise an `InputError` if there is none."""
        if self.image is None:
            raise InputError("it needs an image")
        return self.image

    @property
    def dimensions(self) -> int:
        """The number of axes of the objects' positions."""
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
        if self.image is not None and not self.datasets:
            count = area / PIXELS_APART**self.dimensions
        else:
            count = self.rate * area
        for term in self.model.energy:
            with blaming(term):
                count = expected_count(term, self, count)
        return count

    @cached_property
    def reach(self) -> float:
        """The longest reach of any term."""
        return max((self.reach_of(term) for term in self.model.energy), default=0.0)

    def reach_of(self, term: Term) -> float:
        """Return the longest reach that a term can have under the priors of its parameters."""
        if self._reach is not None:
            return self._reach
        if id(term) not in self._reaches:
            with blaming(term):
                self._reaches[id(term)] = term, longest_reach(term, self._original or self)
        return self._reaches[id(term)][1]

    @cached_property
    def priors(self) -> dict[str, Distribution]:
        """Each parameter's prior, by its name. A scene that is altered from this one has the same."""
        return self.model.parameters or {}

    def is_data(self, term: Term) -> bool:
        """Tell whether a term belongs to the likelihood: it says so, or takes the image as an argument."""
        if term.is_data is not None or self.image is None or self.model.observed is not None:
            return bool(term.is_data)
        return takes_image(self, term)

    @property
    def has_data(self) -> bool:
        """Whether the model is conditioned on anything: an image, observed objects or a likelihood."""
        is_given_any = self.image is not None or self.model.observed is not None
        return is_given_any or any(map(self.is_data, self.model.energy))

    def is_tempered(self, term: Term) -> bool:
        """Tell whether a term's energy is divided by the temperature.

        With parameters only the data are, since a tempered prior's normalising constant would depend on both.
        """
        return term.tempered and (not self.priors or self.is_data(term))

    def with_values(self, values: Values) -> Self:
        """Return a copy with numbers in place of all parameters."""
        energy = tuple(term.with_values(values) for term in self.model.energy)
        other = self.altered(object=self.model.object.with_values(values), energy=energy, parameters=None)
        for name in "priors", "rate":
            vars(other).pop(name, None)
        return other

    def observing(self, term: Observation, data: Data) -> Self:
        """Return a copy whose only term is this observation, of other data points in the same box."""
        other = self.altered(energy=(term,))
        moved = at_other_points(term, self.data_of(term), data)
        other.datasets = Datasets(self.datasets | {name_of(term): moved})
        return other

    def random_objects(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw objects that are uniform on the region, with marks from their reference distributions."""
        records = np.zeros(count, self.model.object.record_layout.dtype)
        for name, (low, high) in ranges_of(self.region).items():
            records[name] = random.uniform(low, high, count)
        self.model.object.record_layout.draw_marks(records, random)
        return records

    def prepared(self, part: Part) -> dict[str, Any]:
        """Return what `part.prepare` returns. It is computed only once."""
        with self._lock:
            if id(part) not in self._prepared:
                with blaming(part):
                    self._prepared[id(part)] = part, part.prepare(self._original or self)
            return self._prepared[id(part)][1]

    def placed(self, value: Any) -> Any:
        """Make an array that has a value for each pixel of `image` indexable by the objects' coordinates."""
        return self.crop.placed(value) if self.crop else value

    def arguments(self, part: Part) -> dict[str, Any]:
        """Return the arguments of a part's compiled functions by name: its fields, and what it prepares."""
        arguments = dict(part)
        for name, value in self.prepared(part).items():
            arguments[name] = value if part.knows_crops else self.placed(value)
        return arguments

    def placed_objects(self, table: Any) -> np.ndarray:
        """Return a table of objects as records with their derived geometry, wherever they lie."""
        return Chain(self.altered(energy=(), fixed=table)).fixed

    def derived(self, function: Callable[[Any], T]) -> T:
        """Return `function(scene)`, which is computed only once for all the chains that ask."""
        with self._lock:
            if function not in self._derived:
                self._derived[function] = function(self)
            return self._derived[function]

    def forget(self, function: Callable[[Any], object]) -> None:
        """Free what was `derived` by this function."""
        with self._lock:
            self._derived.pop(function, None)

    def altered(self, *, region: Bounds | None = None, reach: float | None = None, **changes: Any) -> Self:
        """Return a copy with other fields of the model, another region, or one `reach` for every term.

        Nothing is checked. The parts keep what they prepare for the original, and `size` stays the same.
        """
        other = copy.copy(self)
        other.model = self.model.model_copy(update=changes)
        other.region = region or self.region
        other._original = self._original or self
        other._reach = reach
        other._derived = {}
        cached = vars(other)  # where the cached properties keep their values
        cached["size"] = self.size
        cached["reach"] = max(map(other.reach_of, other.model.energy), default=0.0)
        cached.pop("weights", None)
        return other

    @cached_property
    def weights(self) -> list[dict[str, float]]:
        """For each term, the energy per unit of each of its statistics, by their names in the trace."""
        taken = set(_RESERVED)
        weights = []
        for term, name in zip(self.model.energy, _distinct(self.model.energy), strict=True):
            with blaming(term):
                by_label = weights_of(term, self)
                own = {self._statistic_name(name, label): weight for label, weight in by_label.items()}
                clashes = taken.intersection(own)
                if clashes:
                    raise InputError(f"the name '{min(clashes)}' is taken; give the term another `name`")
                if not all(weight > -math.inf for weight in own.values()):
                    raise InputError("its weight makes the energy minus infinity or NaN")
            taken.update(own)
            weights.append(own)
        return weights

    def _statistic_name(self, term_name: str, label: str) -> str:
        name = term_name
        if label:
            # NetCDF allows no slash in a name, and a type's label may have one.
            name = f"{term_name}_{label}".replace("/", "|")
        return f"{name}_statistic" if name in self.priors else name

    @property
    def statistic_names(self) -> list[str]:
        """The names of all the terms' statistics in the trace."""
        return [name for own in self.weights for name in own]

    @property
    def kernel_names(self) -> list[str]:
        """A distinct name for each kernel."""
        return _distinct(self.model.kernels or ())


def _distinct(parts: Sequence[Term | Kernel]) -> list[str]:
    """Return the parts' names, with a number after each one that repeats: `hop`, `hop_2`."""
    seen: Counter[str] = Counter()
    names = []
    for part in parts:
        name = part.name or part.type_name
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names
