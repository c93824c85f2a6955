"""How the objects of one type are held as NumPy records, and turned from and into tables."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mppkit.errors import InputError
from mppkit.space import Categorical, Mark, draw_mark
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd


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

    def mark_laws(self) -> list[Mark]:
        """The distribution of each mark, and then any other that some kind has for one."""
        marks = self.kind.marks()
        others = [law for own in self.marks_of_kinds()[1:] for name, law in own.items() if law != marks[name]]
        return [*marks.values(), *others]

    def draw_marks(self, records: np.ndarray, random: np.random.Generator) -> None:
        """Fill in marks from their reference distribution."""
        for name, mark in self.kind.marks().items():
            records[name] = draw_mark(mark, random, len(records))

    def categories(self) -> dict[str, Categorical]:
        return {name: mark for name, mark in self.kind.marks().items() if isinstance(mark, Categorical)}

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
        marks = [
            (name, "i8" if isinstance(law, Categorical) else "f8") for name, law in self.kind.marks().items()
        ]
        derived = [(name, "f8") for name in self.kind.derived]
        names = self.position_names
        axes = [((names[axis], axis) if axis in names else axis, "f8") for axis in self.kind.axes]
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
        if self.kind.position == {} and self.kind.marks() and "x" not in present:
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
