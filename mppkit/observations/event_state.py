"""The running state of a signal of events whose window is no box."""

from typing import Any

import numpy as np

from mppkit.engine.bound import Functions
from mppkit.observations.coverage import summed_areas
from mppkit.observations.signal_state import SignalState
from mppkit.parts import SceneView


class CoveredState(SignalState):
    """The rate is integrated object by object, over the part of the box that the window covers."""

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data = scene.data_of(part)
        sums = scene.derived(_summed_areas)[id(data)]
        super().__init__(scene, part, functions, summed_areas=sums)
        self._area = data.area


def _summed_areas(scene: SceneView) -> dict[int, np.ndarray]:
    """Return each window's summed-area table, by the `id` of its data. All the chains share them."""
    covered = [data for data in scene.datasets.values() if data.coverage is not None]
    return {id(data): summed_areas(data.coverage) for data in covered}
