"""TIFF, of which only the strips or tiles that a region touches are decoded."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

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

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Damage is reported once, as an InputError.


class _Plane(NamedTuple):
    """Where a page's strips or tiles are, and the page that says how they are encoded."""

    layout: Any
    offsets: Sequence[int]
    sizes: Sequence[int]
    jpegtables: bytes | None

    @classmethod
    def of(cls, page: Any, shift: int = 0) -> _Plane:
        offsets = [offset + shift for offset in page.dataoffsets] if shift else page.dataoffsets
        return cls(page.keyframe, offsets, page.databytecounts, page.jpegtables)


def open_tiff(path: Path, choice: Choice) -> tuple[Raster, int]:
    """The raster as it is stored, and its orientation tag."""
    name = str(path)
    # A TIFF may go on in other files: read only the one that the user gave. tifffile looks for
    # Micro-Manager's whatever it is told, unless the name lacks their mark.
    alias = path.name.lower() if "_MMStack" in path.name else None
    with path.open("rb") as file, tifffile.TiffFile(file, name=alias, _multifile=False) as tiff:
        if not tiff.pages:
            raise InputError(f"{name}: the file is cut off, or holds no image")
        series, planes, (_, depth, band, place) = _find_planes(name, tiff, choice)
        layout = planes[0].layout
        _check(name, planes, tiff)
        shape = (len(planes), layout.imagelength, layout.imagewidth)[depth is None :]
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
        # GDAL may keep which pixels are valid in a page of its own.
        masks = [_Plane.of(page) for page in _masks(tiff, layout) if depth is None]
        packing = imagej_packing(tiff) or notes.packing
        read, read_mask = _reader(path, planes), _reader(path, masks)

    def decode(*region: slice) -> Region:
        if depth is not None:
            return np.stack(
                [_as_light(read(z, *region[1:]), layout) for z in range(shape[0])[region[0]]]
            ), None
        return _as_light(read(0, *region), layout), read_mask(0, *region)[..., 0] > 0 if masks else None

    raster = Raster(
        name,
        shape,
        decode,
        calibration=replace(calibration, plane=place),
        files=notes.files,
        palette=palette,
        measured=measured,
        packing=packing,
    )
    if band is not None and palette is not None and palette.shape[1] == 3:
        return with_band(with_band(raster, None, nodata=notes.nodata).as_picture(), band), orientation
    return with_band(raster, band, alpha, notes.nodata), orientation


def _find_planes(name: str, tiff: Any, choice: Choice) -> tuple[int, list[_Plane], Selection]:
    """The chosen series, and its one plane or those of its volume. Pages count on through the series."""
    stacks = [s for s in tiff.series[1:] if s.kind in ("generic", "shaped", "ome")]
    stacks = [tiff.series[0], *(s for s in stacks if not (s.keyframe.is_reduced or s.keyframe.is_mask))]
    shapes = [_stacking(series) for series in stacks]
    alike = len({(series.shape, series.dtype) for series in stacks}) == 1
    if alike and shapes[0] == ("", ()) and not tiff.is_ome:  # pages that were appended one by one
        chosen = select(name, "Q", [len(stacks)], choice)
        pages = stacks if chosen.depth is not None else [stacks[chosen.at[0]]]
        return 0, [_Plane.of(series[0]) for series in pages], chosen
    which, within = locate(name, [page_count(axes, shape, choice) for axes, shape in shapes], choice.page)
    series, (axes, shape) = stacks[which], shapes[which]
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


def _stacking(series: Any) -> tuple[str, tuple[int, ...]]:
    """The axes along which a series' pages are stacked, and their sizes."""
    pages, n = series.size // series.keyframe.size, 0
    while math.prod(series.shape[:n]) < pages:
        n += 1
    return "".join(AXES.get(axis, "Q") for axis in series.axes[:n]), series.shape[:n]


def _check(name: str, planes: Sequence[_Plane], tiff: Any) -> None:
    for layout, offsets, sizes, _ in planes:
        if layout.parent is not tiff:
            raise InputError(f"{name}: that plane is in another file, {layout.parent.filename}")
        if layout.imagedepth > 1:
            raise InputError(f"{name}: a volume stored as one TIFF page is not supported; save it as a stack")
        if math.prod(layout.chunks) * layout.dtype.itemsize > MAX_SEGMENT_BYTES:
            raise InputError(f"{name}: has strips or tiles of more than 4 GiB; save it with smaller tiles")
        if max(map(sum, zip(offsets, sizes, strict=True))) > tiff.filehandle.size or (
            layout.is_final and not offsets[0]
        ):
            raise InputError(f"{name}: the file is cut off")


def _masks(tiff: Any, layout: Any) -> list[Any]:
    """It follows the image, or else the image's overviews."""
    pages = islice(
        dropwhile(lambda page: page.is_reduced, (page.aspage() for page in islice(tiff.pages, 1, None))), 1
    )
    return [page for page in pages if page.is_mask and page.shaped[2:4] == layout.shaped[2:4]]


def _palette(layout: Any, measured: bool, is_array: bool) -> np.ndarray | None:
    if layout.photometric == PHOTOMETRIC.PALETTE:
        table = layout.colormap.T
        return None if is_colour_scale(table) or ((measured or is_array) and is_grey(table)) else table
    # tifffile marks every array of booleans as MinIsWhite.
    is_scan = not measured and layout.dtype.kind in ("u" if is_array else "bu") and layout.bitspersample <= 8
    return (
        negative(layout.bitspersample) if layout.photometric == PHOTOMETRIC.MINISWHITE and is_scan else None
    )


def _alpha(layout: Any, measured: bool) -> Alpha:
    if not layout.extrasamples or layout.extrasamples[-1] == EXTRASAMPLE.UNSPECIFIED:
        return "none"
    if layout.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA:
        return "premultiplied"
    return "doubtful" if measured or layout.bitspersample > 8 else "plain"


def _reader(path: Path, planes: Sequence[_Plane]) -> Callable[[int, slice, slice], np.ndarray]:
    """Reads regions of pages as they are stored, also once the file is closed."""
    decoders = [(plane.layout.decode, plane.layout.jpegheader) for plane in planes]

    @lru_cache(maxsize=1)  # A file that is one big strip is decoded once, however many regions are read.
    def segment(z: int, i: int) -> Any:
        plane, (decode, header) = planes[z], decoders[z]
        data = np.fromfile(path, np.uint8, plane.sizes[i], offset=plane.offsets[i]).tobytes()
        values, *place = decode(data, i, jpegtables=plane.jpegtables, jpegheader=header)
        if plane.layout.compression == COMPRESSION.LERC and values.dtype.kind == "f":
            values = _with_lerc_gaps(values, data)
        return values, *place

    return lambda z, rows, columns: _decode_region(path, planes[z], lambda i: segment(z, i), rows, columns)


def _with_lerc_gaps(values: np.ndarray, data: bytes) -> np.ndarray:
    """LERC keeps NaN as a mask, which tifffile drops."""
    import imagecodecs

    valid = imagecodecs.lerc_decode(data, masks=True)[1]
    if valid is None:
        return values
    return np.where(np.moveaxis(valid.reshape(-1, *values.shape[1:3]), 0, -1), values, np.nan)


def _decode_region(
    path: Path, plane: _Plane, segment: Callable[[int], Any], rows: slice, columns: slice
) -> np.ndarray:
    layout = plane.layout
    planes, _, height, width, samples = layout.shaped
    if layout.is_final:  # Uncompressed and in one piece, often as a single huge strip.
        stored = layout.dtype.newbyteorder(layout.parent.byteorder)
        mapped = np.memmap(path, stored, "r", plane.offsets[0], (planes, height, width, samples))
        return np.concatenate(list(mapped[:, rows, columns]), axis=2)
    tall, wide = (layout.tilelength, layout.tilewidth) if layout.is_tiled else (layout.rowsperstrip, width)
    segments = np.arange(len(plane.offsets)).reshape(planes, -(-height // tall), -(-width // wide))
    touched = segments[:, rows.start // tall : -(-rows.stop // tall)]
    touched = touched[:, :, columns.start // wide : -(-columns.stop // wide)]
    size = rows.stop - rows.start, columns.stop - columns.start
    region = np.full((*size, planes, samples), layout.nodata, layout.dtype)
    for i in touched.ravel().tolist():
        if plane.sizes[i]:  # A sparse file leaves out its empty tiles.
            data, (band, _, top, left, _), _ = segment(i)
            y, x = top - rows.start, left - columns.start
            data = data[0, max(-y, 0) : size[0] - y, max(-x, 0) : size[1] - x]
            region[max(y, 0) :, max(x, 0) :, band][: data.shape[0], : data.shape[1]] = data
    return region.reshape(*size, -1)


def _as_light(values: np.ndarray, layout: Any) -> np.ndarray:
    """CMYK, YCbCr and CIELAB as RGB, followed by any further bands."""
    colours, further = np.split(values, [values.shape[2] - len(layout.extrasamples)], axis=2)
    is_jpeg = layout.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    mode = {PHOTOMETRIC.YCBCR: None if is_jpeg else "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}.get(
        layout.photometric
    )
    if layout.photometric == PHOTOMETRIC.SEPARATED and colours.shape[2] == 4:
        top = 1.0 if values.dtype.kind == "f" else 2**layout.bitspersample - 1
        colours = ((top - colours[..., :3]) * (1 - colours[..., 3:] / top)).astype(values.dtype)
    elif mode:
        import PIL.Image

        if values.itemsize > 1:
            raise InputError(
                f"{layout.parent.filename}: {mode} colour is read to 8 bits only; save it as RGB"
            )
        size = values.shape[1], values.shape[0]
        colours = np.asarray(PIL.Image.frombytes(mode, size, colours.tobytes()).convert("RGB"))
    else:
        return values
    return np.concatenate([colours, further], axis=2)
