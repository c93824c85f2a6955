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
OBJECTS_PER_CELL = 3
FEWEST_CELLS = 4
MOST_CELLS = 10_000
N_DISTANCES = 12
FARTHEST = 1.2  # the longest distance to a nearest neighbour that is counted, in mean spacings


class _Summary:
    """Counts the free objects in each cell of a grid, and by the distance to their nearest neighbour."""

    def __init__(self, scene: SceneView, observed: np.ndarray, fixed: np.ndarray) -> None:
        self.scene = scene
        self.fixed = self._places(fixed)
        self.sides = np.array(sides_of(scene.region))
        area = area_of(scene.region)
        count = max(len(observed), 1)
        n_cells = np.clip(count / OBJECTS_PER_CELL, FEWEST_CELLS, MOST_CELLS)
        cell_side = side_of(area / n_cells, len(self.sides))
        self.shape = np.rint(self.sides / cell_side).clip(1, MOST_CELLS).astype(int)
        spacing = side_of(area / count, len(self.sides))
        self.distance_edges = np.linspace(0, FARTHEST * spacing, N_DISTANCES + 1)

    def _places(self, objects: np.ndarray) -> np.ndarray:
        """Give the objects' positions from the region's lowest corner."""
        positions = np.column_stack([objects[axis] for axis in self.scene.model.object.axes])
        return positions - self.scene.region[::2]

    def of(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        from scipy.spatial import KDTree

        places = self._places(objects)
        neighbours = np.concatenate([places, self.fixed])
        if self.scene.model.window.periodic:
            tree = KDTree(neighbours % self.sides, boxsize=self.sides)
        else:
            tree = KDTree(neighbours)
        distances, _ = tree.query(places, 2)  # the nearest to an object is itself
        by_distance, _ = np.histogram(distances[:, 1], self.distance_edges)
        by_cell, _ = np.histogramdd(places, self.shape, [(0, side) for side in self.sides])
        return {"counts": by_cell.T.ravel().astype(int), "nearest": by_distance}

    def dataset(self, counts: dict[str, np.ndarray], **leading_axes: Sequence[int]) -> xr.Dataset:
        variables = {
            "counts": ([*leading_axes, "cell"], counts["counts"]),
            "nearest": ([*leading_axes, "distance"], counts["nearest"]),
        }
        middles = (self.distance_edges[1:] + self.distance_edges[:-1]) / 2
        axes = {"cell": np.arange(self.shape.prod()), "distance": middles}
        return xr.Dataset(variables, {**leading_axes, **axes})


def pattern_groups(scene: SceneView, records: Sequence[Record], random: np.random.Generator) -> Groups:
    """Give the groups `observed_data` and `posterior_predictive` for a `conditioned` scene.

    Each new pattern has the same objects in the border as the observed one.
    """
    layout = scene.model.object.record_layout
    chain = prior_chain(scene, random)
    free = scene.model.start
    observed = layout.records(scene.model.observed)
    summary = _Summary(scene, free, chain.fixed)
    # The objects are coordinates, so that ArviZ does not look for predictions of them.
    columns = {name: ("object", observed[name]) for name in layout.columns}
    groups = {"observed_data": summary.dataset(summary.of(free)).assign_coords(columns)}

    def predicted(record: Record, draw: int) -> dict[str, np.ndarray]:
        hold(chain, Draw(values_at(scene, record, draw), free, np.zeros(0)), random)
        needed = record.stats.get("auxiliary_length", [0.0])[-1]
        follow_prior(chain, chain, max(needed, PROPOSALS_PER_OBJECT))
        return summary.of(chain.objects)

    length = shared_length(records)
    per_chain = max(min(PREDICTIONS // len(records), length // 3), 1)
    draws = evenly(range(length), per_chain)
    try:
        by_chain = [[predicted(record, draw) for draw in draws] for record in records]
    except InputError as error:
        log.warning("There are no predictions: %s", error)
        return groups
    stacked = {}
    for name in "counts", "nearest":
        stacked[name] = np.array([[counts[name] for counts in of_chain] for of_chain in by_chain])
    groups["posterior_predictive"] = summary.dataset(stacked, chain=range(len(records)), draw=draws)
    return groups
