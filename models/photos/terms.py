"""Data terms that reward segments for following probable boundaries."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grain import is_empty
from mppkit.models.pixels import cells_of, photograph_scale, positive_pixels, reduced_photograph
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.specimen import Specimen, specimen_of
from mppkit.models.suitability import standing_out

if TYPE_CHECKING:
    from mppkit.models.photos.crests import Edgels

MOST_CELLS = 2**25


class EdgelEvidence(OrientedEvidence, abstract=True):
    """Evidence that is the probability of the nearest edgel, less the further off or the more askew.

    `scale` is the size of the finest detail in pixels. The evidence fades over `width` times that, and over
    `turn` radians.
    """

    scale: float = Field(1.0, ge=0.25, le=1000)
    width: float = Field(1.3, ge=0.5, le=10)
    turn: float = Field(0.7, ge=0.2, le=math.pi)

    length_powers = {"weight": -1, "scale": 1}

    def edgels(self, image: mpp.Image) -> "Edgels":
        """The boundary points, in cells of `scale` pixels."""
        raise NotImplementedError

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        from mppkit.models.photos.evidence import away_from_holes, oriented_map

        image = self.specimen_in(scene.require_image()).image
        shape = cells_of(image.shape, self.scale)
        if math.prod(shape) > MOST_CELLS:
            least = math.sqrt(math.prod(image.shape) / MOST_CELLS)
            raise mpp.InputError(f"an image of this size needs tiles, or a scale above {least:.2f}")
        edgels = away_from_holes(self.edgels(image), image.valid, self.scale)
        return oriented_map(edgels, shape, self.width, self.turn)

    def cell_size(self, scene: mpp.SceneView) -> float:
        return self.scale

    def spacing(self, scene: mpp.SceneView) -> float:
        return 1.7

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        yield from super().remarks(scene, result)
        yield standing_out(len(result.objects), "lower the scale, or raise sensitivity")


class Boundaries(EdgelEvidence):
    """Rewards segments on the outlines of things in a photograph, found from colour, texture and regions."""

    threshold: mpp.Finite = 0.25

    def prefers_whole(self) -> bool:
        return True

    def natural_scale(self, image: mpp.Image) -> float:
        return photograph_scale(self.specimen_in(image).image.shape)

    def edgels(self, image: mpp.Image) -> "Edgels":
        return image.derived(_photograph_edgels, self.scale)


class Probability(EdgelEvidence):
    """Rewards segments on the crests of an image that is itself a boundary or ridge probability.

    Its values are never rescaled: floats count as they are, and integers as a share of their type's range.
    """

    threshold: mpp.Finite = 0.25

    def specimen_in(self, image: mpp.Image) -> Specimen:
        """All of it: a map has no frame, and its blank margins are no more than improbable."""
        return specimen_of(image, "all")

    def edgels(self, image: mpp.Image) -> "Edgels":
        from mppkit.models.photos.evidence import ridge_edgels

        low, high = image.probability.min(), image.probability.max()
        if low < -0.01 or high > 1.01:
            raise mpp.InputError(f"a probability lies between 0 and 1, but the image has {low:g} to {high:g}")
        return ridge_edgels(image.probability, self.scale)


def _photograph_edgels(image: mpp.Image, scale: float) -> "Edgels":
    from mppkit.models.photos.edgels import find_edgels

    edgels = find_edgels(reduced_photograph(positive_pixels(image), scale))
    return edgels.where(np.zeros(0, int)) if image.constant(is_empty, scale) else edgels
