"""Objects and features as GeoJSON, one feature a line: for QuPath over an image, or for a GIS on a map."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import to_json

from mppkit.image import Calibration, crs
from mppkit.image.calibration import applied
from mppkit.outputs import globe
from mppkit.outputs.result import Geometry, Result
from mppkit.outputs.solids import BODIES, shadows

TYPES = {"point": b"Point", "line": b"LineString", "polygon": b"Polygon"}
FEATURE = b'{"type":"Feature","geometry":%s,"properties":%s}'
GEOMETRY = b'{"type":"%s","coordinates":%s%s}'
PLANE = b',"plane":{"c":-1,"z":%d,"t":%d}'
QUPATH_KEYS = "objectType", "measurements"
CHUNK = 5000

log = logging.getLogger("mppkit")


class _Space(NamedTuple):
    """The coordinates that a file is in.

    Attributes:
        place: converts x and y from the result's coordinates.
        plane: the image's z and time, if the file is for QuPath.
        on_earth: whether they are longitude and latitude.
        system: the name of a map's own coordinate system, if the file is in that.
    """

    place: Callable[[np.ndarray], np.ndarray]
    plane: tuple[int, int] | None = None
    on_earth: bool = False
    system: str = ""


def write_geojson(result: Result, path: Path, calibration: Calibration | None = None) -> None:
    """Write a GeoJSON file. A map's is in WGS 84, or failing that in its own coordinates or in pixels."""
    if calibration is None or result.outlines.shape[2] == 1:
        _write(result, path, _Space(np.asarray))
    elif calibration.on_a_map:
        _write_for_map(result, path, calibration)
    else:
        _write(result, path, _Space(_from_the_corner, calibration.plane))


def _write_for_map(result: Result, path: Path, calibration: Calibration) -> None:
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
        if calibration.transform is not None:
            _write(result, path, _Space(on_map, system=calibration.crs))
            instead = "the map's own coordinates"
        else:
            _write(result, path, _Space(_from_the_corner, calibration.plane))
            instead = "pixels"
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
            features = [FEATURE % pair for pair in zip(shapes, properties, strict=True)]
            file.write(separator + b",\n".join(features))
            separator = b",\n"
        file.write(b"\n]}\n")


def _chunks(result: Result, space: _Space) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """The geometries and the properties as JSON: of some objects at a time, and then of each feature."""
    for_qupath = space.plane is not None
    for start in range(0, len(result.objects), CHUNK):
        table = result.objects.iloc[start : start + CHUNK]
        columns = {str(name): _cells(column) for name, column in table.items()}
        numeric = [str(name) for name, column in table.items() if column.dtype.kind in "biuf"]
        shapes = _geometries(result.geometry, result.outlines[start : start + CHUNK], space)
        yield shapes, _properties(columns, numeric, len(table), b"detection" if for_qupath else None)
    for feature in result.features:
        values = feature.properties
        columns = {str(name): [_json(value)] for name, value in values.items()}
        numeric = [str(name) for name, value in values.items() if isinstance(value, int | float | np.number)]
        outlines = np.reshape(feature.vertices, (1, -1, result.outlines.shape[2]))
        shapes = _geometries(feature.geometry, outlines, space)
        yield shapes, _properties(columns, numeric, 1, b"annotation" if for_qupath else None)


def _properties(
    columns: dict[str, list[bytes]], numeric: list[str], count: int, qupath_type: bytes | None
) -> list[bytes]:
    """Each of `count` rows as a JSON object, from columns whose cells are JSON already.

    For QuPath, the `numeric` columns are repeated under `measurements`, where it takes nothing but numbers.
    """
    members = []
    for name in columns:
        key = f"{name}_" if qupath_type and name in QUPATH_KEYS else name
        members.append(_json(key).replace(b"%", b"%%") + b":%s")
    cells = list(columns.values())
    if qupath_type:
        members.append(b'"objectType":"' + qupath_type + b'","measurements":{%s}')
        cells.append(_measurements({name: columns[name] for name in numeric}, count))
    if not cells:
        return [b"{}"] * count
    template = b"{" + b",".join(members) + b"}"
    return [template % row for row in zip(*cells, strict=True)]


def _measurements(columns: dict[str, list[bytes]], count: int) -> list[bytes]:
    """The members of each row's `measurements`. Booleans become 0 and 1, and missing values are left out."""
    if not columns:
        return [b""] * count
    members = []
    for name, cells in columns.items():
        key = _json(name) + b":"
        special = {b"null": b"", b"true": key + b"1", b"false": key + b"0"}
        members.append([special.get(cell, key + cell) for cell in cells])
    return [b",".join(filter(None, row)) for row in zip(*members, strict=True)]


def _cells(column: pd.Series) -> list[bytes]:
    """Each value as JSON."""
    values = column.tolist()
    if column.dtype.kind in "biuf":  # numbers hold no commas, so they can be converted all at once
        return _json(values)[1:-1].split(b",")
    return [_json(value) for value in values]


def _json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_plain)


def _plain(value: object) -> object:
    """NumPy values as Python's. What else gets here is pandas' missing value."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None


def _geometries(geometry: Geometry, outlines: np.ndarray, space: _Space) -> list[bytes]:
    """Each outline as a GeoJSON geometry."""
    geometry, outlines = _as_positions(geometry, np.asarray(outlines, float))
    flat = space.place(outlines[..., :2])
    crosses_antimeridian = np.zeros(len(flat), bool)
    if space.on_earth:
        flat, crosses_antimeridian = globe.wrapped(flat)
    image_z, time = space.plane or (0, 0)
    if space.plane and outlines.shape[2] == 3:  # in a stack, each shape lies in a plane of its own
        depths = np.rint(outlines[..., 2].mean(axis=1)).clip(0).tolist()
    else:
        depths = [image_z] * len(flat)
    coordinates = _coordinates(geometry, np.concatenate([flat, outlines[..., 2:]], axis=2))
    shapes = []
    for vertices, z in zip(coordinates, depths, strict=True):
        plane = PLANE % (z, time) if z or time else b""
        shapes.append(GEOMETRY % (TYPES[geometry], to_json(vertices), plane))
    for i in np.flatnonzero(crosses_antimeridian):
        shapes[i] = to_json(globe.cut(flat[i], geometry == "polygon"))
    return shapes


def _as_positions(geometry: Geometry, outlines: np.ndarray) -> tuple[Geometry, np.ndarray]:
    """Outlines as GeoJSON can hold them: one axis gets y = 0, a body becomes its shadow, rings close."""
    if outlines.shape[2] == 1:
        outlines = np.pad(outlines, [(0, 0), (0, 0), (0, 1)])
    if geometry in BODIES:
        z = outlines[:, :1, 2] if geometry == "ellipsoid" else outlines[..., 2].mean(axis=1, keepdims=True)
        geometry, flat = shadows(geometry, outlines, (0, 1))
        outlines = np.dstack([flat, np.broadcast_to(z, flat.shape[:2])])
    if geometry == "polygon" and not np.array_equal(outlines[:, 0], outlines[:, -1]):
        outlines = np.concatenate([outlines, outlines[:, :1]], axis=1)
    return geometry, outlines


def _coordinates(geometry: Geometry, outlines: np.ndarray) -> list[list]:
    """Each outline's `coordinates`, nested as its geometry requires."""
    if geometry == "point":
        return outlines[:, 0].tolist()
    if geometry == "line":
        return outlines.tolist()
    # The standard wants anticlockwise rings.
    x, y = np.moveaxis(outlines - outlines[:, :1], 2, 0)[:2]
    clockwise = (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1) < 0
    return np.where(clockwise[:, None, None], outlines[:, ::-1], outlines)[:, None].tolist()
