"""What a run found, in a form that can be saved without knowing the model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mppkit.image import Calibration

if TYPE_CHECKING:
    import pandas as pd

Geometry = Literal["point", "line", "polygon", "ellipsoid", "solid"]


@dataclass(frozen=True, eq=False)
class Feature:
    """A shape derived from the objects, such as a linked contour or a junction.

    An output adds it to a result's `features`. It is then drawn on the overlay and written as GeoJSON.

    Attributes:
        geometry: `point`, `line` or `polygon`.
        vertices: a (k, axes) array, with x first. A polygon need not repeat its first vertex.
        properties: the values that go with it in the GeoJSON file, by name.

    Example:
        >>> junction = Feature("point", np.array([[12.0, 30.5]]), {"branches": 3})
        >>> junction.properties["branches"]
        3
    """

    geometry: Geometry
    vertices: np.ndarray
    properties: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Result:
    """A configuration and what was derived from it. Change one with `dataclasses.replace`.

    Attributes:
        objects: one row for each object.
        geometry: what an outline is: a `point`, `line`, `polygon`, `ellipsoid` or `solid`.
        outlines: (n, k, axes), each object's k vertices. An ellipsoid has its centre and semi-axes' ends.
        features: further shapes for the GeoJSON file and the overlay.
        tables: further CSV files, by stem.
        colour_by: a column of `objects` whose values choose the overlay's colours.
        labels: an instance label image in which object i is i + 1. Polygons are rasterised without it.
        size_by: a column whose values choose the sizes of points in the overlay.
        window: which cells of a grid over the window's box are inside it, unless all are.
        calibration: that of the image or map on which the objects lie, if there is one.
        catalogue_outlines: like `outlines`, for the rows of the table `catalogue`. Without, they are points.
        draws: the objects of each stored draw after the warm-up, if the run samples. Only outputs see them.

    Example:
        ```python
        summary = result.objects.describe().reset_index()
        result = dataclasses.replace(result, tables={**result.tables, "summary": summary})
        ```
    """

    objects: pd.DataFrame
    geometry: Geometry
    outlines: np.ndarray
    features: Sequence[Feature] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    colour_by: str | None = None
    labels: np.ndarray | None = None
    size_by: str | None = None
    window: np.ndarray | None = None
    calibration: Calibration | None = None
    catalogue_outlines: np.ndarray | None = None
    draws: Sequence[np.ndarray] = ()

    @property
    def likely_rows(self) -> pd.DataFrame | None:
        """The catalogue's rows of probability above 0.5, or None if there is no catalogue."""
        rows = self.tables.get("catalogue")
        if rows is None or "probability" not in rows:  # an output's own table may have that name
            return None
        return rows[rows["probability"] > 0.5]

    @property
    def count(self) -> int:
        """How many objects were found: the `likely_rows` if there is a catalogue, or else the `objects`."""
        rows = self.likely_rows
        return len(self.objects if rows is None else rows)

    @property
    def has_extent(self) -> bool:
        """Whether the objects cover an area or a volume, and so make a label image."""
        return self.labels is not None or self.geometry not in ("point", "line")
