"""Coordinate systems and georeferencing, by GDAL. rasterio is imported only when a file needs it."""

from __future__ import annotations

import io
import re
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration, Tags

if TYPE_CHECKING:
    from rasterio import CRS, DatasetReader
    from tifffile import TiffPage

WGS84 = "EPSG:4326"
GEOTAGS = 33550, 33922, 34264, 34735, 34736, 34737
"""The pixel scale, tie points and transformation, then the keys of the system with their numbers and text."""
BAND_TAGS = 42112, 42113
"""GDAL's own: the metadata that holds each band's scale and offset, and the no-data value."""


class Unplaceable(InputError):
    """Coordinates cannot be carried from one system into another."""


@contextmanager
def _gdal() -> Iterator[ModuleType]:
    """Import rasterio, and turn any error that it raises into `Unplaceable`."""
    import rasterio
    import rasterio.warp

    try:
        with (
            rasterio.Env(GTIFF_REPORT_COMPD_CS="NO"),  # Maps that differ only in their heights' datum agree.
            warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        ):
            yield rasterio
    except Exception as error:  # GDAL's errors have no public base class.
        said = " ".join(str(error).split())
        if "Cannot find coordinate operations" in said:
            said = "nothing leads from one system to the other, as between two planets"
        raise Unplaceable(said[:100]) from None


def _system(rasterio: ModuleType, crs: str) -> CRS:
    """Parse an EPSG code or WKT, and nothing else: GDAL takes some strings for a file or a URL to fetch."""
    if code := re.fullmatch(r"EPSG:(\d+)", crs, re.IGNORECASE):
        return rasterio.CRS.from_epsg(int(code[1]))
    return rasterio.CRS.from_wkt(crs)


def reprojected(points: np.ndarray, source: str, target: str) -> np.ndarray:
    """Carry points of shape (..., 2) into another system. Longitude comes before latitude."""
    if source == target or not points.size:
        return points
    with _gdal() as rasterio:
        x, y = points.reshape(-1, 2).T
        moved = rasterio.warp.transform(_system(rasterio, source), _system(rasterio, target), x, y)
        moved = np.transpose(moved)
    if not np.isfinite(moved).all():
        raise Unplaceable("some places lie outside the coordinate system")
    return moved.reshape(points.shape)


def same_system(one: str, other: str) -> bool:
    """Whether two coordinate systems may be the same. It is False only if they are known to differ."""
    if not one or not other or one == other:
        return True
    if one.startswith("EPSG:") and other.startswith("EPSG:"):
        return False
    with suppress(Unplaceable), _gdal() as rasterio:
        first = _system(rasterio, one)
        second = _system(rasterio, other)
        return first == second or (first.to_epsg() or 0) == second.to_epsg()
    return True


def unit_of(crs: str) -> str:
    """The unit of a projected or local system. Degrees are no length, so they have none."""
    if crs:
        with suppress(Unplaceable), _gdal() as rasterio:
            system = _system(rasterio, crs)
            return "" if system.is_geographic else system.units_factor[0]
    return ""


def tags_in(page: TiffPage, codes: Sequence[int] = GEOTAGS) -> Tags:
    """Read some tags of a TIFF page. By default, those that say where it lies."""
    found = []
    for code in codes:
        if code in page.tags:
            tag = page.tags[code]
            value = tag.value if isinstance(tag.value, str) else tuple(np.ravel(tag.value).tolist())
            found.append((tag.code, int(tag.dtype), value))
    return tuple(found)


def for_tifffile(tags: Tags) -> list[tuple]:
    """The tags in the form of tifffile's `extratags`."""
    extra: list[tuple] = []
    for code, kind, value in tags:
        if isinstance(value, str):
            extra.append((code, kind, 0, value.encode(), True))
        else:
            extra.append((code, kind, len(value), value, True))
    return extra


@contextmanager
def stand_in(tags: Tags, bands: int = 1, aux: str = "") -> Iterator[DatasetReader]:
    """A dataset of one pixel with these tags and this .aux.xml. GDAL lacks the codecs of some real files."""
    import tifffile

    content = io.BytesIO()
    folder = uuid.uuid4().hex
    layout: dict[str, Any] = {"photometric": "minisblack", "planarconfig": "contig" if bands > 1 else None}
    tifffile.imwrite(content, np.zeros((1, 1, bands)), metadata=None, extratags=for_tifffile(tags), **layout)
    with (
        _gdal() as rasterio,
        rasterio.MemoryFile((aux or "<PAMDataset/>").encode(), folder, "image.tif.aux.xml"),
        rasterio.MemoryFile(content.getvalue(), folder, "image.tif") as file,
        file.open(driver="GTiff") as dataset,
    ):
        yield dataset


def place_of(dataset: DatasetReader) -> Calibration:
    """Where a dataset lies, by its transform or else by its control points."""
    points, system_of_points = dataset.gcps
    if not dataset.transform.is_identity:
        system = _name(dataset.crs)
        return Calibration.of_map(dataset.transform[:6], system, unit_of(system))
    if len(points) >= 3:
        tags = _tags_by_gdal(gcps=points, crs=system_of_points or {})
        return Calibration(crs=_name(system_of_points), geotags=tags)
    return Calibration(crs=_name(dataset.crs))


def _name(system: CRS | None) -> str:
    if not system:
        return ""
    code = system.to_epsg()
    return f"EPSG:{code}" if code else system.to_wkt()


def place_of_jpeg2000(path: Path) -> Calibration:
    """Where a JPEG 2000 file lies, by its GeoJP2 or GML."""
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


def _tags_by_gdal(**place: object) -> Tags:
    """The tags that GDAL writes for a file that is created with these options."""
    import tifffile

    with _gdal() as rasterio, rasterio.MemoryFile() as file:
        file.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        with tifffile.TiffFile(io.BytesIO(file.read())) as tiff:
            return tags_in(tiff.pages.first)
