"""Outputs derive columns, shapes and tables from the objects that a run found."""

from typing import TYPE_CHECKING, ClassVar

from mppkit.parts import Part
from mppkit.result import Result

if TYPE_CHECKING:
    from mppkit.scene import Scene


class Output(Part, abstract=True):
    """A step between the solver's objects and the saved files. A model's outputs apply in order."""

    kind = "output"
    reads_image: ClassVar[bool] = False
    """True if `apply` looks at the image. On a huge one it then runs tile by tile, and must keep the rows."""

    def apply(self, result: Result, scene: "Scene") -> Result:
        """A new result, made with `dataclasses.replace`."""
        raise NotImplementedError
