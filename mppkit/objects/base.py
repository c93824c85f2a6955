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
from mppkit.space import Categorical, Mark, draw_mark, ends
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd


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

    def each_kind(self) -> dict[str, "ObjectType"]:
        """The kinds of object that share its record, by their labels."""
        return {self.type_name: self}

    def rows_by_kind(self, objects: Any) -> list[tuple["ObjectType", np.ndarray]]:
        """Each kind, and which of the objects are of it."""
        return [(self, np.ones(len(objects["x"]), bool))]

    def marks_of_kinds(self) -> list[dict[str, Mark]]:
        """For each kind, the marks that its records have."""
        return [self.marks()]

    def mark_laws(self) -> list[Mark]:
        """The distribution of each mark, and then any other that some kind has for one."""
        marks = self.marks()
        others = [law for own in self.marks_of_kinds()[1:] for name, law in own.items() if law != marks[name]]
        return [*marks.values(), *others]

    def draw_marks(self, records: np.ndarray, random: np.random.Generator) -> None:
        """Fill in marks from their reference distribution."""
        for name, mark in self.marks().items():
            records[name] = draw_mark(mark, random, len(records))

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
        """As users see it: with labels in the place of numbers, and the position under its own names."""
        marks = {name: mark for name, mark in self.categories().items() if mark.labels and name in table}
        table = table.assign(**{name: np.take(mark.labels, table[name]) for name, mark in marks.items()})
        if self.position == {}:
            return table.drop(columns=["x", "x_sd"], errors="ignore")
        names = self.position_names
        return table.rename(columns=names | {f"{axis}_sd": f"{name}_sd" for axis, name in names.items()})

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

    @property
    def position_names(self) -> dict[str, str]:
        """The name of each axis that has one."""
        return dict(zip("xyz", self.position or (), strict=False))

    @property
    def columns(self) -> list[str]:
        """The fields that define an object."""
        return [*self.axes, *self.marks()]

    @property
    def dtype(self) -> np.dtype:
        """The record. `slot` tells two objects apart within one proposal."""
        marks = [(name, "i8" if isinstance(law, Categorical) else "f8") for name, law in self.marks().items()]
        derived = [(name, "f8") for name in self.derived]
        names = self.position_names
        axes = [((names[axis], axis) if axis in names else axis, "f8") for axis in self.axes]
        return np.dtype([*axes, ("slot", "i8"), *marks, *derived], align=True)

    def row_of(self, a: SimpleNamespace) -> tuple:
        """One of `plain_objects`, as NumPy takes a record."""
        return tuple(getattr(a, name) for name in self.dtype.names or ())

    def records(self, table: "Mapping[str, Any] | pd.DataFrame | np.ndarray") -> np.ndarray:
        """Records from a table of coordinates and marks. Derived fields are not filled in."""
        if isinstance(table, np.ndarray) and table.dtype == self.dtype:
            return table.copy()
        present = table.dtype.names or () if isinstance(table, np.ndarray) else table.keys()
        headings = {
            name: name if name in present else self.position_names.get(name, name) for name in self.columns
        }
        if self.position == {} and self.marks() and "x" not in present:
            del headings["x"]
        if missing := [heading for heading in headings.values() if heading not in present]:
            raise InputError(f"the table of objects has no column '{missing[0]}'")
        records = np.zeros(len(table[next(iter(headings.values()))]), self.dtype)
        for name, heading in headings.items():
            values = np.asarray(table[heading])
            if values.dtype.kind in "OU" and name in self.categories():
                values = self.categories()[name].numbers(values)
            values = np.asarray(values, float)
            if values.shape != records.shape or not np.isfinite(values).all():
                raise InputError(f"the column '{name}' needs one finite number for each object")
            records[name] = values
            if name in self.categories() and (values < 0).any():
                raise InputError(f"the column '{name}' needs a category for each object")
            if (records[name] != values).any():
                raise InputError(f"the column '{name}' needs whole numbers")
        return records
