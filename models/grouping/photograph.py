"""The picture as the edgels see it: their specimen, at their scale."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.sides import SQUARE, along, side_means
from mppkit.models.specimen import specimen_of

if TYPE_CHECKING:
    from mppkit.models.grouping.figures import Outlines


class EdgelImage(NamedTuple):
    """The specimen in which edgels are found. Its methods take and give edgels in the whole picture's pixels.

    Attributes:
        image: The specimen's pixels.
        corner: The specimen's corner in the whole picture, as x, y, x, y, to be added to an edgel's ends.
        scale: The size of the finest detail in pixels, if the object type gives one.
    """

    image: mpp.Image
    corner: np.ndarray
    scale: float | None

    @classmethod
    def of(cls, scene: mpp.SceneView) -> "EdgelImage":
        """Take the specimen and the scale from the object type. Types other than `Edgel` have neither."""
        kind = scene.model.object
        specimen = specimen_of(scene.require_image(), getattr(kind, "specimen", "all"))
        return cls(specimen.image, np.tile(specimen.corner, 2), getattr(kind, "scale", None))

    def outlines(self) -> "Outlines":
        from mppkit.models.grouping.figures import find_outlines

        found = self.image.derived(find_outlines, self.scale)
        return found._replace(ends=found.ends + self.corner)

    def on_specimen(self, ends: np.ndarray) -> np.ndarray:
        """Drop the edgels that lie on what was left out of the specimen, such as a scale bar."""
        if self.image.valid is None:
            return ends
        return ends[along(self.image.valid, ends - self.corner) > 0.5]

    def side_means(self, pixels: np.ndarray, ends: np.ndarray, square: int = SQUARE) -> np.ndarray:
        """Average the pixels on each side of each edgel, in a square that grows with the scale."""
        side = int(np.clip(square * (self.scale or 1), 2, 64))
        return side_means(pixels, ends - self.corner, side)
