"""TIFF, of which only the strips or tiles that a region touches are decoded."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from mppkit.errors import InputError
from mppkit.image.arrays import plane_index
from mppkit.image.raster import Raster, Region, choose, opaque, pick_bands, upright

MAX_SEGMENT_BYTES = 2**32
"""The largest strip or tile that is decoded."""

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Damage is reported once, as an InputError.


def open_tiff(path: Path, page: int | None, channel: int | None) -> Raster:
    name = str(path)
    with _opened(path) as tiff:
        plane, channel = _find_plane(name, tiff, page, channel)
        layout = plane.keyframe
        if math.prod(layout.chunks) * layout.dtype.itemsize > MAX_SEGMENT_BYTES:
            raise InputError(f"{name}: has strips or tiles of more than 4 GiB; save it with smaller tiles")
        if max(map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True))) > tiff.filehandle.size:
            raise InputError(f"{name}: the file is cut off")
        orientation = int(layout.tags.valueof("Orientation", 1))
        nodata = layout.tags.valueof("GDAL_NODATA")
        colormap = layout.colormap if layout.photometric == PHOTOMETRIC.PALETTE else None
        read = _reader(path, plane)
        # GDAL may keep which pixels are valid in a page of its own, right after the image.
        masks = [_reader(path, page) for page in _masks(tiff, layout)]
    # Views that take no memory, and say where each upright pixel is stored.
    size = layout.imagelength, layout.imagewidth
    stored_at = [upright(np.broadcast_to(grid, size), orientation) for grid in np.ogrid[: size[0], : size[1]]]

    def decode(rows: slice, columns: slice) -> Region:
        corners = [sorted(grid[rows, columns][[0, -1], [0, -1]]) for grid in stored_at]
        region = [slice(int(low), int(high) + 1) for low, high in corners]
        values = upright(read(*region), orientation)
        valid = None if nodata is None else (values != float(nodata)).any(axis=2)
        for mask in masks:
            valid = upright(mask(*region), orientation)[..., 0] > 0
        if layout.extrasamples and layout.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED:
            values, valid = _without_alpha(values, valid, layout.extrasamples[-1])
        values = _as_light(values, layout) if colormap is None else colormap.T[values[..., 0].astype(int)]
        return pick_bands(name, values, channel), valid

    return Raster(name, stored_at[0].shape, decode)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # An OME-TIFF may name other files: read only the one that the user gave.
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if not tiff.pages:
            raise InputError(f"{path}: the file is cut off, or holds no image")
        yield tiff


def _find_plane(name: str, tiff: Any, page: int | None, channel: int | None) -> tuple[Any, int | None]:
    """The chosen page, and the band still to pick within it. Pages count on through the file's series."""
    stacks = [s for s in tiff.series[1:] if s.kind in ("generic", "shaped", "ome")]
    stacks = [tiff.series[0], *(s for s in stacks if not (s.keyframe.is_reduced or s.keyframe.is_mask))]
    shapes = [_stacking(series) for series in stacks]
    counts = [math.prod(n for axis, n in zip(*shape, strict=True) if axis != "C") for shape in shapes]
    page = choose(name, "page", sum(counts), page)
    which = int(np.searchsorted(np.cumsum(counts), page, side="right"))
    axes, shape = shapes[which]
    index, channel = plane_index(name, axes, shape, page - sum(counts[:which]), channel)
    series, at = stacks[which], int(np.ravel_multi_index(index, shape)) if shape else 0
    if not series.is_truncated:
        return series[at], channel
    plane = series.keyframe  # ImageJ describes only the first page of a large stack; the others follow it.
    plane.dataoffsets = tuple(offset + at * plane.nbytes for offset in plane.dataoffsets)
    return plane, channel


def _stacking(series: Any) -> tuple[str, tuple[int, ...]]:
    """The axes along which a series' pages are stacked, and their sizes."""
    pages, n = series.size // series.keyframe.size, 0
    while math.prod(series.shape[:n]) < pages:
        n += 1
    return "".join(axis if axis == "C" else "Q" for axis in series.axes[:n]), series.shape[:n]


def _masks(tiff: Any, layout: Any) -> list[Any]:
    pages = [page.aspage() for page in tiff.pages[1:2]]
    return [page for page in pages if page.is_mask and page.shaped[2:4] == layout.shaped[2:4]]


def _reader(path: Path, plane: Any) -> Callable[[slice, slice], np.ndarray]:
    """Reads regions of a page as stored, also once the file is closed."""
    decode, header = plane.keyframe.decode, plane.keyframe.jpegheader

    @lru_cache(maxsize=1)  # A file that is one big strip is decoded once, however many regions are read.
    def segment(i: int) -> Any:
        data = np.fromfile(path, np.uint8, plane.databytecounts[i], offset=plane.dataoffsets[i]).tobytes()
        return decode(data, i, jpegtables=plane.jpegtables, jpegheader=header)

    return partial(_decode_region, path, plane, segment)


def _decode_region(
    path: Path, plane: Any, segment: Callable[[int], Any], rows: slice, columns: slice
) -> np.ndarray:
    layout = plane.keyframe
    planes, depth, height, width, samples = layout.shaped
    if depth > 1:
        raise InputError(f"{path}: a volume stored as one TIFF page is not supported; save it as a stack")
    if layout.is_final:  # Uncompressed and in one piece, often as a single huge strip.
        stored = layout.dtype.newbyteorder(layout.parent.byteorder)
        mapped = np.memmap(path, stored, "r", plane.dataoffsets[0], (planes, height, width, samples))
        return np.concatenate(list(mapped[:, rows, columns]), axis=2)
    tall, wide = (layout.tilelength, layout.tilewidth) if layout.is_tiled else (layout.rowsperstrip, width)
    segments = np.arange(len(plane.dataoffsets)).reshape(planes, -(-height // tall), -(-width // wide))
    touched = segments[:, rows.start // tall : -(-rows.stop // tall)]
    touched = touched[:, :, columns.start // wide : -(-columns.stop // wide)]
    size = rows.stop - rows.start, columns.stop - columns.start
    region = np.full((*size, planes, samples), layout.nodata, layout.dtype)
    for i in touched.ravel().tolist():
        if plane.databytecounts[i]:  # A sparse file leaves out its empty tiles.
            data, (band, _, top, left, _), _ = segment(i)
            y, x = top - rows.start, left - columns.start
            data = data[0, max(-y, 0) : size[0] - y, max(-x, 0) : size[1] - x]
            region[max(y, 0) :, max(x, 0) :, band][: data.shape[0], : data.shape[1]] = data
    return region.reshape(*size, -1)


def _without_alpha(values: np.ndarray, valid: np.ndarray | None, kind: int) -> Region:
    values, alpha = values[..., :-1], values[..., -1]
    shown = opaque(alpha)
    if kind == EXTRASAMPLE.ASSOCALPHA:  # The colours were multiplied by alpha, which darkens the rim.
        values = (values * np.where(shown, alpha.max() / np.where(shown, alpha, 1), 1)[..., None]).astype(
            values.dtype
        )
    return values, shown if valid is None else shown & valid


def _as_light(values: np.ndarray, layout: Any) -> np.ndarray:
    """Grey or RGB in which more is brighter."""
    top = 1.0 if values.dtype.kind == "f" else 2**layout.bitspersample - 1
    if layout.photometric == PHOTOMETRIC.MINISWHITE:
        return ~values if values.dtype.kind in "bi" else top - values
    if layout.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4:
        return ((top - values[..., :3]) * (1 - values[..., 3:] / top)).astype(values.dtype)
    raw_ycbcr = layout.photometric == PHOTOMETRIC.YCBCR and layout.compression not in (
        COMPRESSION.JPEG,
        COMPRESSION.OJPEG,
    )
    if raw_ycbcr or layout.photometric == PHOTOMETRIC.CIELAB:
        import PIL.Image

        size = values.shape[1], values.shape[0]
        return np.asarray(
            PIL.Image.frombytes("YCbCr" if raw_ycbcr else "LAB", size, values.tobytes()).convert("RGB")
        )
    return values
