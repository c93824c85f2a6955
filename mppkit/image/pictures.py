"""PNG, JPEG and the other everyday formats, through imageio."""

from __future__ import annotations

import warnings
from functools import cache
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from mppkit.errors import InputError
from mppkit.image import crs
from mppkit.image.bands import Alpha, is_colour_scale, is_grey, negative, with_band
from mppkit.image.calibration import Calibration
from mppkit.image.raster import Raster, Region, cut_region
from mppkit.image.sidecars import read_notes
from mppkit.image.stacks import Choice, select

# Not every format that imageio knows: for some it starts other programs.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
LOSSY = ("JPEG", "WEBP", "AVIF")
ORIENTATION = 0x0112
GEOREFERENCED = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"gml.root-instance"  # boxes of JPEG 2000


def open_picture(path: Path, choice: Choice) -> tuple[Raster, int]:
    """Return the raster as it is stored, and its orientation tag."""
    name = str(path)
    with _header(path) as header:
        # Phones store previews and depth maps as further frames of a JPEG.
        count = 1 if header.format == "MPO" else getattr(header, "n_frames", 1)
        # The frames of an animation are times.
        selection = select(name, "T", [count], choice)
        band = selection.band
        is_volume = selection.depth is not None
        shape = (count, header.height, header.width) if is_volume else (header.height, header.width)
        # The base class's method reads the header alone; PNG's own decodes the whole file.
        orientation = PIL.Image.Image.getexif(header).get(ORIENTATION, 1)
        alpha = _alpha(header)
        own_place = _own_place(path) if header.format == "JPEG2000" else None
        notes = read_notes(path, len(header.getbands()), band, own=own_place)
        numbered = False
        palette = None
        if header.mode == "P" and count == 1:
            numbered, palette = _palette(header, band)

    @cache
    def whole() -> Region:
        if is_volume:
            planes = [_decode(path, k, numbered, remove_leaks=False)[0] for k in range(count)]
            return np.stack(planes), None
        return _decode(path, selection.at[0], numbered, remove_leaks=band is None)

    def decode(*region: slice) -> Region:
        values, valid = whole()
        return cut_region(values, valid, region)

    raster = Raster(
        name,
        shape,
        decode,
        calibration=notes.calibration,
        files=notes.files,
        palette=palette,
        packing=notes.packing,
    )
    return with_band(raster, band, alpha, notes.nodata), orientation


def _alpha(header: ImageFile) -> Alpha:
    """What the last band is. A transparent colour is no band: `_decode` deals with that."""
    if not header.has_transparency_data or "transparency" in header.info or header.mode == "P":
        return "none"
    return "doubtful" if header.format == "JPEG2000" else "plain"


def _own_place(path: Path) -> Calibration | None:
    """Where a JPEG 2000 file says that it lies. GDAL is asked only if the file has such a box."""
    with path.open("rb") as file:
        start = file.read(2**20)
    return crs.place_of_jpeg2000(path) if any(sign in start for sign in GEOREFERENCED) else None


def _large_allowed() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning)


def _header(path: Path) -> ImageFile:
    """Open the file with Pillow, since imageio neither limits its formats nor tells depth and palette."""
    try:
        with _large_allowed():
            return PIL.Image.open(path, formats=FORMATS)
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"{path}: not an image, or cut off; the formats are PNG, JPEG, TIFF, BMP, GIF, PNM, WebP, "
            "JPEG 2000, AVIF, FITS, NumPy and Zarr"
        ) from None
    except PIL.Image.DecompressionBombError:
        limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(
            f"{path}: has more than the {limit:,} pixels allowed in this format; save it as a tiled TIFF"
        ) from None


def _palette(header: ImageFile, band: int | None) -> tuple[bool, np.ndarray | None]:
    """Whether the colours' numbers are the values, and if so the palette of a picture.

    Encoders number greys and black in any order to save space, so there the colours are the values.
    """
    table = np.array(header.getpalette(), np.uint8).reshape(-1, 3)
    if is_colour_scale(table):
        return True, None
    if len(table) == 256 and (table == negative(8)).all():
        return True, negative(8)
    numbers = np.array([number for _, number in header.getcolors() or ()], int)
    used = np.take(table, numbers, axis=0, mode="clip")
    has_moved_black = table[0].any() and not used.any(axis=1).all()
    if band is not None or is_grey(used) or has_moved_black:
        return False, None
    return True, np.pad(table, [(0, 256 - len(table)), (0, 0)])


def _decode(path: Path, frame: int, numbered: bool, remove_leaks: bool) -> Region:
    """Decode one frame. If it is `numbered`, its values are the numbers of its colours."""
    with _header(path) as header:
        has_colour_key = "transparency" in header.info or (
            header.mode == "P" and header.has_transparency_data
        )
        mode = _decoding_mode(header, has_colour_key)
        is_lossy = header.format in LOSSY
        values = _at_full_depth(path, header, frame)
    if values is None:
        values = _read(path, frame, mode)
    valid = None
    if has_colour_key:  # A transparent colour is no band, so it masks a chosen channel too.
        opacity = values[..., -1]
        valid = opacity > opacity.max() / 2
        values = values[..., :-1]
    if numbered:
        return _read(path, frame, "P"), valid
    if remove_leaks and is_lossy and values.shape[2] == 3:
        values = _without_leaks(values)
    return values, valid


def _decoding_mode(header: ImageFile, has_colour_key: bool) -> str | None:
    """The mode to which Pillow should convert the file, or None to keep its own."""
    is_grey_mode = header.mode in ("L", "LA", "F") or header.mode.startswith("I")
    if is_grey_mode and not has_colour_key:
        return None
    if header.has_transparency_data:
        return "RGBA"
    return "L" if header.mode == "1" else "RGB"


def _read(path: Path, frame: int, mode: str | None) -> np.ndarray:
    # Given a name, imageio would take some for addresses or for places inside an archive.
    with path.open("rb") as file, _large_allowed():
        return np.atleast_3d(
            iio.imread(file, plugin="pillow", index=frame, mode=mode, writeable_output=False)
        )


def _at_full_depth(path: Path, header: ImageFile, frame: int) -> np.ndarray | None:
    """The values of a file that imageio would cut to 8 bits or rescale, else None."""
    import imagecodecs

    if header.format == "PNG" and ";16" in str(header.tile[0].args):
        return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    if header.format == "JPEG2000" and header.mode not in ("P", "PA", "CMYK"):
        return np.atleast_3d(imagecodecs.jpeg2k_decode(path.read_bytes()))
    if header.format == "AVIF":
        values = np.atleast_3d(imagecodecs.avif_decode(path.read_bytes(), index=frame))
        return values if values.itemsize > 1 else None
    if header.format == "PPM" and header.tile[0].codec_name != "raw" and header.mode != "1":
        return _read_pnm(path, header)
    return None


def _read_pnm(path: Path, header: ImageFile) -> np.ndarray:
    """Read a PGM or PPM file's own numbers, whether they are binary or text."""
    codec, _, start, arguments = header.tile[0]
    assert isinstance(arguments, tuple)
    content = path.read_bytes()[start:]
    dtype = ">u2" if arguments[-1] > 255 else "u1"  # the last argument is the highest value allowed
    if codec == "ppm":
        values = np.frombuffer(content, dtype, header.height * header.width * len(header.getbands()))
    else:
        values = np.array(content.split(), dtype)
    return values.reshape(header.height, header.width, -1)


def _without_leaks(values: np.ndarray) -> np.ndarray:
    """Lossy compression spills a signal in one colour into the two empty ones. Empty them again."""
    means = values[::4, ::4].mean(axis=(0, 1))
    if np.median(means) > 0.15 * means.max():
        return values
    peaks = [values[..., band].max() for band in range(3)]
    if np.median(peaks) > 0.6 * peaks[means.argmax()]:
        return values
    return np.where(means == means.max(), values, 0)
