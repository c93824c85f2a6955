"""What an object type is."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from mppkit.compiler.tracing import traced
from mppkit.errors import InputError
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.objects.layout import RecordLayout
from mppkit.objects.overlap import Sizes, of_intervals, of_polygons
from mppkit.objects.polyhedra import of_solids
from mppkit.outputs import Geometry
from mppkit.outputs.solids import CIRCLE
from mppkit.parts import Part
from mppkit.parts.fields import Range
from mppkit.space import Categorical, Mark, ends


def _positive(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] <= 0:
        raise ValueError("should be greater than 0")
    return bounds


Size = Annotated[Range, AfterValidator(_positive)]
"""A range of positive lengths."""


def _named_anew(ranges: dict[str, Range]) -> dict[str, Range]:
    for name, (low, high) in ranges.items():
        if not name.isidentifier() or name in ("x", "y", "z", "slot", "score") or low == high:
            raise ValueError(f"'{name}' should be a word other than x, y and z, given a range")
    return ranges


_UNIT_OUTLINES = np.array([[-1.0], [1.0]]), CIRCLE, np.eye(4, 3, -1)
ROUND_GEOMETRIES: tuple[Geometry, ...] = "line", "polygon", "ellipsoid"


def round_outlines(centres: np.ndarray, radii: Any) -> np.ndarray:
    """Round (n, 1, axes) centres: an interval's ends, a circle, or a sphere's centre and three poles."""
    return centres + np.reshape(np.asarray(radii), (-1, 1, 1)) * _UNIT_OUTLINES[centres.shape[2] - 1]


class PlainObject(SimpleNamespace):
    """Takes a field by name, as a record does."""

    def __setitem__(self, name: str, value: float) -> None:
        setattr(self, name, value)


def plain_objects(records: np.ndarray) -> list[SimpleNamespace]:
    """For running a user's function as Python. A NumPy record's own `size` or `shape` would hide a mark."""
    names = [*(records.dtype.fields or ())]  # with the names of a position, beside x, y and z
    return [
        PlainObject(**dict(zip(names, row, strict=True)))
        for row in zip(*(records[name].tolist() for name in names), strict=True)
    ]


def labels_key(mark: str) -> str:
    """The field of an object type that lists a categorical mark's labels."""
    return "types" if mark == "type" else f"{mark}_labels"


class ObjectType(Part, abstract=True):
    """What the objects are. Compiled code sees each as a record: its coordinates, marks and `derived`.

    `dimensions` is the number of axes. By default the window decides it, or else the data.

    `position` is for objects that do not lie among the data. It gives each coordinate a name and a range, as
    in `{frequency: [0, 0.5]}`. If it is empty they have no position, and their intensity is their mean count.
    """

    dimensions: int | None = Field(None, ge=1, le=3)
    position: Annotated[dict[str, Range], Field(max_length=3), AfterValidator(_named_anew)] | None = None

    kind = "object"
    geometry: ClassVar[Geometry] = "point"
    derived: ClassVar[tuple[str, ...]] = ()
    """Fields that the compiled function `derive(a, ...)` fills in once for each object."""
    exported: ClassVar[tuple[str, ...]] = ()
    """The derived fields that tables show."""
    derive: ClassVar[Callable[..., None] | None] = None

    def marks(self) -> dict[str, Mark]:
        return {}

    @property
    def record_layout(self) -> RecordLayout:
        """How its objects are held as records, and turned from and into tables."""
        return RecordLayout(self)

    def extent(self) -> float:
        """The farthest that an outline can be from its object's position."""
        return 0.0

    def outline(self, objects: Any) -> np.ndarray:
        """(n, k, axes) vertices from the columns of coordinates and marks."""
        return np.column_stack([objects[axis] for axis in self.axes])[:, None]

    def vertices(self, a: Any) -> Any:
        """One object's outline, where `a` has its columns as attributes. They may be symbols, not numbers."""
        return self.outline({name: np.array([value]) for name, value in vars(a).items()})[0]

    def overlap(self) -> Callable[[Any, Any], Sizes]:
        """A compiled function of two objects: the length, area or volume that they share, and their own."""
        if self.geometry != ("line", "polygon", "solid")[len(self.axes) - 1]:
            raise InputError(
                "it needs objects with a radius, or an outline: an interval, a polygon or a solid"
            )
        ranges = dict.fromkeys(self.axes, (0.0, 0.0)) | {k: ends(law) for k, law in self.marks().items()}
        trials, random = np.zeros(20, self.record_layout.dtype), np.random.default_rng(0)
        for name, (low, high) in ranges.items():
            trials[name] = random.uniform(low, high, len(trials))
        size = np.abs(self.outline(trials)).max()  # not `extent`, which a mark's law may make infinite
        for axis in self.axes:
            trials[axis] = random.uniform(0, size, len(trials))
        counts = {name: law.count for name, law in self.marks().items() if isinstance(law, Categorical)}
        expected, numbers = self.outline(trials), [name for name in ranges if name not in counts]
        try:
            function = traced(self.vertices, numbers, counts)
            found = [function(SimpleNamespace(**{name: a[name] for name in ranges})) for a in trials]
            if not np.allclose(found, expected, 0, 1e-9 * np.abs(expected).max()):
                raise ValueError("it gives other vertices")
        except Exception as error:  # the outline is the user's code
            raise InputError(
                f"the outline of '{self.type_name}' cannot be compiled ({error!s:.100}): "
                "write it with arithmetic, `math` and NumPy's arrays of real numbers"
            ) from None
        if self.geometry == "solid":
            return of_solids(function, [{name: a[name] for name in numbers} for a in trials], counts)
        return (of_polygons if self.geometry == "polygon" else of_intervals)(function)

    def kernels(self) -> list[Kernel]:
        """The moves of a model that names none."""
        moves: list[Kernel] = [BirthDeath(weight=2)]
        if self.position != {}:
            moves.append(Translate())
        if self.marks():
            moves.append(Perturb())
        return moves

    @property
    def axes(self) -> str:
        """The names of the coordinates: x, xy or xyz. Until a scene settles them, the plane's if it may."""
        if self.position is not None:
            return "xyz"[: len(self.position) or 1]  # with no position, x is there but means nothing
        return "xyz"[: self.dimensions or (2 if 2 in self.works_in else self.works_in[0])]
