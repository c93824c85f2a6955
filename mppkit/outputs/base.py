"""Outputs derive columns, shapes and tables from the objects that a run found."""

from typing import ClassVar, Self

from mppkit.image import Image, Raster
from mppkit.outputs.result import Result
from mppkit.parts import Part, SceneView


class Output(Part, abstract=True):
    """A step between the solver's objects and the saved files. A model's outputs apply in order."""

    kind = "output"
    reads_image: ClassVar[bool] = False
    """True if `apply` looks at the image. On a huge one it then runs tile by tile, and must keep the rows."""
    table_stems: ClassVar[tuple[str, ...]] = ()
    """Of the tables that `apply` adds, so that a file in their way is refused before the run."""
    suits_sampled_tiles: ClassVar[bool] = False
    """True if `apply` needs only what a sampled mosaic has: objects, catalogue and the draws' positions."""

    def for_input(self, image: Image | Raster | None, name: str | None) -> Self | None:
        """This output for the whole image of this name, before the run. None if it has nothing to do."""
        return self

    def apply(self, result: Result, scene: SceneView) -> Result:
        """A new result, made with `dataclasses.replace`."""
        raise NotImplementedError
