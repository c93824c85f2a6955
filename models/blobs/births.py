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
    """A birth or a death. Births go to the middle of what `blob_contrast` sees, with the size that fits."""

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = blob_type(scene)
        if (term := contrast_of(scene)) is None:
            raise mpp.InputError("it needs a 'blob_contrast' term")
        return {
            "births": mpp.BirthMap.of(term.birth_map(scene), term.bounds(scene), 0.05),
            "radii": np.clip(1.2 * term.evidence(scene).depth, *kind.radii),
            "zoom": term.evidence(scene).zoom,
            "free": free_marks(kind),
        }

    @staticmethod
    def propose(move: mpp.Move, births: mpp.BirthMap, radii: np.ndarray, zoom: float, free: Free) -> float:
        born = move.onward()
        if born:
            a = move.add()
            a.x, a.y = mpp.draw_position(move, births)
        else:
            a = move.pick()
            move.remove(a)
        guess = (
            mpp.pixel(radii, (a.x - births.low[0]) * zoom - 0.5, (a.y - births.low[1]) * zoom - 0.5),
            USUAL_ASPECT,
            0.0,
        )
        if move.void:
            return -math.inf
        if born:
            move.draw_marks(a)  # for those that are constant
            draw_shape(move, a, guess, free, 0.0)
        density = mpp.position_density(move, births, a.x, a.y) * shape_density(a, guess, free, 0.0)
        return -math.log((move.n + 1) * density) if born else math.log(move.n * density)
