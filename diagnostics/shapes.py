"""Outlines for stored draws, which hold only positions and marks. No user's code is run for them."""

from collections.abc import Callable, Mapping

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading
from mppkit.diagnostics.matching import typical_radius
from mppkit.outputs import Geometry

Columns = Mapping[str, np.ndarray]
_CIRCLE = np.linspace(0, 2 * np.pi, 32, endpoint=False)


def outliner(run: mpp.Run) -> tuple[Geometry, Callable[[Columns], np.ndarray]]:
    """The geometry of a run's objects, and a function from their columns to (n, k, 2) vertices.

    A user's own type is drawn as a segment if it is a line with a `length` and an `angle`, as a disc if it
    has an area, and as a point otherwise.
    """
    stored = reading.group(run, "configurations") | reading.group(run, "warmup_configurations")
    columns = {name for name in stored if not name.startswith("stored_")}
    if (kind := _built_in(run)) and set(kind.columns) == columns:
        return kind.geometry, kind.outline
    if run.result.geometry == "line" and {"length", "angle"} <= columns:
        return "line", mpp.Segment().outline
    if run.result.geometry == "polygon":
        radius = typical_radius(run)
        return "polygon", lambda objects: _discs(objects, objects.get("radius", radius))
    return "point", mpp.Point().outline


def _built_in(run: mpp.Run) -> mpp.ObjectType | None:
    try:
        kind = mpp.Model(reading.model_entry(run, "object")).object
    except ValueError:
        return None
    shipped = type(kind).__module__.startswith("mppkit.")
    return kind if shipped and kind.geometry == run.result.geometry else None


def _discs(objects: Columns, radius: np.ndarray | float) -> np.ndarray:
    rim = np.reshape(radius, (-1, 1, 1)) * np.column_stack([np.cos(_CIRCLE), np.sin(_CIRCLE)])
    return mpp.Point().outline(objects) + rim
