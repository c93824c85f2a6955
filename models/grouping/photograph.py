"""The picture as the edgels see it: their specimen, at their scale."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.sides import SQUARE, along, side_means
from mppkit.models.specimen import specimen_of

if TYPE_CHECKING:
    from mppkit.models.grouping.figures import Outlines


class Photograph(NamedTuple):
    """Its methods take and give edgels in the whole picture's pixels."""

    image: mpp.Image
    corner: np.ndarray  # x, y, x, y
    scale: float | None

    @classmethod
    def of(cls, scene: mpp.SceneView) -> "Photograph":
        """Objects of other types have neither a specimen nor a scale."""
        kind = scene.model.object
        specimen = specimen_of(scene.require_image(), getattr(kind, "specimen", "all"))
        return cls(specimen.image, np.tile(specimen.corner, 2), getattr(kind, "scale", None))

    def outlines(self) -> "Outlines":
        from mppkit.models.grouping.figures import find_outlines

        found = self.image.derived(find_outlines, self.scale)
        return found._replace(ends=found.ends + self.corner)

    def on_specimen(self, ends: np.ndarray) -> np.ndarray:
        """Without the edgels of what was painted over."""
        return ends if self.image.valid is None else ends[along(self.image.valid, ends - self.corner) > 0.5]

    def side_means(self, pixels: np.ndarray, ends: np.ndarray, square: int = SQUARE) -> np.ndarray:
        return side_means(pixels, ends - self.corner, int(np.clip(square * (self.scale or 1), 2, 64)))
