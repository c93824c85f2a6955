"""What an object type is."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from mppkit.compiler.tracing import traced
from mppkit.errors import InputError
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.objects.overlap import Sizes, of_intervals, of_polygons
from mppkit.objects.polyhedra import of_solids
from mppkit.outputs import Geometry
from mppkit.outputs.solids import CIRCLE
from mppkit.parts import Part
from mppkit.parts.fields import Range
from mppkit.space import Categorical, Mark, ends
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd


def _positive(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] <= 0:
        raise ValueError("should be greater than 0")
    return bounds


Size = Annotated[Range, AfterValidator(_positive)]
"""A range of positive lengths."""


_UNIT_OUTLINES = np.array([[-1.0], [1.0]]), CIRCLE, np.eye(4, 3, -1)
ROUND_GEOMETRIES: tuple[Geometry, ...] = "line", "polygon", "ellipsoid"


def round_outlines(centres: np.ndarray, radii: Any) -> np.ndarray:
    """Round (n, 1, axes) centres: an interval's ends, a circle, or a sphere's centre and three poles."""
    return centres + np.reshape(np.asarray(radii), (-1, 1, 1)) * _UNIT_OUTLINES[centres.shape[2] - 1]


def plain_objects(records: np.ndarray) -> list[SimpleNamespace]:
    """For running a user's function as Python. A NumPy record's own `size` or `shape` would hide a mark."""
    names = records.dtype.names or ()
    return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in records.tolist()]


def labels_key(mark: str) -> str:
    """The field of an object type that lists a categorical mark's labels."""
    return "types" if mark == "type" else f"{mark}_labels"


class ObjectType(Part, abstract=True):
    """What the objects are. Compiled code sees each as a record: its coordinates, marks and `derived`.

    `dimensions` is the number of axes. By default the window decides it, or else the data.
    """

    dimensions: int | None = Field(None, ge=1, le=3)

    kind = "object"
    geometry: ClassVar[Geometry] = "point"
    derived: ClassVar[tuple[str, ...]] = ()
    """Fields that the compiled function `derive(a, ...)` fills in once for each object."""
    exported: ClassVar[tuple[str, ...]] = ()
    """The derived fields that tables show."""
    derive: ClassVar[Callable[..., None] | None] = None

    def marks(self) -> dict[str, Mark]:
        return {}

    def categories(self) -> dict[str, Categorical]:
        return {name: mark for name, mark in self.marks().items() if isinstance(mark, Categorical)}

    def number_of(self, label: str) -> int:
        """What compiled code sees for a label of any categorical mark."""
        marks = list(self.categories().values())
        owners = [mark for mark in marks if as_label(label) in mark.labels] or marks[:1]
        if len(numbers := {mark.number(label) for mark in owners}) != 1:
            raise InputError(f"'{label}' should be a label of exactly one of the object's marks")
        return numbers.pop()

    def labelled(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """With labels in the place of numbers."""
        marks = {name: mark for name, mark in self.categories().items() if mark.labels and name in table}
        return table.assign(**{name: np.take(mark.labels, table[name]) for name, mark in marks.items()})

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
        trials, random = np.zeros(20, self.dtype), np.random.default_rng(0)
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
        moves = [BirthDeath(weight=2), Translate()]
        return [*moves, Perturb()] if self.marks() else moves

    @property
    def axes(self) -> str:
        """The names of the coordinates: x, xy or xyz. Until a scene settles them, the plane's if it may."""
        return "xyz"[: self.dimensions or (2 if 2 in self.works_in else self.works_in[0])]

    @property
    def columns(self) -> list[str]:
        """The fields that define an object."""
        return [*self.axes, *self.marks()]

    @property
    def dtype(self) -> np.dtype:
        """The record. `slot` tells two objects apart within one proposal."""
        marks = [(name, "i8" if isinstance(law, Categorical) else "f8") for name, law in self.marks().items()]
        derived = [(name, "f8") for name in self.derived]
        return np.dtype([*((axis, "f8") for axis in self.axes), ("slot", "i8"), *marks, *derived], align=True)

    def records(self, table: "Mapping[str, Any] | pd.DataFrame | np.ndarray") -> np.ndarray:
        """Records from a table of coordinates and marks. Derived fields are not filled in."""
        if isinstance(table, np.ndarray) and table.dtype == self.dtype:
            return table.copy()
        present = table.dtype.names or () if isinstance(table, np.ndarray) else table.keys()
        if missing := [name for name in self.columns if name not in present]:
            raise InputError(f"the table of objects has no column '{missing[0]}'")
        records = np.zeros(len(table["x"]), self.dtype)
        for name in self.columns:
            values = np.asarray(table[name])
            if values.dtype.kind in "OU" and name in self.categories():
                values = self.categories()[name].numbers(values)
            values = np.asarray(values, float)
            if values.shape != records.shape or not np.isfinite(values).all():
                raise InputError(f"the column '{name}' needs one finite number for each object")
            records[name] = values
            if (records[name] != values).any():
                raise InputError(f"the column '{name}' needs whole numbers")
        return records
