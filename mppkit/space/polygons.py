"""A window's outline, with any holes and pieces: from lists of corners, GeoJSON or shapely."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from mppkit.errors import InputError
from mppkit.image import Calibration
from mppkit.image.calibration import applied, system_name
from mppkit.image.crs import WGS84, Unplaceable, reprojected, same_system
from mppkit.parts.fields import MOST_INLINE_VALUES, located, read_array, write_array
from mppkit.parts.view import box_between
from mppkit.space.polygon_index import PolygonIndex

MOST_BYTES = 100_000_000
MOST_CORNERS = 2_000_000
GEOJSON = "geojson"
"""The system of a file that names none: longitude and latitude on a map, and QuPath's pixels on an image."""

_EXPECTED = "should be a list of at least three [x, y], a list of such rings, or a GeoJSON file"


@dataclass(frozen=True, eq=False)
class Outline:
    """Rings of (k, 2) corners. A place is inside if an odd number of them surround it.

    `crs` is their coordinate system, or empty if they are in the window's own coordinates.
    """

    rings: tuple[np.ndarray, ...]
    crs: str = ""

    @property
    def bounds(self) -> tuple[float, ...]:
        corners = np.concatenate(self.rings)
        return box_between(corners.min(axis=0), corners.max(axis=0))

    @property
    def edges(self) -> np.ndarray:
        """(n, 2, 2): each corner, and the one before it."""
        return np.concatenate([np.stack([ring, np.roll(ring, 1, axis=0)], axis=1) for ring in self.rings])

    @cached_property
    def index(self) -> PolygonIndex:
        return PolygonIndex.of(self.edges)

    def over_image(self, calibration: Calibration) -> "Outline":
        """Return the outline in an image's pixels."""
        if not self.crs:
            return self
        if calibration.transform is not None:
            to_pixels = np.linalg.inv(calibration.to_map())
            return Outline(tuple(applied(to_pixels, ring) for ring in self.on_map(calibration.crs).rings))
        if self.crs != GEOJSON or calibration.on_a_map:
            raise InputError("the polygon lies on a map, but the image has no transform to place it by")
        return Outline(tuple(ring - 0.5 for ring in self.rings))

    def on_map(self, crs: str) -> "Outline":
        """Return the outline in a map's system. GeoJSON whose numbers cannot be degrees is in it already."""
        own = self.crs
        if own == GEOJSON:
            may_be_degrees = (np.abs(self.bounds) <= (360, 360, 90, 90)).all()
            own = WGS84 if may_be_degrees else ""
        if same_system(own, crs):
            return self
        try:
            corners = reprojected(np.concatenate(self.rings), own, crs)
        except Unplaceable as reason:
            raise InputError(f"cannot put the polygon into the map's coordinate system: {reason}") from None
        starts = np.cumsum([len(ring) for ring in self.rings[:-1]], dtype=int)
        return Outline(tuple(np.split(corners, starts)), crs)


def _read(value: Any, info: ValidationInfo) -> Outline:
    if isinstance(value, Outline):
        return value
    if isinstance(value, str | Path) and Path(value).suffix.lower() != ".npy":
        return _from_geojson(_load(located(value, info)))
    value = getattr(value, "__geo_interface__", value)
    if isinstance(value, Mapping):
        if "rings" not in value:
            return _from_geojson(value)
        return Outline(tuple(_rings(value["rings"], info)), system_name(value.get("crs")))
    if _nesting(value) == 4:
        return Outline(_united([_rings(piece, info) for piece in value]))
    rings = _rings(value, info)
    _refuse_crossings(rings)
    return Outline(tuple(rings))


def _nesting(value: object) -> int:
    """Return how deeply lists are nested: 2 for a ring, 3 for a list of rings, 4 for a list of pieces."""
    if isinstance(value, list | tuple | np.ndarray) and len(value):
        return 1 + _nesting(value[0])
    return 0


def _rings(value: Any, info: ValidationInfo | None = None) -> list[np.ndarray]:
    """Read one ring, or a list of them. In an array, a row of NaN begins another ring."""
    if _nesting(value) == 3:
        return [ring for item in value for ring in _rings(item)]
    try:
        if info and isinstance(value, str | Path):
            value = read_array(value, info)
        corners = np.array(value, float)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise ValueError(_EXPECTED) from None
    if corners.shape[1:] != (2,):
        raise ValueError(_EXPECTED)
    first, *others = np.split(corners, np.flatnonzero(np.isnan(corners).all(axis=1)))
    rings = [first, *(ring[1:] for ring in others)]
    for ring in rings:
        if len(ring) < 3:
            raise ValueError(_EXPECTED)
        is_finite = (np.abs(ring) < 1e100).all(axis=1)
        if not is_finite.all():
            raise ValueError(f"its corner {ring[~is_finite][0].tolist()} is not two finite numbers")
    if np.linalg.matrix_rank(first - first[0]) < 2:
        raise ValueError("has no area")
    if len(corners) > MOST_CORNERS:
        raise ValueError(f"may have at most {MOST_CORNERS:,} corners")
    return rings


def _areas(rings: Sequence[np.ndarray]) -> np.ndarray:
    import shapely

    return shapely.make_valid([shapely.Polygon(ring) for ring in rings])


def _refuse_crossings(rings: Sequence[np.ndarray]) -> None:
    """Refuse rings that cross or coincide, since their shared part could be meant as inside or as a hole."""
    if len(rings) < 2:
        return
    import shapely

    areas = _areas(rings)
    tree = shapely.STRtree(areas)
    inner, outer = tree.query(areas, "within")
    same = np.flatnonzero((inner < outer) & shapely.equals(areas[inner], areas[outer]))
    if same.size:
        raise ValueError(f"its rings {inner[same[0]] + 1} and {outer[same[0]] + 1} are the same")
    crossing = tree.query(areas, "overlaps")
    if crossing.size:
        i, j = sorted(crossing[:, 0] + 1)
        raise ValueError(f"its rings {i} and {j} cross; to join them, put each in a list of its own")


def _united(pieces: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, ...]:
    """Return the rings of the union of some pieces. A piece is its first ring, with the others as holes."""
    import shapely

    if sum(len(ring) for piece in pieces for ring in piece) > MOST_CORNERS:
        raise ValueError(f"may have at most {MOST_CORNERS:,} corners")
    areas = [rings[0] - shapely.union_all(rings[1:]) for rings in map(_areas, pieces)]
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shapely.union_all(areas))))
    if not len(rings):
        raise ValueError("has no area")
    return tuple(shapely.get_coordinates(ring)[:-1] for ring in rings)


def _load(path: Path) -> object:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: a GeoJSON file may have at most {MOST_BYTES:,} bytes")
        return json.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not GeoJSON in UTF-8 ({error!s:.80})") from None


def _from_geojson(document: object) -> Outline:
    try:
        pieces = [
            [np.array(ring, float)[:, :2] for ring in piece] for piece in _polygons_in(document) if piece
        ]
        named = document.get("crs") if isinstance(document, Mapping) else None
        name = str(named["properties"]["name"]) if named else GEOJSON
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, RecursionError):
        raise ValueError("is not valid GeoJSON") from None
    if not pieces:
        raise ValueError("its GeoJSON holds no polygon")
    return Outline(_united([_rings(piece) for piece in pieces]), system_name(name))


def _polygons_in(item: Any) -> Iterator[list]:
    """Yield the rings of each polygon within a GeoJSON object, or a list of them as QuPath exports."""
    if item is None:
        return
    if isinstance(item, list | tuple):
        for inner in item:
            yield from _polygons_in(inner)
        return
    if item["type"] == "Polygon":
        yield item["coordinates"]
    elif item["type"] == "MultiPolygon":
        yield from item["coordinates"]
    for key in "features", "geometry", "geometries":
        yield from _polygons_in(item.get(key))


def _write(outline: Outline, info: SerializationInfo) -> Any:
    gap = np.full((1, 2), np.nan)  # between the rings, when they are written as one array
    corners = np.concatenate([part for ring in outline.rings for part in (gap, ring)])[1:]
    has_several = len(outline.rings) > 1
    if has_several and corners.size <= MOST_INLINE_VALUES:
        rings = [ring.tolist() for ring in outline.rings]
    else:
        rings = write_array(corners, info)
    return {"rings": rings, "crs": outline.crs} if outline.crs or has_several else rings


Polygon = Annotated[Outline, PlainValidator(_read), PlainSerializer(_write)]
