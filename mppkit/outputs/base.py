"""Outputs derive columns, shapes and tables from the objects that a run found."""

from typing import ClassVar, Self

from mppkit.image import Image, Raster
from mppkit.outputs.result import Result
from mppkit.parts import Part, SceneView


class Output(Part, abstract=True):
    """A step between the solver's objects and the saved files. A model's outputs apply in order.

    Subclass it and override `apply`, to add columns, shapes or tables to a run's result.

    Attributes:
        reads_image: set it to True if `apply` looks at the image. On a huge image `apply` then runs tile by
            tile, and must keep the objects' rows. If it also adds a table, the image is not tiled.
        table_stems: the names of the tables that `apply` adds, without `.csv`. With them, a file in their
            way is refused before the run rather than after it.
        suits_sampled_tiles: set it to True if `apply` needs only what a sampled mosaic has: the objects,
            the catalogue and the positions in the draws.

    Example:
        ```python
        class Area(mpp.Output):
            def apply(self, result, scene):
                objects = result.objects.assign(area=np.pi * result.objects["radius"] ** 2)
                return dataclasses.replace(result, objects=objects)
        ```
    """

    kind = "output"
    reads_image: ClassVar[bool] = False
    table_stems: ClassVar[tuple[str, ...]] = ()
    suits_sampled_tiles: ClassVar[bool] = False

    def for_input(self, image: Image | Raster | None, name: str | None) -> Self | None:
        """Prepare this output for one input. It is called once, before the run.

        Args:
            image: the whole image, even if it will be run in tiles, or None if there is none.
            name: the image's name, or None if it was not read from a file.

        Returns:
            The output to use for this input, or None if there is nothing to do. By default, itself.
        """
        return self

    def apply(self, result: Result, scene: SceneView) -> Result:
        """Derive something from the objects. It is called when the solver has finished.

        Args:
            result: what the solver found, with all that earlier outputs added.
            scene: the model and its data.

        Returns:
            A new result, made with `dataclasses.replace`.
        """
        raise NotImplementedError
