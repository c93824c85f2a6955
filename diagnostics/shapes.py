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


class Drawn(NamedTuple):
    """A stored draw. Its `outlines()` are (n, k, axes)."""

    chain: int
    draw: int
    objects: Columns
    geometry: Geometry
    outlines: Callable[[], np.ndarray]


def drawn(run: mpp.Run, warmup: bool = False) -> list[Drawn]:
    """The stored draws; of a user's own shapes, those whose outlines were stored too."""
    stored, name = list(run.configurations(warmup)), "warmup_outlines" if warmup else "outlines"
    if not (own := reading.group(run, name)):
        geometry, outline = outliner(run)
        return [Drawn(*draw, geometry, partial(outline, draw[2])) for draw in stored]
    stored, geometry = [stored[k] for k in own["stored_index"]], run.trace[name].attrs["geometry"]
    offsets = np.split(own["offset"], np.cumsum([len(objects["x"]) for *_, objects in stored]))
    return [
        Drawn(*draw, geometry, partial(np.add, _centres(run, draw[2]), offset))
        for draw, offset in zip(stored, offsets, strict=False)
    ]


def outliner(run: mpp.Run) -> tuple[Geometry, Callable[[Columns], np.ndarray]]:
    """The geometry of a run's objects, and a function from their columns to their vertices.

    A user's own type is a segment if it is a line with a `length` and an `angle`, else a point or round.
    """
    stored = reading.group(run, "configurations") | reading.group(run, "warmup_configurations")
    columns, axes = {name for name in stored if not name.startswith("stored_")}, len(reading.axes(run))
    if (kind := _built_in(run)) and set(kind.record_layout.columns) == columns:
        return kind.geometry, kind.outline
    if axes == 2 and run.result.geometry == "line" and {"length", "angle"} <= columns:
        return "line", mpp.Segment().outline
    if (geometry := ROUND_GEOMETRIES[axes - 1]) == run.result.geometry:
        radius = typical_radius(run)
        return geometry, lambda objects: round_outlines(_centres(run, objects), objects.get("radius", radius))
    return "point", partial(_centres, run)


def _built_in(run: mpp.Run) -> mpp.ObjectType | None:
    try:
        kind = mpp.Model(reading.model_entry(run, "object")).object
    except ValueError:
        return None
    shipped = type(kind).__module__.startswith("mppkit.")
    return kind if shipped and kind.geometry == run.result.geometry else None


def _centres(run: mpp.Run, objects: Columns) -> np.ndarray:
    return np.column_stack([objects[axis] for axis in reading.axes(run)])[:, None]


def wrapped_round(run: mpp.Run) -> Callable[[Geometry, np.ndarray], np.ndarray]:
    """A function that adds to outlines what comes back in at the far side, if the window is periodic."""
    ends = np.reshape(run.trace.attrs["bounds"], (-1, 2))
    periodic = (reading.model_entry(run, "window") or {}).get("periodic")

    def wrapped(geometry: Geometry, outlines: np.ndarray) -> np.ndarray:
        for axis, (first, last) in enumerate(ends if periodic else ()):
            (low, high), side = boxes(geometry, outlines), np.eye(len(ends))[axis] * (last - first)
            over = outlines[low[:, axis] < first] + side, outlines[high[:, axis] > last] - side
            outlines = np.concatenate([outlines, *over])
        return outlines

    return wrapped
