"""Coordinate systems and georeferencing, by GDAL. rasterio is imported only when a file needs it."""

from __future__ import annotations

import io
import re
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration

WGS84 = "EPSG:4326"
GEOTAGS = 33550, 33922, 34264, 34735, 34736, 34737
"""The pixel scale, tie points and transformation, then the keys of the system with their numbers and text."""
BAND_TAGS = 42112, 42113
"""GDAL's own: the metadata that holds each band's scale and offset, and the no-data value."""

Tags = Sequence[Sequence[Any]]


class Unplaceable(InputError):
    """Coordinates cannot be carried from one system into another."""


@contextmanager
def _gdal() -> Iterator[Any]:
    import rasterio
    import rasterio.warp

    try:
        with (
            rasterio.Env(GTIFF_REPORT_COMPD_CS="NO"),  # Maps that differ only in their heights' datum agree.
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
    """The unit of a projected or local system. Degrees are no length, so they have none."""
    if crs:
        with suppress(Unplaceable), _gdal() as rasterio:
            system = _system(rasterio, crs)
            return "" if system.is_geographic else system.units_factor[0]
    return ""


def tags_in(page: Any, codes: Sequence[int] = GEOTAGS) -> Tags:
    """By default, the tags with which a TIFF page says where it lies."""
    tags = [page.tags[code] for code in codes if code in page.tags]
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
def stand_in(tags: Tags, bands: int = 1, aux: str = "") -> Iterator[Any]:
    """A dataset of one pixel with these tags and this .aux.xml. GDAL lacks the codecs of some real files."""
    import tifffile

    content, folder = io.BytesIO(), uuid.uuid4().hex
    layout: dict[str, Any] = {"photometric": "minisblack", "planarconfig": "contig" if bands > 1 else None}
    tifffile.imwrite(content, np.zeros((1, 1, bands)), metadata=None, extratags=for_tifffile(tags), **layout)
    with (
        _gdal() as rasterio,
        rasterio.MemoryFile((aux or "<PAMDataset/>").encode(), folder, "image.tif.aux.xml"),
        rasterio.MemoryFile(content.getvalue(), folder, "image.tif") as file,
        file.open(driver="GTiff") as dataset,
    ):
        yield dataset


def place_of(dataset: Any) -> Calibration:
    """By its transform, or else by its control points."""
    points, system_of_points = dataset.gcps
    if not dataset.transform.is_identity:
        system = _name(dataset.crs)
        return Calibration.of_map(dataset.transform[:6], system, unit_of(system))
    if len(points) >= 3:
        tags = _tags_by_gdal(gcps=points, crs=system_of_points or {})
        return Calibration(crs=_name(system_of_points), geotags=tags)
    return Calibration(crs=_name(dataset.crs))


def _name(system: Any) -> str:
    if not system:
        return ""
    code = system.to_epsg()
    return f"EPSG:{code}" if code else system.to_wkt()


def place_of_jpeg2000(path: Path) -> Calibration:
    """What the file holds as GeoJP2 or as GML."""
    with _gdal() as rasterio, rasterio.open(path.absolute(), driver="JP2OpenJPEG") as dataset:
        return place_of(dataset)


def by_control_points(tags: Tags, pixels: np.ndarray) -> np.ndarray:
    """Where (..., 2) pixel coordinates lie in a GeoTIFF that has tie points in place of a transform."""
    if not pixels.size:
        return pixels
    with _gdal() as rasterio, stand_in(tags) as dataset:
        columns, rows = pixels.reshape(-1, 2).T
        return np.transpose(rasterio.transform.xy(dataset.gcps[0], rows, columns)).reshape(pixels.shape)


def tags_for(transform: Sequence[float], crs: str) -> Tags:
    """GeoTIFF tags for a transform and, if GDAL knows it, the system."""
    with _gdal() as rasterio:
        system = None
        with suppress(rasterio.errors.CRSError):
            system = _system(rasterio, crs)
        return _tags_by_gdal(transform=rasterio.Affine(*transform), crs=system)


def _tags_by_gdal(**place: Any) -> Tags:
    import tifffile

    with _gdal() as rasterio, rasterio.MemoryFile() as file:
        file.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        with tifffile.TiffFile(io.BytesIO(file.read())) as tiff:
            return tags_in(tiff.pages.first)
