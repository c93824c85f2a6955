"""How the objects of one type are held as NumPy records, and turned from and into tables."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mppkit.engine.window import ObjectTable
from mppkit.errors import InputError
from mppkit.space import Categorical, Mark, draw_mark
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd


def column_names(table: ObjectTable) -> Collection[str]:
    if isinstance(table, np.ndarray):
        return table.dtype.names or ()
    return table.keys()


class Described(Protocol):
    """What a layout asks of an object type."""

    @property
    def type_name(self) -> str: ...
    @property
    def axes(self) -> str: ...
    @property
    def position(self) -> Mapping[str, tuple[float, float]] | None: ...
    @property
    def derived(self) -> tuple[str, ...]: ...
    def marks(self) -> dict[str, Mark]: ...


class RecordLayout:
    """The record of an object type: its coordinates, `slot`, its marks, and its derived fields."""

    def __init__(self, kind: Described) -> None:
        self.kind = kind

    def each_kind(self) -> dict[str, Any]:
        """The kinds of object that share its record, by their labels."""
        return {self.kind.type_name: self.kind}

    def rows_by_kind(self, objects: Any) -> list[tuple[Any, np.ndarray]]:
        """Each kind, and which of the objects are of it."""
        return [(self.kind, np.ones(len(objects["x"]), bool))]

    def marks_of_kinds(self) -> list[dict[str, Mark]]:
        """For each kind, the marks that its records have."""
        return [self.kind.marks()]

    def mark_distributions(self) -> list[Mark]:
        """The distribution of each mark, and then any other that some kind has for one."""
        marks = self.kind.marks()
        distributions = list(marks.values())
        for own_marks in self.marks_of_kinds()[1:]:
            distributions += [mark for name, mark in own_marks.items() if mark != marks[name]]
        return distributions

    def draw_marks(self, records: np.ndarray, random: np.random.Generator) -> None:
        """Fill in marks from their reference distribution."""
        for name, mark in self.kind.marks().items():
            records[name] = draw_mark(mark, random, len(records))

    def categories(self) -> dict[str, Categorical]:
        """The categorical marks, by name."""
        return {name: mark for name, mark in self.kind.marks().items() if isinstance(mark, Categorical)}

    def number_of(self, label: str) -> int:
        """What compiled code sees for a label of any categorical mark."""
        marks = list(self.categories().values())
        owners = [mark for mark in marks if as_label(label) in mark.labels] or marks[:1]
        numbers = {mark.number(label) for mark in owners}
        if len(numbers) != 1:
            raise InputError(f"'{label}' should be a label of exactly one of the object's marks")
        return numbers.pop()

    def labelled(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """A table as users see it: with labels for categories, and the position under its own names."""
        marks = {name: mark for name, mark in self.categories().items() if mark.labels and name in table}
        table = table.assign(**{name: np.take(mark.labels, table[name]) for name, mark in marks.items()})
        if self.kind.position == {}:
            return table.drop(columns=["x", "x_sd"], errors="ignore")
        names = self.position_names
        return table.rename(columns=names | {f"{axis}_sd": f"{name}_sd" for axis, name in names.items()})

    @property
    def position_names(self) -> dict[str, str]:
        """The name of each axis that has one."""
        return dict(zip("xyz", self.kind.position or (), strict=False))

    @property
    def columns(self) -> list[str]:
        """The fields that define an object."""
        return [*self.kind.axes, *self.kind.marks()]

    @property
    def dtype(self) -> np.dtype:
        """The record. `slot` tells two objects apart within one proposal."""
        names = self.position_names  # each becomes the title of its axis's field, so that both can be read
        axes = [((names[axis], axis) if axis in names else axis, "f8") for axis in self.kind.axes]
        marks = [
            (name, "i8" if isinstance(mark, Categorical) else "f8")
            for name, mark in self.kind.marks().items()
        ]
        derived = [(name, "f8") for name in self.kind.derived]
        return np.dtype([*axes, ("slot", "i8"), *marks, *derived], align=True)

    def row_of(self, a: SimpleNamespace) -> tuple:
        """One of `plain_objects`, as NumPy takes a record."""
        return tuple(getattr(a, name) for name in self.dtype.names or ())

    def records(self, table: ObjectTable) -> np.ndarray:
        """Records from a table of coordinates and marks. Derived fields are not filled in."""
        if isinstance(table, np.ndarray) and table.dtype == self.dtype:
            return table.copy()
        headings = self._headings(column_names(table))
        first_heading = next(iter(headings.values()))
        records = np.zeros(len(table[first_heading]), self.dtype)
        categories = self.categories()
        for name, heading in headings.items():
            values = np.asarray(table[heading])
            if values.dtype.kind in "OU" and name in categories:  # labels
                values = categories[name].numbers(values)
            values = np.asarray(values, float)
            if values.shape != records.shape or not np.isfinite(values).all():
                raise InputError(f"the column '{name}' needs one finite number for each object")
            records[name] = values
            if name in categories and (values < 0).any():
                raise InputError(f"the column '{name}' needs a category for each object")
            if (records[name] != values).any():
                raise InputError(f"the column '{name}' needs whole numbers")
        return records

    def _headings(self, present: Collection[str]) -> dict[str, str]:
        """For each field that a table has to give, which of the `present` columns gives it."""
        headings = {
            name: name if name in present else self.position_names.get(name, name) for name in self.columns
        }
        if self.kind.position == {} and self.kind.marks() and "x" not in present:
            del headings["x"]
        for heading in headings.values():
            if heading not in present:
                raise InputError(f"the table of objects has no column '{heading}'")
        return headings
