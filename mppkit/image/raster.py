"""What every format has in common: values, where they are valid, where they lie and in what units."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration
from mppkit.image.crs import Unplaceable

MAX_PIXELS = 2**28
"""The most pixels that are read into memory at once: 16,384 x 16,384."""

Region = tuple[np.ndarray, np.ndarray | None]
"""Values, with the bands last, and the mask of valid pixels or None."""


@dataclass(frozen=True, eq=False)
class Raster:
    """A line, plane or volume of a file's own values, not yet decoded. `open_raster` makes one.

    Attributes:
        name: What error messages call it.
        shape: The sizes along [z, [y,]] x.
        decode: Takes one slice for each axis, and returns the stored values and the mask of valid pixels.
            `read` calls it.
        path: The file that it came from, if any.
        page: The page that was chosen, if any.
        channel: The channel that was chosen, if any.
        calibration: The size of its pixels, and where they lie on a map.
        files: All the files that were consulted: `path`, then side files such as a world file.
        palette: The colour of each value, for a picture that is stored as the numbers of its colours.
        measured: Whether it comes from a program for measurements, in which a palette is only for display.
        packing: The scale and offset that turn the stored numbers into the values, if the file names any.
        unplaced: Why it has no transform although it lies on a map.
        gain: The electrons per count, if the file says.
        saturation: The value at which it is clipped, if the file says.
    """

    name: str
    shape: tuple[int, ...]
    decode: Callable[..., Region]
    path: Path | None = None
    page: int | None = None
    channel: int | None = None
    calibration: Calibration = Calibration()
    files: tuple[Path, ...] = ()
    palette: np.ndarray | None = None
    measured: bool = False
    packing: tuple[float, float] = (1.0, 0.0)
    unplaced: str = ""
    gain: float | None = None
    saturation: float | None = None

    def read(self, *region: slice) -> Region:
        """Decode a region.

        Args:
            *region: One slice for each axis. Without any, the whole raster is read.

        Returns:
            The values, with 1 or 3 bands last, and the mask of the pixels that hold data. The mask is None
            if all of them do.
        """
        if 0 in self.shape:
            raise InputError(f"{self.name}: the image has no pixels")
        if not region and np.prod(self.shape, dtype=float) > MAX_PIXELS:
            size = " x ".join(map(str, self.shape[::-1]))
            raise InputError(
                f"{self.name}: {size} pixels is more than the {MAX_PIXELS:,} that are read at once"
            )
        with decoding(self.name):
            values, valid = self.decode(*bounded(region, self.shape))
        if values.dtype.kind not in "buif":
            raise InputError(f"{self.name}: pixels must be real numbers, not {values.dtype}")
        native = np.uint8 if values.dtype == bool else values.dtype.newbyteorder("=")
        values = values.astype(native, copy=False)
        if values.dtype.kind == "f":
            # GIS tools mark missing data with the most negative float32.
            valid = both(valid, np.asarray((np.abs(values) < np.float64(3e38)).all(axis=-1)))
        if self.packing != (1, 0) and self.palette is None:
            scale, offset = np.array(self.packing)
            values = (values * scale + offset).astype(np.result_type(values, np.float32))
        if valid is not None and valid.all():
            valid = None
        return values, valid

    def as_picture(self) -> Raster:
        """The same raster with the colours of its palette, if it has one, in place of their numbers."""
        palette = self.palette
        if palette is None:
            return self

        def decode(*region: slice) -> Region:
            values, valid = self.read(*region)
            return palette[values[..., 0]], valid

        return replace(self, decode=decode, palette=None, packing=(1.0, 0.0))


def both(valid: np.ndarray | None, other: np.ndarray) -> np.ndarray:
    """The pixels that are valid in both masks. None stands for a mask in which all are."""
    return other if valid is None else valid & other


def bounded(region: tuple[slice, ...], shape: tuple[int, ...]) -> list[slice]:
    """The same slices with explicit ends within the shape. No slices at all stand for everything."""
    spans = region or (slice(None),) * len(shape)
    return [slice(*span.indices(size)[:2]) for span, size in zip(spans, shape, strict=True)]


def cut_region(values: np.ndarray, valid: np.ndarray | None, region: tuple[slice, ...] | int) -> Region:
    """Index the values and their mask alike."""
    return values[region], None if valid is None else valid[region]


def region_bytes(values: np.ndarray, valid: np.ndarray | None) -> bytes:
    """The content of a region, for a hash."""
    if valid is None:
        return values.tobytes()
    return values.tobytes() + valid.tobytes()


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn a decoder's failure into one line that names the file."""
    try:
        yield
    except Unplaceable as reason:
        raise InputError(f"{name}: cannot read where this image lies ({reason})") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{name}: cannot read this image; it may be damaged or cut off ({cause})") from error


def upright(raster: Raster, orientation: int) -> Raster:
    """Turn a raster as its EXIF or TIFF orientation tag asks. A map stays, since no GIS reads the tag."""
    if orientation not in range(2, 9) or raster.calibration.on_a_map:
        return raster
    y_axis = len(raster.shape) - 2
    x_axis = y_axis + 1
    order = list(range(len(raster.shape)))
    spacing = raster.calibration.spacing
    if orientation > 4:  # rows and columns are swapped
        order[y_axis:] = x_axis, y_axis
        spacing = (*spacing[1::-1], *spacing[2:])
    flipped = []
    if orientation in (3, 4, 7, 8):
        flipped.append(y_axis)
    if orientation in (2, 3, 6, 7):
        flipped.append(x_axis)
    shape = tuple(raster.shape[axis] for axis in order)

    def turned(array: np.ndarray) -> np.ndarray:
        return np.flip(array.swapaxes(y_axis, order[y_axis]), tuple(flipped))

    def decode(*region: slice) -> Region:
        spans = list(region)
        for axis in flipped:
            spans[axis] = slice(shape[axis] - region[axis].stop, shape[axis] - region[axis].start)
        values, valid = raster.decode(*(spans[axis] for axis in order))
        return turned(values), None if valid is None else turned(valid)

    calibration = replace(raster.calibration, spacing=spacing)
    return replace(raster, shape=shape, decode=decode, calibration=calibration)
