"""Points and line segments."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mppkit.kernels import BirthDeath, Kernel
from mppkit.objects.base import ObjectType, Size
from mppkit.space import Categorical, Mark, Periodic, Uniform
from mppkit.space.marks import MOST_TYPES, Labels


class Point(ObjectType):
    """A point, with a `type` mark if there are several `types`: their number, or a list of their labels."""

    types: Annotated[int, Field(ge=1, le=MOST_TYPES)] | Labels = 1

    def marks(self) -> dict[str, Mark]:
        mark = Categorical(self.types)
        return {"type": mark} if mark.count > 1 else {}

    def kernels(self) -> list[Kernel]:
        # Births and deaths decorrelate a point pattern best; the rest helps where it is tightly packed.
        return [BirthDeath(weight=9), *super().kernels()[1:]]


class Segment(ObjectType):
    """A line segment: its centre, `length`, `angle` in [0, pi) and, if a range is given, `width`."""

    length: Size = (9.0, 17.0)
    width: Size | None = None

    works_in = (2,)
    length_powers = {"length": 1, "width": 1}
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
        a = self.record_layout.records(objects).view(np.recarray)
        self.derive(a)
        return np.column_stack([a.x0, a.y0, a.x1, a.y1]).reshape(-1, 2, 2)
