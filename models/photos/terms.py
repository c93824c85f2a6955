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
    """The base of data terms whose evidence is the probability of the nearest edgel, or boundary point.

    A subclass defines `edgels`.

    Attributes:
        scale: The size of the finest detail in pixels, which is the side of the evidence's cells.
        width: The number of cells over which the evidence fades beside a boundary.
        turn: The angle in radians over which it fades as a segment turns away from the boundary.
    """

    scale: float = Field(1.0, ge=0.25, le=1000)
    width: float = Field(1.3, ge=0.5, le=10)
    turn: float = Field(0.7, ge=0.2, le=math.pi)

    length_powers = {"weight": -1, "scale": 1}

    def edgels(self, image: mpp.Image) -> "Edgels":
        """Find the boundary points of the specimen, in cells of `scale` pixels. `measure` calls this."""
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
    """Rewards segments on the outlines of things in a photograph.

    The evidence is the probability of a boundary, from logistic regressions on colour, texture and regions.
    They were fitted to photographs about 500 pixels long.

    Attributes:
        threshold: The probability at which a segment neither gains nor loses.
        scale: The size of the finest detail in pixels, which is the side of the evidence's cells.
        width: The number of cells over which the evidence fades beside a boundary.
        turn: The angle in radians over which it fades as a segment turns away from the boundary.
    """

    threshold: mpp.Finite = 0.25

    def prefers_whole(self) -> bool:
        """Its cues compare each edge with the whole photograph, which tiles would cut up."""
        return True

    def natural_scale(self, image: mpp.Image) -> float:
        """Choose the model's `scale`, when that is `auto`, from the size of the photograph."""
        return photograph_scale(self.specimen_in(image).image.shape)

    def edgels(self, image: mpp.Image) -> "Edgels":
        return image.derived(_photograph_edgels, self.scale)


class Probability(EdgelEvidence):
    """Rewards segments on the crests of an image that is itself a boundary or ridge probability.

    Use it for a map such as a neural network's output. Its lines may be thin or broad. Its values are never
    rescaled: floats must lie between 0 and 1, and integers count as a share of their type's range.

    Attributes:
        threshold: The probability at which a segment neither gains nor loses.
        scale: The size of the finest detail in pixels, which is the side of the evidence's cells.
        width: The number of cells over which the evidence fades beside a boundary.
        turn: The angle in radians over which it fades as a segment turns away from the boundary.
    """

    threshold: mpp.Finite = 0.25

    def specimen_in(self, image: mpp.Image) -> Specimen:
        """Take the whole image. A map has no frame, and its blank margins are merely improbable."""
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
    if image.constant(is_empty, scale):
        return edgels.where(np.zeros(0, int))
    return edgels
