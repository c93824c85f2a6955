"""Births that take their size from the image."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.contrast import contrast_of
from mppkit.models.blobs.guesses import Free, draw_shape, free_marks, shape_density

USUAL_ASPECT = 1.25


class BlobBirth(mpp.Kernel):
    """A birth or a death. Births go to the middle of what `blob_contrast` sees, with the size that fits.

    It needs a `blob_contrast` term, and has no parameters of its own.
    """

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = blob_type(scene)
        term = contrast_of(scene)
        if term is None:
            raise mpp.InputError("it needs a 'blob_contrast' term")
        evidence = term.evidence(scene)
        return {
            "births": mpp.BirthMap.of(term.birth_map(scene), term.bounds(scene), 0.05),
            "radii": np.clip(1.2 * evidence.depth, *kind.radii),
            "zoom": evidence.zoom,
            "free": free_marks(kind),
        }

    @staticmethod
    def propose(move: mpp.Move, births: mpp.BirthMap, radii: np.ndarray, zoom: float, free: Free) -> float:
        return mpp.birth_or_death(move, _draw, _log_density, births, radii, zoom, free)


def _draw(
    move: mpp.Move, a: mpp.ObjectRecord, births: mpp.BirthMap, radii: np.ndarray, zoom: float, free: Free
) -> float:
    a.x, a.y = mpp.draw_position(move, births)
    move.draw_marks(a)  # for those that are constant
    draw_shape(move, a, _guess(a, births, radii, zoom), free, 0.0)
    return _log_density(move, a, births, radii, zoom, free)


def _log_density(
    move: mpp.Move, a: mpp.ObjectRecord, births: mpp.BirthMap, radii: np.ndarray, zoom: float, free: Free
) -> float:
    of_shape = shape_density(a, _guess(a, births, radii, zoom), free, 0.0)
    return math.log(mpp.position_density(move, births, a.x, a.y) * of_shape)


def _guess(
    a: mpp.ObjectRecord, births: mpp.BirthMap, radii: np.ndarray, zoom: float
) -> tuple[float, float, float]:
    """The radius, aspect and angle that the image suggests at an object's position."""
    column = (a.x - births.low[0]) * zoom - 0.5
    row = (a.y - births.low[1]) * zoom - 0.5
    return mpp.pixel(radii, column, row), USUAL_ASPECT, 0.0
