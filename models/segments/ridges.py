"""The data term for thin lines that are brighter or darker than their surroundings."""

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.pixels import Polarity, signed
from mppkit.models.segments.oriented_term import OrientedEvidence


class Ridges(OrientedEvidence):
    """Rewards segments that follow a thin line, by evidence from 0 to 1.

    The filter compares a core of Gaussian scale `across` with flanks of scale `flank`, averaging over
    `along`, all in pixels. The evidence reaches 1 where the response is `full` times the local noise,
    `relative` times that of the strongest lines around, and `crest` times the line's own peak. The last
    keeps a bold line as narrow as a faint one.
    """

    polarity: Polarity = "bright"
    across: float = Field(0.7, ge=0.1, le=100)
    along: float = Field(1.5, ge=0.1, le=300)
    flank: float = Field(2.5, ge=0.3, le=500)
    full: mpp.Positive = 5.0
    relative: mpp.NonNegative = 0.0
    crest: mpp.NonNegative = 1.0
    threshold: mpp.Finite = 0.45

    def strength(self, image: mpp.Image, levels: dict[str, float]) -> np.ndarray:
        from mppkit.models.segments.ridge_filter import Settings, ridge_strength

        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        return ridge_strength(signed(image, self.polarity), image.valid, settings, levels)

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        image = scene.require_image()
        # The tiles of a huge image share its levels, or an empty tile would make lines of its faintest marks.
        return self.strength(image, {} if image.typical is None else dict(image.constant(_levels, self)))

    def spacing(self, scene: mpp.SceneView) -> float:
        return max(min(self.along, 3 * self.across), 1.0)


def _levels(image: mpp.Image, term: Ridges) -> dict[str, float]:
    levels: dict[str, float] = {}
    term.strength(image, levels)
    return levels
