"""Objects and features as GeoJSON, one feature a line: for QuPath over an image, or for a GIS on a map."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import to_json

from mppkit.image import Calibration, crs
from mppkit.image.calibration import applied
from mppkit.outputs import globe
from mppkit.outputs.result import Geometry, Result
from mppkit.outputs.solids import BODIES, shadows

TYPES = {"point": b"Point", "line": b"LineString", "polygon": b"Polygon"}
PLANE = b',"plane":{"c":-1,"z":%d,"t":%d}'
QUPATH_KEYS = "objectType", "measurements"
CHUNK = 5000

log = logging.getLogger("mppkit")


class _Space(NamedTuple):
    """The coordinates that a file is in. With a `plane`, they are QuPath's."""

    place: Callable[[np.ndarray], np.ndarray]
    plane: tuple[int, int] | None = None
    on_earth: bool = False
    system: str = ""


def write_geojson(result: Result, path: Path, calibration: Calibration | None = None) -> None:
    """In WGS 84 for a map; failing that in the map's own coordinates, or at last in pixels."""
    if calibration is None or result.outlines.shape[2] == 1:
        return _write(result, path, _Space(np.asarray))
    pixels = _Space(_from_the_corner, calibration.plane)
    if not calibration.on_a_map:
        return _write(result, path, pixels)

    def on_map(points: np.ndarray) -> np.ndarray:
        if calibration.transform is None:
            return crs.by_control_points(calibration.geotags, points)
        return applied(calibration.to_map(), points)

    def on_earth(points: np.ndarray) -> np.ndarray:
        return crs.reprojected(on_map(points), calibration.crs, crs.WGS84)

    try:
        if not calibration.crs:
            raise crs.Unplaceable("its coordinate system is not known")
        _write(result, path, _Space(on_earth, on_earth=True))
    except crs.Unplaceable as reason:
        own = calibration.transform is not None
        _write(result, path, _Space(on_map, system=calibration.crs) if own else pixels)
        instead = "the map's own coordinates" if own else "pixels"
        log.warning("%s is in %s. The map cannot be put into WGS 84: %s", path.name, instead, reason)


def _from_the_corner(points: np.ndarray) -> np.ndarray:
    """QuPath's origin is the first pixel's corner, not its centre."""
    return points + 0.5


def _write(result: Result, path: Path, space: _Space) -> None:
    # GIS programs still read the `crs` member of the format's first version.
    name = space.system.replace("EPSG:", "urn:ogc:def:crs:EPSG::")
    system = b'"crs":%s,' % to_json({"type": "name", "properties": {"name": name}}) if name else b""
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection",%s"features":[' % system)
        separator = b"\n"
        for shapes, properties in _chunks(result, space):
            rows = zip(shapes, properties, strict=True)
            file.write(
                separator + b",\n".join(b'{"type":"Feature","geometry":%s,"properties":%s}' % r for r in rows)
            )
            separator = b",\n"
        file.write(b"\n]}\n")


def _chunks(result: Result, space: _Space) -> Iterator[tuple[list[bytes], list[bytes]]]:
    for start in range(0, len(result.objects), CHUNK):
        table = result.objects.iloc[start : start + CHUNK]
        columns = {str(name): _cells(column) for name, column in table.items()}
        numbers = [str(name) for name, column in table.items() if column.dtype.kind in "biuf"]
        shapes = _geometries(result.geometry, result.outlines[start : start + CHUNK], space)
        yield shapes, _properties(columns, numbers, len(table), space.plane and b"detection")
    for geometry, vertices, given in ((f.geometry, f.vertices, f.properties) for f in result.features):
        columns = {str(name): [_json(value)] for name, value in given.items()}
        numbers = [str(name) for name, value in given.items() if isinstance(value, int | float | np.number)]
        shapes = _geometries(geometry, np.reshape(vertices, (1, -1, result.outlines.shape[2])), space)
        yield shapes, _properties(columns, numbers, 1, space.plane and b"annotation")


def _properties(
    columns: dict[str, list[bytes]], numbers: list[str], count: int, kind: bytes | None
) -> list[bytes]:
    """Each row as a JSON object. QuPath reads numbers from `measurements`, and takes nothing else there."""
    keys = [name + "_" * bool(kind and name in QUPATH_KEYS) for name in columns]
    slots = [_json(key).replace(b"%", b"%%") + b":%s" for key in keys]
    cells = [*columns.values()]
    if kind:
        measured = [_measurements(_json(name) + b":", columns[name]) for name in numbers]
        cells.append([b",".join(filter(None, row)) for row in zip([b""] * count, *measured, strict=True)])
        slots.append(b'"objectType":"' + kind + b'","measurements":{%s}')
    template = b"{" + b",".join(slots) + b"}"
    return [template % row for row in zip(*cells, strict=True)] or [b"{}"] * count


def _measurements(key: bytes, cells: list[bytes]) -> list[bytes]:
    words = {b"null": b"", b"true": key + b"1", b"false": key + b"0"}
    return [words.get(cell, key + cell) for cell in cells]


def _cells(column: pd.Series) -> list[bytes]:
    values = column.tolist()
    return _json(values)[1:-1].split(b",") if column.dtype.kind in "biuf" else list(map(_json, values))


def _json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_plain)


def _plain(value: Any) -> Any:
    """NumPy values as Python's. What else gets here is pandas' missing value."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None


def _geometries(geometry: Geometry, outlines: np.ndarray, space: _Space) -> list[bytes]:
    geometry, outlines = _as_positions(geometry, np.asarray(outlines, float))
    flat, crossing = space.place(outlines[..., :2]), np.zeros(0, bool)
    if space.on_earth:
        flat, crossing = globe.wrapped(flat)
    z, t = space.plane or (0, 0)
    in_a_stack = space.plane and outlines.shape[2] == 3
    depths = np.rint(outlines[..., 2].mean(axis=1)).clip(0).tolist() if in_a_stack else [z] * len(flat)
    coordinates = _coordinates(geometry, np.concatenate([flat, outlines[..., 2:]], axis=2))
    shapes = [
        b'{"type":"%s","coordinates":%s%s}'
        % (TYPES[geometry], to_json(shape), PLANE % (z, t) if z or t else b"")
        for shape, z in zip(coordinates, depths, strict=True)
    ]
    for i in np.flatnonzero(crossing):
        shapes[i] = to_json(globe.cut(flat[i], geometry == "polygon"))
    return shapes


def _as_positions(geometry: Geometry, outlines: np.ndarray) -> tuple[Geometry, np.ndarray]:
    """A line lies at y = 0, a body is its shadow at its own z, and rings are closed."""
    if outlines.shape[2] == 1:
        outlines = np.pad(outlines, [(0, 0), (0, 0), (0, 1)])
    if geometry in BODIES:
        z = outlines[:, :1, 2] if geometry == "ellipsoid" else outlines[..., 2].mean(axis=1, keepdims=True)
        geometry, flat = shadows(geometry, outlines, (0, 1))
        outlines = np.dstack([flat, np.broadcast_to(z, flat.shape[:2])])
    if geometry == "polygon" and not np.array_equal(outlines[:, 0], outlines[:, -1]):
        outlines = np.concatenate([outlines, outlines[:, :1]], axis=1)
    return geometry, outlines


def _coordinates(geometry: Geometry, outlines: np.ndarray) -> list[Any]:
    if geometry == "point":
        return outlines[:, 0].tolist()
    if geometry == "line":
        return outlines.tolist()
    # The standard wants anticlockwise rings.
    x, y = np.moveaxis(outlines - outlines[:, :1], 2, 0)[:2]
    clockwise = (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1) < 0
    return np.where(clockwise[:, None, None], outlines[:, ::-1], outlines)[:, None].tolist()
