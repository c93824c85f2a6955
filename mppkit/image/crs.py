"""Coordinate systems. Only this needs rasterio: placing a map by its transform does not."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError

WGS84 = "EPSG:4326"
GEOTAGS = 33550, 33922, 34264, 34735, 34736, 34737
"""The pixel scale, tie points and transformation, then the keys of the system with their numbers and text."""

Tags = Sequence[Sequence[Any]]


class Unplaceable(InputError):
    """Coordinates cannot be carried from one system into another."""


@contextmanager
def _gdal() -> Iterator[Any]:
    try:
        import rasterio
        import rasterio.warp
    except ImportError:
        raise Unplaceable("that needs an extra: pip install 'mppkit[geo]'") from None
    try:
        with (
            rasterio.Env(),
            warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        ):
            yield rasterio
    except Exception as error:  # GDAL's errors have no public base class.
        if "Cannot find coordinate operations" in (said := " ".join(str(error).split())):
            said = "nothing leads from one system to the other, as between two planets"
        raise Unplaceable(said[:100]) from None


def _system(rasterio: Any, crs: str) -> Any:
    """Not from any string: GDAL would take some for a file or an address to fetch."""
    if code := re.fullmatch(r"EPSG:(\d+)", crs, re.IGNORECASE):
        return rasterio.CRS.from_epsg(int(code[1]))
    return rasterio.CRS.from_wkt(crs)


def reprojected(points: np.ndarray, source: str, target: str) -> np.ndarray:
    """(..., 2) points in another system. Longitude comes before latitude."""
    if source == target or not points.size:
        return points
    with _gdal() as rasterio:
        systems = _system(rasterio, source), _system(rasterio, target)
        moved = np.transpose(rasterio.warp.transform(*systems, *points.reshape(-1, 2).T))
    if not np.isfinite(moved).all():
        raise Unplaceable("some places lie outside the coordinate system")
    return moved.reshape(points.shape)


def same_system(one: str, other: str) -> bool:
    """False only if they are known to differ."""
    if not one or not other or one == other:
        return True
    if one.startswith("EPSG:") and other.startswith("EPSG:"):
        return False
    with suppress(Unplaceable), _gdal() as rasterio:
        first, second = _system(rasterio, one), _system(rasterio, other)
        return first == second or (first.to_epsg() or 0) == second.to_epsg()
    return True


def unit_of(crs: str) -> str:
    """The unit of a projected system. Degrees are no length, so they have none."""
    if crs:
        with suppress(Unplaceable), _gdal() as rasterio:
            return _system(rasterio, crs).linear_units
    return ""


def tags_in(page: Any) -> Tags:
    """The tags with which a TIFF page says where it lies."""
    tags = [page.tags[code] for code in GEOTAGS if code in page.tags]
    return tuple(
        (
            tag.code,
            int(tag.dtype),
            tag.value if isinstance(tag.value, str) else tuple(np.ravel(tag.value).tolist()),
        )
        for tag in tags
    )


def for_tifffile(tags: Tags) -> list[tuple]:
    return [
        (code, kind, 0, value.encode(), True)
        if isinstance(value, str)
        else (code, kind, len(value), value, True)
        for code, kind, value in tags
    ]


@contextmanager
def _dataset(rasterio: Any, tags: Tags) -> Iterator[Any]:
    """One pixel with these tags, so that GDAL needs neither the image nor the files beside it."""
    import tifffile

    content = io.BytesIO()
    tifffile.imwrite(content, np.zeros((1, 1), np.uint8), extratags=for_tifffile(tags))
    with rasterio.MemoryFile(content.getvalue()) as file, file.open(driver="GTiff") as dataset:
        yield dataset


def system_of(tags: Tags) -> str:
    """The WKT of a system that has no code, or nothing if it cannot be worked out."""
    with suppress(Unplaceable), _gdal() as rasterio, _dataset(rasterio, tags) as dataset:
        return system.to_wkt() if (system := dataset.crs or dataset.gcps[1]) else ""
    return ""


def place_of_jpeg2000(path: Path) -> tuple[tuple[float, ...] | None, str]:
    """The transform and system that the file holds, as GeoJP2 or as GML."""
    with _gdal() as rasterio, rasterio.open(path.resolve(), driver="JP2OpenJPEG") as dataset:
        transform = None if dataset.transform.is_identity else tuple(dataset.transform[:6])
        code = dataset.crs and dataset.crs.to_epsg()
        return transform, f"EPSG:{code}" if code else dataset.crs.to_wkt() if dataset.crs else ""


def by_control_points(tags: Tags, pixels: np.ndarray) -> np.ndarray:
    """Where (..., 2) pixel coordinates lie in a GeoTIFF that has tie points in place of a transform."""
    if not pixels.size:
        return pixels
    with _gdal() as rasterio, _dataset(rasterio, tags) as dataset:
        columns, rows = pixels.reshape(-1, 2).T
        return np.transpose(rasterio.transform.xy(dataset.gcps[0], rows, columns)).reshape(pixels.shape)


def tags_for(transform: Sequence[float], crs: str) -> Tags:
    """GeoTIFF tags for a transform and, if rasterio can spell it, the system."""
    import tifffile

    with suppress(Unplaceable), _gdal() as rasterio, rasterio.MemoryFile() as file:
        place = {"crs": _system(rasterio, crs), "transform": rasterio.Affine(*transform)}
        file.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        with tifffile.TiffFile(io.BytesIO(file.read())) as tiff:
            return tags_in(tiff.pages.first)
    a, b, c, d, e, f = transform
    return [(34264, 12, (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1))]
