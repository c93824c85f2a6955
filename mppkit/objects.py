"""Object types: a position, named marks, derived geometry and an outline."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from mppkit.errors import InputError
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.marks import Categorical, Mark, Periodic, Uniform
from mppkit.parts import Part
from mppkit.result import Geometry
from mppkit.spec import Range

if TYPE_CHECKING:
    import pandas as pd


def _positive(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] <= 0:
        raise ValueError("should be greater than 0")
    return bounds


Size = Annotated[Range, AfterValidator(_positive)]
"""A range of positive lengths."""


class ObjectType(Part, abstract=True):
    """What the objects are. Compiled code sees each as a record: `a.x`, `a.y`, its marks and `derived`."""

    kind = "object"
    geometry: ClassVar[Geometry] = "point"
    derived: ClassVar[tuple[str, ...]] = ()
    """Fields that the compiled function `derive(a, ...)` fills in once for each object."""
    exported: ClassVar[tuple[str, ...]] = ()
    """The derived fields that tables show."""
    derive: ClassVar[Callable[..., None] | None] = None

    def marks(self) -> dict[str, Mark]:
        return {}

    def extent(self) -> float:
        """The farthest that an outline can be from its object's position."""
        return 0.0

    def outline(self, objects: Any) -> np.ndarray:
        """(n, k, 2) vertices from the columns `x`, `y` and the marks."""
        return np.column_stack([objects["x"], objects["y"]])[:, None]

    def kernels(self) -> list[Kernel]:
        """The moves of a model that names none."""
        moves = [BirthDeath(weight=2), Translate()]
        return [*moves, Perturb()] if self.marks() else moves

    @property
    def columns(self) -> list[str]:
        """The fields that define an object."""
        return ["x", "y", *self.marks()]

    @property
    def dtype(self) -> np.dtype:
        """The record. `slot` tells two objects apart within one proposal."""
        marks = [
            (name, "i8" if isinstance(mark, Categorical) else "f8") for name, mark in self.marks().items()
        ]
        derived = [(name, "f8") for name in self.derived]
        return np.dtype([("x", "f8"), ("y", "f8"), ("slot", "i8"), *marks, *derived], align=True)

    def records(self, table: "Mapping[str, Any] | pd.DataFrame | np.ndarray") -> np.ndarray:
        """Records from a table with `x`, `y` and the marks. Derived fields are not filled in."""
        if isinstance(table, np.ndarray) and table.dtype == self.dtype:
            return table.copy()
        present = table.dtype.names or () if isinstance(table, np.ndarray) else table.keys()
        if missing := [name for name in self.columns if name not in present]:
            raise InputError(f"the table of objects has no column '{missing[0]}'")
        records = np.zeros(len(table["x"]), self.dtype)
        for name in self.columns:
            values = np.asarray(table[name], float)
            if values.shape != records.shape or not np.isfinite(values).all():
                raise InputError(f"the column '{name}' needs one finite number for each object")
            records[name] = values
            if (records[name] != values).any():
                raise InputError(f"the column '{name}' needs whole numbers")
        return records


class Point(ObjectType):
    """A point, with a `type` mark from 0 to `types` - 1 if there are several types."""

    types: int = Field(1, ge=1, le=100)

    def marks(self) -> dict[str, Mark]:
        return {"type": Categorical(self.types)} if self.types > 1 else {}

    def kernels(self) -> list[Kernel]:
        # Births and deaths decorrelate a point pattern best; the rest helps where it is tightly packed.
        return [BirthDeath(weight=9), *super().kernels()[1:]]


class Segment(ObjectType):
    """A line segment: its centre, `length`, `angle` in [0, pi) and, if a range is given, `width`."""

    length: Size = (9.0, 17.0)
    width: Size | None = None

    geometry = "line"
    derived = "x0", "y0", "x1", "y1", "cos", "sin"
    exported = "x0", "y0", "x1", "y1"

    def marks(self) -> dict[str, Mark]:
        marks: dict[str, Mark] = {"length": Uniform(*self.length), "angle": Periodic(math.pi)}
        return marks | ({"width": Uniform(*self.width)} if self.width else {})

    def extent(self) -> float:
        return math.hypot(self.length[1], self.width[1] if self.width else 0) / 2

    @staticmethod
    def derive(a: Any) -> None:
        a.cos, a.sin = np.cos(a.angle), np.sin(a.angle)
        dx, dy = a.length / 2 * a.cos, a.length / 2 * a.sin
        a.x0, a.y0, a.x1, a.y1 = a.x - dx, a.y - dy, a.x + dx, a.y + dy

    def outline(self, objects: Any) -> np.ndarray:
        a = self.records(objects).view(np.recarray)
        self.derive(a)
        return np.column_stack([a.x0, a.y0, a.x1, a.y1]).reshape(-1, 2, 2)
