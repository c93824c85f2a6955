"""The objects of the tiles solved so far."""

from collections.abc import Mapping

import numpy as np

from mppkit.scale.mosaic.crop import moved
from mppkit.scale.mosaic.layout import Box, around
from mppkit.scale.mosaic.plan import At, Plan


class Found:
    """Objects in the whole image's coordinates, by the tile that found them, so look-ups are local."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.objects = dict.fromkeys(plan.tiles, plan.pinned[:0])
        self.scores = dict.fromkeys(plan.tiles, np.zeros(0))

    def near(self, at: At, box: Box) -> np.ndarray:
        """Those in a box about a tile."""
        objects = np.concatenate([self.objects[other] for other in around(at, self.objects)])
        return objects[box.holds(objects)]

    def take(self, at: At, outcome: Mapping[str, np.ndarray]) -> None:
        """Put a tile's objects in place of those that were there."""
        box, scored, crop, rescored = (
            self.plan.box(at),
            self.plan.box(at, 2),
            self.plan.crop(at),
            outcome["rescored"],
        )
        for other in around(at, self.objects):
            kept = ~box.holds(self.objects[other])
            self.objects[other], self.scores[other] = self.objects[other][kept], self.scores[other][kept]
            changed = scored.holds(self.objects[other])
            self.scores[other][changed], rescored = np.split(rescored, [changed.sum()])
        self.objects[at], self.scores[at] = moved(outcome["objects"], crop.left, crop.top), outcome["scores"]
