"""Objects and features as GeoJSON, one feature a line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from mppkit.image.geo import Placement
from mppkit.outputs.result import Geometry, Result

TYPES = {"point": b"Point", "line": b"LineString", "polygon": b"Polygon"}
FEATURE = b'{"type":"Feature","geometry":{"type":"%s","coordinates":%s},"properties":%s}'
CHUNK = 5000


def write_geojson(result: Result, path: Path, place: Placement | None = None) -> None:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        separator = b"\n"
        for features in _chunks(result, place):
            file.write(separator + b",\n".join(features))
            separator = b",\n"
        file.write(b"\n]}\n")


def _chunks(result: Result, place: Placement | None) -> Iterator[list[bytes]]:
    slots = b",".join(_json(str(name)).replace(b"%", b"%%") + b":%s" for name in result.objects.columns)
    template = FEATURE % (TYPES[result.geometry], b"%s", b"{" + slots + b"}")
    for start in range(0, len(result.objects), CHUNK):
        shapes = _coordinates(result.geometry, result.outlines[start : start + CHUNK], place)
        columns = [_cells(column) for _, column in result.objects.iloc[start : start + CHUNK].items()]
        yield [template % row for row in zip(map(to_json, shapes), *columns, strict=True)]
    for feature in result.features:
        [shape] = _coordinates(feature.geometry, np.asarray(feature.vertices).reshape(1, -1, 2), place)
        yield [FEATURE % (TYPES[feature.geometry], to_json(shape), _json(dict(feature.properties)))]


def _cells(column: pd.Series) -> list[bytes]:
    values = column.tolist()
    return _json(values)[1:-1].split(b",") if column.dtype.kind in "biuf" else list(map(_json, values))


def _json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_plain)


def _plain(value: Any) -> Any:
    """NumPy values as Python's. What else gets here is pandas' missing value."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None


def _coordinates(geometry: Geometry, outlines: np.ndarray, place: Placement | None) -> list[Any]:
    outlines = place(outlines) if place else np.asarray(outlines, float)
    if geometry == "point":
        return outlines[:, 0].tolist()
    if geometry == "line":
        return outlines.tolist()
    if not np.array_equal(outlines[:, 0], outlines[:, -1]):
        outlines = np.concatenate([outlines, outlines[:, :1]], axis=1)
    # The standard wants closed, anticlockwise rings.
    x, y = np.moveaxis(outlines - outlines[:, :1], 2, 0)
    clockwise = (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1) < 0
    return np.where(clockwise[:, None, None], outlines[:, ::-1], outlines)[:, None].tolist()
