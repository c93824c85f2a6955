"""A preference for blobs of the usual size and shape."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.contrast import contrast_of


class UsualShape(mpp.UnaryTerm):
    """Costs for blobs that are larger than the typical one, or long.

    Attributes:
        large: The weight of the squared logarithm of the radius over the typical one, where that is above 1.
        long: The weight of the squared logarithm of the aspect. It fades within a radius of the image's
            border, where a round blob shows as a sliver.
    """

    is_data = True

    large: mpp.Finite = 1.0
    long: mpp.Finite = 1.0

    knows_crops = True

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"large": self.large, "long": self.long}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(large=weights[0], long=weights[1], weight=1.0)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        term = contrast_of(scene)
        bounds = term.bounds(scene) if term else (scene.image_bounds or scene.bounds)
        return {"typical": blob_type(scene).typical_radius, "bounds": np.array(bounds)}

    @staticmethod
    def statistic(a: mpp.ObjectRecord, typical: float, bounds: np.ndarray) -> tuple[float, float]:
        clearance = min(a.x - bounds[0], bounds[1] - a.x, a.y - bounds[2], bounds[3] - a.y)
        whole = min(max(clearance / a.radius, 0.0), 1.0)
        return math.log(max(a.radius / typical, 1.0)) ** 2, whole * math.log(a.aspect) ** 2


class BlobIntensity(mpp.Intensity):
    """An intensity per typical blob's area, so that a model suits every magnification.

    Attributes:
        beta: The reference process's expected number of blobs in that area.
    """

    beta: mpp.Positive = 1.0

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -math.log(self.beta / _typical_area(scene))}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(beta=math.exp(-weights[0]) * _typical_area(scene), weight=1.0)


def _typical_area(scene: mpp.SceneView) -> float:
    return math.pi * blob_type(scene).typical_radius ** 2
