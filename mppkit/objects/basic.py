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
    """A point, with no marks unless it has several types.

    Attributes:
        types: their number, or a list of their labels. With more than one, a point has the mark `type`.

    Example:
        >>> list(Point(types=["oak", "ash"]).marks())
        ['type']
    """

    types: Annotated[int, Field(ge=1, le=MOST_TYPES)] | Labels = 1

    def marks(self) -> dict[str, Mark]:
        mark = Categorical(self.types)
        return {"type": mark} if mark.count > 1 else {}

    def kernels(self) -> list[Kernel]:
        # Births and deaths decorrelate a point pattern best; the rest helps where it is tightly packed.
        return [BirthDeath(weight=9), *super().kernels()[1:]]


class Segment(ObjectType):
    """A line segment in the plane, with the marks `length` and `angle`, which lies in [0, pi).

    Its position is its centre. Terms can also read its ends `x0`, `y0`, `x1` and `y1`, and the `cos` and
    `sin` of its angle.

    Attributes:
        length: the range of lengths.
        width: the range of widths. If it is given, a segment has the mark `width` too.

    Example:
        >>> Segment(length=(5, 20)).extent()
        10.0
    """

    length: Size = (9.0, 17.0)
    width: Size | None = None

    works_in = (2,)
    length_powers = {"length": 1, "width": 1}
    geometry = "line"
    derived = "x0", "y0", "x1", "y1", "cos", "sin"
    exported = "x0", "y0", "x1", "y1"

    def marks(self) -> dict[str, Mark]:
        marks: dict[str, Mark] = {"length": Uniform(*self.length), "angle": Periodic(math.pi)}
        if self.width:
            marks["width"] = Uniform(*self.width)
        return marks

    def extent(self) -> float:
        return math.hypot(self.length[1], self.width[1] if self.width else 0) / 2

    @staticmethod
    def derive(a: Any) -> None:
        """Fill in the ends and the direction, of one object or of an array of them."""
        a.cos = np.cos(a.angle)
        a.sin = np.sin(a.angle)
        dx = a.length / 2 * a.cos
        dy = a.length / 2 * a.sin
        a.x0, a.y0 = a.x - dx, a.y - dy
        a.x1, a.y1 = a.x + dx, a.y + dy

    def outline(self, objects: Any) -> np.ndarray:
        a = self.record_layout.records(objects).view(np.recarray)
        self.derive(a)
        return np.column_stack([a.x0, a.y0, a.x1, a.y1]).reshape(-1, 2, 2)
