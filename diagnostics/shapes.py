"""The shapes of stored draws, which hold only positions and marks. No user's code is run for them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.matching import typical_radius
from mppkit.objects.base import ROUND_GEOMETRIES, round_outlines
from mppkit.outputs import Geometry
from mppkit.outputs.solids import boxes

Columns = Mapping[str, np.ndarray]


class StoredDraw(NamedTuple):
    """A stored draw. `outlines()` works out its objects' (n, k, axes) vertices."""

    chain: int
    draw: int
    objects: Columns
    geometry: Geometry
    outlines: Callable[[], np.ndarray]


def stored_draws(run: mpp.Run, warmup: bool = False) -> list[StoredDraw]:
    """The stored draws. If the objects have a user's own shape, only those whose outlines were stored too."""
    stored = list(run.configurations(warmup))
    name = "warmup_outlines" if warmup else "outlines"
    own_shapes = reading.group(run, name)
    if not own_shapes:
        geometry, outline = outliner(run)
        return [
            StoredDraw(chain, draw, objects, geometry, partial(outline, objects))
            for chain, draw, objects in stored
        ]
    stored = [stored[k] for k in own_shapes["stored_index"]]
    geometry = run.trace[name].attrs["geometry"]
    counts = [len(objects["x"]) for _, _, objects in stored]
    offsets = np.split(own_shapes["offset"], np.cumsum(counts)[:-1])
    return [
        StoredDraw(chain, draw, objects, geometry, partial(np.add, _centres(run, objects), offset))
        for (chain, draw, objects), offset in zip(stored, offsets, strict=True)
    ]


def outliner(run: mpp.Run) -> tuple[Geometry, Callable[[Columns], np.ndarray]]:
    """The geometry of a run's objects, and a function from their columns to their vertices.

    A user's own type is a segment if it is a line with a `length` and an `angle`, else a point or round.
    """
    stored = reading.group(run, "configurations") | reading.group(run, "warmup_configurations")
    columns = {name for name in stored if not name.startswith("stored_")}
    dimensions = len(reading.axes(run))
    geometry = run.result.geometry
    kind = _built_in_type(run)
    if kind and set(kind.record_layout.columns) == columns:
        return kind.geometry, kind.outline
    if dimensions == 2 and geometry == "line" and {"length", "angle"} <= columns:
        return "line", mpp.Segment().outline
    if geometry == ROUND_GEOMETRIES[dimensions - 1]:
        radius = typical_radius(run)
        return geometry, lambda objects: round_outlines(_centres(run, objects), objects.get("radius", radius))
    return "point", partial(_centres, run)


def _built_in_type(run: mpp.Run) -> mpp.ObjectType | None:
    """The run's object type, if it comes with mppkit."""
    try:
        kind = mpp.Model(reading.model_entry(run, "object")).object
    except ValueError:
        return None
    is_built_in = type(kind).__module__.startswith("mppkit.")
    return kind if is_built_in and kind.geometry == run.result.geometry else None


def _centres(run: mpp.Run, objects: Columns) -> np.ndarray:
    """The objects' positions, as outlines of one vertex."""
    return np.column_stack([objects[axis] for axis in reading.axes(run)])[:, None]


def wrapped_round(geometry: Geometry, outlines: np.ndarray, bounds: tuple[float, ...]) -> np.ndarray:
    """Add a copy of each outline that leaves a periodic window, where it comes back in at the far side."""
    limits = np.reshape(bounds, (-1, 2))
    for axis, (first, last) in enumerate(limits):
        low, high = boxes(geometry, outlines)
        period = np.zeros(len(limits))
        period[axis] = last - first
        from_below = outlines[low[:, axis] < first] + period
        from_above = outlines[high[:, axis] > last] - period
        outlines = np.concatenate([outlines, from_below, from_above])
    return outlines
