"""The data term for thin lines that are brighter or darker than their surroundings."""

from typing import Literal

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.evidence import OrientedEvidence


class Ridges(OrientedEvidence):
    """Rewards segments that follow a line: evidence from 0 to 1, which is 1 at `full` times the local noise.

    The filter compares a core of Gaussian scale `across` with flanks of scale `flank`, averaging over
    `along`. All three are in pixels.
    """

    polarity: Literal["bright", "dark"] = "bright"
    across: float = Field(0.7, ge=0.1, le=100)
    along: float = Field(1.5, ge=0.1, le=300)
    flank: float = Field(2.5, ge=0.3, le=500)
    full: mpp.Positive = 5.0
    threshold: mpp.Finite = 0.45

    def lines(self, image: mpp.Image) -> np.ndarray:
        """The grey image, with the lines bright."""
        return image.grey if self.polarity == "bright" else 1 - image.grey

    def measure(self, scene: mpp.Scene) -> np.ndarray:
        from mppkit.models.segments.ridge_filter import Profile, ridge_strength

        image = scene.require_image()
        return ridge_strength(
            self.lines(image), image.valid, Profile(self.across, self.along, self.flank), self.full
        )

    def spacing(self, scene: mpp.Scene) -> float:
        return max(min(self.along, 2 * self.across), 1.0)
