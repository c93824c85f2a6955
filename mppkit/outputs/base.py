"""Outputs derive columns, shapes and tables from the objects that a run found."""

from typing import ClassVar

from mppkit.outputs.result import Result
from mppkit.parts import Part, SceneView


class Output(Part, abstract=True):
    """A step between the solver's objects and the saved files. A model's outputs apply in order."""

    kind = "output"
    reads_image: ClassVar[bool] = False
    """True if `apply` looks at the image. On a huge one it then runs tile by tile, and must keep the rows."""
    table_stems: ClassVar[tuple[str, ...]] = ()
    """Of the tables that `apply` adds, so that a file in their way is refused before the run."""

    def apply(self, result: Result, scene: SceneView) -> Result:
        """A new result, made with `dataclasses.replace`."""
        raise NotImplementedError
