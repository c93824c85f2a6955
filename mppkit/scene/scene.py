"""A model together with its data: everything that parts may ask about."""

import copy
import math
import threading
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
from mppkit.scene.sources import box_round, placed, read, with_ranges, within_window
from mppkit.space import Distribution, Window
from mppkit.terms import Intensity, Term

T = TypeVar("T")
PIXELS_APART = 10  # a first guess at the spacing of objects in an image
_RESERVED = "n_objects", "energy", "chain", "draw"


@hook
def expected_count(term: Any, scene: SceneView, count: float) -> float:
    """Revise a rough guess at the number of objects, by which default efforts and limits scale."""
    return count


class Scene:
    """A checked model with its defaults filled in for one image, or for none.

    Attributes:
        model: the model, with its estimates, kernels and outputs filled in.
        image: the `Image` whose pixels are the objects' coordinates, or None.
        source: the image or the data as they were read, from which the scene can be made again.
        datasets: the `Data` of each observation, by its name.
        bounds: the window's (xmin, xmax), followed by (ymin, ymax) and (zmin, zmax) if it has those axes.
        region: the part of that box in which objects may lie: all of it, except in a tile.
        fewest_objects: the least count that the model allows. A scene that is altered from this has the same.
        crop: for a mosaic's tile, where in the whole image its pixels lie.
        settled: a chain's saved state in place of the pilot's. The chains hold its background and noise.
    """

    settled: Mapping[str, np.ndarray] | None = None

    def __init__(self, model: Model, image: Any = None, crop: Crop | None = None) -> None:
        self.datasets, self.image = read(model, image)
        self.source = Datasets(self.datasets) if self.datasets else self.image
        self.crop, self.fewest_objects = crop, model.fewest_objects
        window = settled_window(model, self.image)
        self.bounds = self._box(model, window)
        self.region = crop.region if crop else self.bounds
        self._original: Scene | None = None
        self._widened: Window | None = None
        self._reach: float | None = None
        self._derived: dict[Callable, Any] = {}
        self._prepared: dict[int, tuple[Part, dict[str, Any]]] = {}
        self._reaches: dict[int, tuple[Term, float]] = {}
        self._lock = threading.RLock()
        self.model = adapted(model, window, self.image, self.dimensions)
        if self.datasets:
            self._observe()
        for key in "start", "fixed", "observed":
            if (table := getattr(model, key)) is not None:
                with model_at_fault(key):
                    self.model.object.record_layout.records(table)
        if model.kernels is None:
            self.model = self.model.replace(kernels=default_kernels(self))
        if model.outputs is None:
            self.model = self.model.replace(outputs=default_outputs(self))
        each_of(self.model.parts(), lambda part: part.check(self))
        if has_updates(self):
            self._check_parameters()

    def _box(self, model: Model, window: Window) -> Bounds:
        """The object type's own, else the window's, else that round the data."""
        if (position := model.object.position) is not None:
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
        return window.bounds(
            self.image if len(among) < 2 or window.mask is not None else None, self.crop and self.crop.shape
        )

    def _observe(self) -> None:
        """Let the parts see the data, and add the signals' margin."""
        terms = self.model.observations
        self.datasets = Datasets({name_of(t): within_window(t, self.data_of(t), self) for t in terms})
        self._derived.clear()  # it is of the window without the margin

        def completed(part: Part) -> Part:
            return part.for_data(self.data_of(part) if isinstance(part, Observation) else self.data)

        kind, *energy = each_of([self.model.object, *self.model.energy], completed)
        self.model = self.model.replace(object=kind, energy=energy)
        margin = max(getattr(term, "margin", 0.0) for term in self.model.observations)
        self.region = self.bounds = tuple(np.add(self.bounds, [-margin, margin] * self.dimensions).tolist())
        covered = next((data for data in self.datasets.values() if data.coverage is not None), None)
        if margin and covered is not None and covered.coverage is not None:
            self._widened = Window(mask=within_margin(covered.coverage, covered.bounds, margin, self.bounds))

    @property
    def window(self) -> Window:
        """Where objects may lie: the model's, with the margin of events round a polygon or a mask."""
        return self._widened or self.model.window

    @property
    def data(self) -> Data | None:
        """Those of the first observation."""
        return next(iter(self.datasets.values()), None)

    def data_of(self, term: Observation) -> Data:
        return self.datasets[name_of(term)]

    def _check_parameters(self) -> None:
        if not (solver := self.model.solver).infers:
            raise ModelError(f"solver '{solver.type_name}' samples no parameter or smooth background")
        for name in self.priors.keys() & set(_RESERVED):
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
        is_guessed = self.image is not None and not self.datasets
        count = area / PIXELS_APART**self.dimensions if is_guessed else self.rate * area
        for term in self.model.energy:
            with blaming(term):
                count = expected_count(term, self, count)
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
                self._reaches[id(term)] = term, longest_reach(term, self._original or self)
        return self._reaches[id(term)][1]

    @cached_property
    def priors(self) -> dict[str, Distribution]:
        """Each parameter's prior, by its name. A scene that is altered from this one has the same."""
        return self.model.parameters or {}

    def is_data(self, term: Term) -> bool:
        """Whether a term belongs to the likelihood: if it says so, or takes the image as an argument."""
        if term.is_data is not None or self.image is None or self.model.observed is not None:
            return bool(term.is_data)
        return takes_image(self, term)

    @property
    def has_data(self) -> bool:
        is_given_any = self.image is not None or self.model.observed is not None
        return is_given_any or any(map(self.is_data, self.model.energy))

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

    def observing(self, term: Observation, data: Data) -> Self:
        """A copy whose only term is this observation, of other points in the same box."""
        other = self.altered(energy=(term,))
        other.datasets = Datasets(
            self.datasets | {name_of(term): term.at_other_points(self.data_of(term), data)}
        )
        return other

    def random_objects(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Records that are uniform on the region, with marks from the reference distribution."""
        records = np.zeros(count, self.model.object.record_layout.dtype)
        for name, (low, high) in ranges_of(self.region).items():
            records[name] = random.uniform(low, high, count)
        self.model.object.record_layout.draw_marks(records, random)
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

    def forget(self, function: Callable[[Any], Any]) -> None:
        """Let go of what was `derived` by this function."""
        with self._lock:
            self._derived.pop(function, None)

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
                    for label, w in weights_of(term, self).items()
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
