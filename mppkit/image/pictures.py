"""PNG, JPEG and the other everyday formats, through Pillow."""

from __future__ import annotations

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFile

from mppkit.errors import InputError
from mppkit.image.raster import Raster, Region, choose, opaque, pick_bands, upright

# Not every format that Pillow knows: for some it starts other programs.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
LOSSY = ("JPEG", "WEBP", "AVIF")
ORIENTATION = 0x0112


def open_picture(path: Path, page: int | None, channel: int | None) -> Raster:
    name = str(path)
    with _open(path) as picture:
        # Phones store previews and depth maps as further frames of a JPEG.
        frames = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        frame = choose(name, "page", frames, page)
        width, height = picture.size
        # The base class's method reads the header alone; PNG's own decodes the whole file.
        if PIL.Image.Image.getexif(picture).get(ORIENTATION) in (5, 6, 7, 8):
            width, height = height, width

    @cache
    def whole() -> Region:
        values, valid = _decode(path, frame)
        return pick_bands(name, values, channel), valid

    def decode(rows: slice, columns: slice) -> Region:
        values, valid = whole()
        return values[rows, columns], None if valid is None else valid[rows, columns]

    return Raster(name, (height, width), decode)


def _open(path: Path) -> PIL.ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
            return PIL.Image.open(path, formats=FORMATS)
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"{path}: not an image, or cut off; the formats are PNG, JPEG, TIFF, BMP, GIF, PNM, WebP, "
            "JPEG 2000, AVIF, NumPy and Zarr"
        ) from None
    except PIL.Image.DecompressionBombError:
        limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(
            f"{path}: has more than the {limit:,} pixels allowed in this format; save it as a tiled TIFF"
        ) from None


def _decode(path: Path, frame: int) -> Region:
    with _open(path) as picture:
        picture.seek(frame)
        deep = picture.format == "PNG" and ";16" in str(picture.tile[0].args)
        orientation = PIL.Image.Image.getexif(picture).get(ORIENTATION, 1)
        if deep:  # Pillow would cut 16-bit colour to 8 bits.
            import imagecodecs

            values = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        else:
            values = np.atleast_3d(np.asarray(_plain(picture)))
        if picture.format in LOSSY and values.shape[2] == 3:
            values = _without_leaks(values)
    values = upright(values, orientation)
    if values.shape[2] in (2, 4):
        return values[..., :-1], opaque(values[..., -1])
    return values, None


def _without_leaks(values: np.ndarray) -> np.ndarray:
    """Lossy compression spills a signal in one colour into the two empty ones. Empty them again."""
    means = values[::4, ::4].mean(axis=(0, 1))
    if np.median(means) > 0.15 * means.max():
        return values
    peaks = [values[..., band].max() for band in range(3)]
    return values if np.median(peaks) > 0.6 * peaks[means.argmax()] else values * (means == means.max())


def _plain(picture: PIL.Image.Image) -> PIL.Image.Image:
    """The picture as grey or RGB, with or without alpha."""
    if picture.has_transparency_data:
        return picture.convert("RGBA")
    if picture.mode in ("L", "RGB", "F") or picture.mode.startswith("I"):
        return picture
    return picture.convert("L" if picture.mode == "1" else "RGB")
