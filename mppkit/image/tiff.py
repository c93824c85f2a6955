"""TIFF files. Only the segments that a region touches are decoded: the strips or tiles of the file."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from mppkit.errors import InputError
from mppkit.image import crs
from mppkit.image.bands import Alpha, is_colour_scale, is_grey, negative, with_band
from mppkit.image.raster import Raster, Region
from mppkit.image.sidecars import read_notes
from mppkit.image.stacks import Choice, Selection, locate, page_count, select
from mppkit.image.tiff_calibration import calibration_of, imagej_packing

MAX_SEGMENT_BYTES = 2**32
"""The largest strip or tile that is decoded."""
AXES = {"C": "C", "Z": "Z", "T": "T", "R": "R", "P": "R", "M": "R"}
"""From tifffile's letters. Its tiles, a confocal's positions and its mosaics are all stage positions."""

Page = Any
"""A page of tifffile. Its own annotations allow None for all that a damaged file may lack."""

Segment = tuple[np.ndarray, tuple[int, ...]]
"""The values of a strip or tile, and where it starts: its band, depth, row, column and sample."""

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Damage is reported once, as an InputError.


class _Plane(NamedTuple):
    """Where a page's strips or tiles are, and the page that says how they are encoded."""

    layout: Page
    offsets: Sequence[int]
    sizes: Sequence[int]
    jpegtables: bytes | None

    @classmethod
    def of(cls, page: Page, shift: int = 0) -> _Plane:
        offsets = [offset + shift for offset in page.dataoffsets] if shift else page.dataoffsets
        return cls(page.keyframe, offsets, page.databytecounts, page.jpegtables)


def open_tiff(path: Path, choice: Choice) -> tuple[Raster, int]:
    """Return the raster as it is stored, and its orientation tag."""
    name = str(path)
    # A TIFF may go on in other files: read only the one that the user gave. tifffile looks for
    # Micro-Manager's whatever it is told, unless the name lacks their mark.
    alias = path.name.lower() if "_MMStack" in path.name else None
    with path.open("rb") as file, tifffile.TiffFile(file, name=alias, _multifile=False) as tiff:
        if not tiff.pages:
            raise InputError(f"{name}: the file is cut off, or holds no image")
        series, planes, selection = _find_planes(name, tiff, choice)
        _check(name, planes, tiff)
        layout = planes[0].layout
        band = selection.band
        is_volume = selection.depth is not None
        shape: tuple[int, ...] = layout.imagelength, layout.imagewidth
        if is_volume:
            shape = len(planes), *shape
        geotags = crs.tags_in(tiff.pages.first)
        tags = (*geotags, *crs.tags_in(layout, crs.BAND_TAGS))
        notes = read_notes(path, layout.samplesperpixel, band, tags)
        calibration = notes.calibration
        if not calibration.on_a_map:
            calibration = calibration_of(tiff, series, len(shape))
        # In files that hold measurements, tags on how to show them say nothing of what they mean.
        measured = tiff.is_imagej or tiff.is_ome or bool(geotags)
        palette = _palette(layout, measured, tiff.is_shaped)
        alpha = _alpha(layout, measured or tiff.is_shaped)
        orientation = int(layout.tags.valueof("Orientation", 1))
        mask = _mask_plane(tiff, layout)
        raster = Raster(
            name,
            shape,
            _volume_decoder(path, planes) if is_volume else _plane_decoder(path, planes[0], mask),
            calibration=replace(calibration, plane=selection.plane),
            files=notes.files,
            palette=palette,
            measured=measured,
            packing=imagej_packing(tiff) or notes.packing,
        )
    if band is not None and palette is not None and palette.shape[1] == 3:
        coloured = with_band(raster, None, nodata=notes.nodata).as_picture()
        return with_band(coloured, band), orientation
    return with_band(raster, band, alpha, notes.nodata), orientation


def _plane_decoder(path: Path, plane: _Plane, mask: _Plane | None) -> Callable[..., Region]:
    read = _reader(path, [plane])
    read_mask = None if mask is None else _reader(path, [mask])

    def decode(rows: slice, columns: slice) -> Region:
        values = _as_light(read(0, rows, columns), plane.layout)
        if read_mask is None:
            return values, None
        return values, read_mask(0, rows, columns)[..., 0] > 0

    return decode


def _volume_decoder(path: Path, planes: Sequence[_Plane]) -> Callable[..., Region]:
    read = _reader(path, planes)

    def decode(depths: slice, rows: slice, columns: slice) -> Region:
        layers = [_as_light(read(z, rows, columns), planes[0].layout) for z in range(len(planes))[depths]]
        return np.stack(layers), None

    return decode


def _find_planes(name: str, tiff: TiffFile, choice: Choice) -> tuple[int, list[_Plane], Selection]:
    """The chosen series, and its one plane or those of its volume. Pages count on through the series."""
    stacks = [tiff.series[0], *filter(_is_further_image, tiff.series[1:])]
    stackings = [_stacking(series) for series in stacks]
    are_alike = len({(series.shape, series.dtype) for series in stacks}) == 1
    if are_alike and stackings[0] == ("", ()) and not tiff.is_ome:  # pages that were appended one by one
        chosen = select(name, "Q", [len(stacks)], choice)
        pages = stacks if chosen.depth is not None else [stacks[chosen.at[0]]]
        return 0, [_Plane.of(series[0]) for series in pages], chosen
    counts = [page_count(axes, shape, choice) for axes, shape in stackings]
    which, within = locate(name, counts, choice.page)
    series = stacks[which]
    axes, shape = stackings[which]
    chosen = select(name, axes, shape, choice._replace(page=within))
    index = tuple(slice(None) if i == chosen.depth else at for i, at in enumerate(chosen.at))
    numbers = np.arange(math.prod(shape)).reshape(shape)[index].ravel().tolist()
    if series.is_truncated:  # ImageJ describes only the first page of a large stack; the others follow it.
        planes = [_Plane.of(series.keyframe, k * series.keyframe.nbytes) for k in numbers]
    elif any(series[k] is None for k in numbers):
        raise InputError(f"{name}: that plane was never acquired, or is in another file")
    else:
        planes = [_Plane.of(series[k]) for k in numbers]
    return tiff.series.index(series), planes, chosen


def _is_further_image(series: TiffPageSeries) -> bool:
    """Whether a series after the first is an image, and not an overview, a mask or a slide's label."""
    if series.kind not in ("generic", "shaped", "ome"):
        return False
    return not (series.keyframe.is_reduced or series.keyframe.is_mask)


def _stacking(series: TiffPageSeries) -> tuple[str, tuple[int, ...]]:
    """The axes along which a series' pages are stacked, and their sizes."""
    pages = series.size // series.keyframe.size
    n = 0
    while math.prod(series.shape[:n]) < pages:
        n += 1
    return "".join(AXES.get(axis, "Q") for axis in series.axes[:n]), series.shape[:n]


def _check(name: str, planes: Sequence[_Plane], tiff: TiffFile) -> None:
    for layout, offsets, sizes, _ in planes:
        if layout.parent is not tiff:
            raise InputError(f"{name}: that plane is in another file, {layout.parent.filename}")
        if layout.imagedepth > 1:
            raise InputError(f"{name}: a volume stored as one TIFF page is not supported; save it as a stack")
        if math.prod(layout.chunks) * layout.dtype.itemsize > MAX_SEGMENT_BYTES:
            raise InputError(f"{name}: has strips or tiles of more than 4 GiB; save it with smaller tiles")
        end = max(offset + size for offset, size in zip(offsets, sizes, strict=True))
        if end > tiff.filehandle.size or (layout.is_final and not offsets[0]):
            raise InputError(f"{name}: the file is cut off")


def _mask_plane(tiff: TiffFile, layout: Page) -> _Plane | None:
    """GDAL may keep which pixels are valid in a page of its own, after the image and its overviews."""
    for frame in islice(tiff.pages, 1, None):
        page = frame.aspage()
        if not page.is_reduced:
            is_its_mask = page.is_mask and page.shaped[2:4] == layout.shaped[2:4]
            return _Plane.of(page) if is_its_mask else None
    return None


def _palette(layout: Page, measured: bool, is_array: bool) -> np.ndarray | None:
    """The colour of each value, if the picture cannot be understood without it."""
    if layout.photometric == PHOTOMETRIC.PALETTE:
        table = layout.colormap.T
        is_for_display = is_colour_scale(table) or ((measured or is_array) and is_grey(table))
        return None if is_for_display else table
    # tifffile marks every array of booleans as MinIsWhite.
    kinds_of_scans = "u" if is_array else "bu"
    is_scan = not measured and layout.dtype.kind in kinds_of_scans and layout.bitspersample <= 8
    if is_scan and layout.photometric == PHOTOMETRIC.MINISWHITE:
        return negative(layout.bitspersample)
    return None


def _alpha(layout: Page, measured: bool) -> Alpha:
    if not layout.extrasamples or layout.extrasamples[-1] == EXTRASAMPLE.UNSPECIFIED:
        return "none"
    if layout.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA:
        return "premultiplied"
    return "doubtful" if measured or layout.bitspersample > 8 else "plain"


def _reader(path: Path, planes: Sequence[_Plane]) -> Callable[[int, slice, slice], np.ndarray]:
    """Make a function that reads a region of one of the planes, and works after the file is closed."""
    decoders = [(plane.layout.decode, plane.layout.jpegheader) for plane in planes]

    @lru_cache(maxsize=1)  # A file that is one big strip is decoded once, however many regions are read.
    def segment(z: int, i: int) -> Segment:
        plane = planes[z]
        decode, header = decoders[z]
        data = np.fromfile(path, np.uint8, plane.sizes[i], offset=plane.offsets[i]).tobytes()
        values, start, _ = decode(data, i, jpegtables=plane.jpegtables, jpegheader=header)
        if plane.layout.compression == COMPRESSION.LERC and values.dtype.kind == "f":
            values = _with_lerc_gaps(values, data)
        return values, start

    def read(z: int, rows: slice, columns: slice) -> np.ndarray:
        return _decode_region(path, planes[z], lambda i: segment(z, i), rows, columns)

    return read


def _with_lerc_gaps(values: np.ndarray, data: bytes) -> np.ndarray:
    """LERC keeps NaN as a mask, which tifffile drops."""
    import imagecodecs

    valid = imagecodecs.lerc_decode(data, masks=True)[1]
    if valid is None:
        return values
    return np.where(np.moveaxis(valid.reshape(-1, *values.shape[1:3]), 0, -1), values, np.nan)


def _decode_region(
    path: Path, plane: _Plane, segment: Callable[[int], Segment], rows: slice, columns: slice
) -> np.ndarray:
    layout = plane.layout
    # A pixel's bands are either stored apart, or together as its samples.
    bands, _, height, width, samples = layout.shaped
    if layout.is_final:  # Uncompressed and in one piece, often as a single huge strip.
        stored = layout.dtype.newbyteorder(layout.parent.byteorder)
        mapped = np.memmap(path, stored, "r", plane.offsets[0], (bands, height, width, samples))
        return np.concatenate(list(mapped[:, rows, columns]), axis=2)
    size = rows.stop - rows.start, columns.stop - columns.start
    region = np.full((*size, bands, samples), layout.nodata, layout.dtype)
    for i in _touched_segments(plane, rows, columns):
        if not plane.sizes[i]:  # A sparse file leaves out its empty tiles.
            continue
        values, (band, _, top, left, _) = segment(i)
        y = top - rows.start
        x = left - columns.start
        values = values[0, max(-y, 0) : size[0] - y, max(-x, 0) : size[1] - x]
        target = region[max(y, 0) :, max(x, 0) :, band]
        target[: values.shape[0], : values.shape[1]] = values
    return region.reshape(*size, -1)


def _touched_segments(plane: _Plane, rows: slice, columns: slice) -> list[int]:
    """The numbers of the strips or tiles that hold part of a region."""
    layout = plane.layout
    bands, _, height, width, _ = layout.shaped
    tall = layout.tilelength if layout.is_tiled else layout.rowsperstrip
    wide = layout.tilewidth if layout.is_tiled else width
    numbers = np.arange(len(plane.offsets)).reshape(bands, math.ceil(height / tall), math.ceil(width / wide))
    down = slice(rows.start // tall, math.ceil(rows.stop / tall))
    across = slice(columns.start // wide, math.ceil(columns.stop / wide))
    return numbers[:, down, across].ravel().tolist()


def _as_light(values: np.ndarray, layout: Page) -> np.ndarray:
    """Convert CMYK, YCbCr and CIELAB to RGB. Any further bands follow unchanged."""
    colours, further = np.split(values, [values.shape[2] - len(layout.extrasamples)], axis=2)
    is_jpeg = layout.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # whose decoder gives RGB
    if layout.photometric == PHOTOMETRIC.SEPARATED and colours.shape[2] == 4:
        top = 1.0 if values.dtype.kind == "f" else 2**layout.bitspersample - 1
        colours = ((top - colours[..., :3]) * (1 - colours[..., 3:] / top)).astype(values.dtype)
    elif layout.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:
        colours = _converted_to_rgb(colours, "YCbCr", layout.parent.filename)
    elif layout.photometric == PHOTOMETRIC.CIELAB:
        colours = _converted_to_rgb(colours, "LAB", layout.parent.filename)
    else:
        return values
    return np.concatenate([colours, further], axis=2)


def _converted_to_rgb(colours: np.ndarray, mode: str, name: str) -> np.ndarray:
    import PIL.Image

    if colours.itemsize > 1:
        raise InputError(f"{name}: {mode} colour is read to 8 bits only; save it as RGB")
    size = colours.shape[1], colours.shape[0]
    return np.asarray(PIL.Image.frombytes(mode, size, colours.tobytes()).convert("RGB"))
