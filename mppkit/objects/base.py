"""What an object type is."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from mppkit.compiler.tracing import traced
from mppkit.errors import InputError
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.objects.layout import RecordLayout
from mppkit.objects.overlap import Overlap, of_intervals, of_polygons
from mppkit.objects.polyhedra import of_solids
from mppkit.outputs import Geometry
from mppkit.outputs.solids import CIRCLE
from mppkit.parts import Part
from mppkit.parts.fields import Range
from mppkit.space import Mark, ends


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


def round_outlines(centres: np.ndarray, radii: ArrayLike) -> np.ndarray:
    """Round (n, 1, axes) centres: an interval's ends, a circle, or a sphere's centre and three poles."""
    return centres + np.reshape(np.asarray(radii), (-1, 1, 1)) * _UNIT_OUTLINES[centres.shape[2] - 1]


class PlainObject(SimpleNamespace):
    """Takes a field by name, as a record does."""

    def __setitem__(self, name: str, value: float) -> None:
        setattr(self, name, value)


def plain_objects(records: np.ndarray) -> list[SimpleNamespace]:
    """Records for running a user's function as Python. A record's own `size` or `shape` would hide a mark."""
    names = list(records.dtype.fields or ())  # with the names of a position, beside x, y and z
    columns = [records[name].tolist() for name in names]
    return [PlainObject(**dict(zip(names, row, strict=True))) for row in zip(*columns, strict=True)]


def labels_key(mark: str) -> str:
    """The field of an object type that lists a categorical mark's labels."""
    return "types" if mark == "type" else f"{mark}_labels"


class ObjectType(Part, abstract=True):
    """The base class of object types. For one that needs only marks and an outline, use `object_type`.

    Compiled code sees each object as a record with its coordinates, its marks and its `derived` fields. A
    subclass defines `marks` and, unless it is a point, `geometry`, `extent` and `outline`.

    Attributes:
        dimensions: the number of axes. By default the window decides it, or else the data.
        position: for objects that do not lie among the data, a name and a range for each coordinate, as in
            `{frequency: [0, 0.5]}`. If it is empty they have no position, and their intensity is their mean
            count.

    Example:
        ```python
        class Star(mpp.ObjectType):
            flux: mpp.Range = (1.0, 100.0)

            def marks(self):
                return {"flux": mpp.Uniform(*self.flux)}
        ```
    """

    dimensions: int | None = Field(None, ge=1, le=3)
    position: Annotated[dict[str, Range], Field(max_length=3), AfterValidator(_named_anew)] | None = None

    kind = "object"
    geometry: ClassVar[Geometry] = "point"
    """What the vertices of an outline stand for, such as a "point", a "line" or a "polygon"."""
    derived: ClassVar[tuple[str, ...]] = ()
    """Fields that the compiled function `derive(a, ...)` fills in once for each object."""
    exported: ClassVar[tuple[str, ...]] = ()
    """The derived fields that tables show."""
    derive: ClassVar[Callable[..., None] | None] = None

    def marks(self) -> dict[str, Mark]:
        """Each mark's reference distribution, by name, in the record's order. It is called often."""
        return {}

    @property
    def record_layout(self) -> RecordLayout:
        """How its objects are held as records, and turned from and into tables."""
        return RecordLayout(self)

    def extent(self) -> float:
        """The farthest that an outline can be from its object's position. Reaches and steps follow it."""
        return 0.0

    def outline(self, objects: Any) -> np.ndarray:
        """The vertices of a table of objects, as an (objects, vertices, axes) array.

        It is called to draw and export objects, and to work out `overlap`.
        """
        return np.column_stack([objects[axis] for axis in self.axes])[:, None]

    def overlap(self) -> Overlap:
        """A compiled function of two objects: the length, area or volume that they share, and their own.

        A term that charges for overlaps calls it once. By default it follows from `outline`.
        """
        if self.geometry != ("line", "polygon", "solid")[len(self.axes) - 1]:
            raise InputError(
                "it needs objects with a radius, or an outline: an interval, a polygon or a solid"
            )
        counts = {name: mark.count for name, mark in self.record_layout.categories().items()}
        numbers = [name for name in self.record_layout.columns if name not in counts]
        trials = _trial_objects(self)
        vertices = _compilable_outline(self, numbers, counts, trials)
        if self.geometry == "solid":
            return of_solids(vertices, [{name: a[name] for name in numbers} for a in trials], counts)
        return of_polygons(vertices) if self.geometry == "polygon" else of_intervals(vertices)

    def kernels(self) -> list[Kernel]:
        """The default moves. It is called only for a model that names no kernels."""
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
        usual = 2 if 2 in self.works_in else self.works_in[0]
        return "xyz"[: self.dimensions or usual]


def _trial_objects(kind: ObjectType, count: int = 20) -> np.ndarray:
    """Random objects, about as far from the origin as they are large."""
    random = np.random.default_rng(0)
    trials = np.zeros(count, kind.record_layout.dtype)
    ranges = dict.fromkeys(kind.axes, (0.0, 0.0)) | {name: ends(mark) for name, mark in kind.marks().items()}
    for name, (low, high) in ranges.items():
        trials[name] = random.uniform(low, high, count)
    size = np.abs(kind.outline(trials)).max()  # not `extent`, which a mark's distribution may make infinite
    for axis in kind.axes:
        trials[axis] = random.uniform(0, size, count)
    return trials


def _compilable_outline(
    kind: ObjectType, numbers: list[str], counts: dict[str, int], trials: np.ndarray
) -> Callable:
    """One object's vertices as plain arithmetic, which is checked against `outline` on the trials."""
    # `object_type` keeps the user's function of one object as `vertices`.
    vertices = getattr(kind, "vertices", None)
    if not callable(vertices):
        vertices = partial(_vertices, kind)
    expected = kind.outline(trials)
    columns = kind.record_layout.columns
    try:
        function = traced(vertices, numbers, counts)
        found = [function(SimpleNamespace(**{name: a[name] for name in columns})) for a in trials]
        if not np.allclose(found, expected, 0, 1e-9 * np.abs(expected).max()):
            raise ValueError("it gives other vertices")
    except Exception as error:  # the outline is the user's code
        raise InputError(
            f"the outline of '{kind.type_name}' cannot be compiled ({error!s:.100}): "
            "write it with arithmetic, `math` and NumPy's arrays of real numbers"
        ) from None
    return function


def _vertices(kind: ObjectType, a: SimpleNamespace) -> np.ndarray:
    """One object's outline. Its attributes may be symbols rather than numbers."""
    return kind.outline({name: np.array([value]) for name, value in vars(a).items()})[0]
