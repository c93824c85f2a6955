"""An observed pattern beside patterns from the fitted model, as counts that have one shape for them all."""

import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr

from mppkit.common.thinning import evenly
from mppkit.errors import InputError
from mppkit.inference.draws import PROPOSALS_PER_OBJECT, Draw, hold, prior_chain
from mppkit.inference.updates import follow_prior
from mppkit.parts import SceneView
from mppkit.parts.view import area_of, side_of, sides_of
from mppkit.runs.predictions import PREDICTIONS, Groups
from mppkit.runs.stored_draws import shared_length, values_at
from mppkit.solvers import Record

log = logging.getLogger("mppkit")
OBJECTS_PER_CELL, MOST_CELLS, N_DISTANCES = 3, 10_000, 12
FARTHEST = 1.2  # in mean spacings


class _Counts:
    """Of the free objects: how many lie in each cell of a grid, and how near their nearest neighbours are."""

    def __init__(self, scene: SceneView, observed: np.ndarray, fixed: np.ndarray) -> None:
        self.scene, self.fixed = scene, self._places(scene, fixed)
        area, count, sides = area_of(scene.region), max(len(observed), 1), np.array(sides_of(scene.region))
        side = side_of(area / np.clip(count / OBJECTS_PER_CELL, 4, MOST_CELLS), len(sides))
        self.shape = np.rint(sides / side).clip(1, MOST_CELLS).astype(int)
        self.edges = np.linspace(0, FARTHEST * side_of(area / count, len(sides)), N_DISTANCES + 1)

    @staticmethod
    def _places(scene: SceneView, objects: np.ndarray) -> np.ndarray:
        return np.column_stack([objects[axis] for axis in scene.model.object.axes]) - scene.region[::2]

    def of(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        from scipy.spatial import KDTree

        places, sides = self._places(self.scene, objects), sides_of(self.scene.region)
        everything = np.concatenate([places, self.fixed])
        if self.scene.model.window.periodic:
            tree = KDTree(everything % sides, boxsize=sides)
        else:
            tree = KDTree(everything)
        in_cells = np.histogramdd(places, self.shape, [(0, side) for side in sides])[0]
        nearest = np.histogram(tree.query(places, 2)[0][:, 1], self.edges)[0]
        return {"counts": in_cells.T.ravel().astype(int), "nearest": nearest}

    def dataset(self, counts: dict[str, np.ndarray], **shared: Sequence[int]) -> xr.Dataset:
        axes = {"cell": np.arange(self.shape.prod()), "distance": (self.edges[1:] + self.edges[:-1]) / 2}
        variables = {name: ([*shared, axis], counts[name]) for name, axis in zip(counts, axes, strict=True)}
        return xr.Dataset(variables, {**shared, **axes})


def pattern_groups(scene: SceneView, records: Sequence[Record], random: np.random.Generator) -> Groups:
    """For a `conditioned` scene. Each new pattern has the same objects in the border as the observed one."""
    kind, chain = scene.model.object, prior_chain(scene, random)
    observed, everything = scene.model.start, kind.record_layout.records(scene.model.observed)
    counts = _Counts(scene, observed, chain.fixed)
    # As coordinates, so that ArviZ does not look for predictions of them.
    columns = {name: ("object", everything[name]) for name in kind.record_layout.columns}
    groups = {"observed_data": counts.dataset(counts.of(observed)).assign_coords(columns)}

    def predicted(record: Record, draw: int) -> dict[str, np.ndarray]:
        hold(chain, Draw(values_at(scene, record, draw), observed, np.zeros(0)), random)
        needed = record.stats.get("auxiliary_length", [0.0])[-1]
        follow_prior(chain, chain, max(needed, PROPOSALS_PER_OBJECT))
        return counts.of(chain.objects)

    length = shared_length(records)
    draws = evenly([*range(length)], min(PREDICTIONS // len(records), length // 3) or 1)
    try:
        found = [[predicted(record, draw) for draw in draws] for record in records]
    except InputError as error:
        log.warning("There are no predictions: %s", error)
        return groups
    stacked = {name: np.array([[draw[name] for draw in own] for own in found]) for name in found[0][0]}
    return groups | {"posterior_predictive": counts.dataset(stacked, chain=range(len(records)), draw=draws)}
