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
        shape: the sizes along [z, [y,]] x.
        decode: gives the `Region` of one slice for each axis.
        path, page, channel: where it came from.
        calibration: the size of its pixels, and where they lie on a map.
        files: all that were consulted: `path`, then side files such as a world file.
        palette: the colour of each value, for a picture that is stored as the numbers of its colours.
        measured: whether it comes from a program for measurements, in which a palette only shows them.
        packing: the scale and offset that turn the stored numbers into the values, if the file names any.
        unplaced: why it has no transform although it lies on a map.
        gain, saturation: the electrons a count and the value at which it is clipped, if the file says.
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
        """The values of a region or of all, with 1 or 3 bands, and which pixels hold data (None: all)."""
        if 0 in self.shape:
            raise InputError(f"{self.name}: the image has no pixels")
        if not region and np.prod(self.shape, dtype=float) > MAX_PIXELS:
            size = " x ".join(map(str, self.shape[::-1]))
            raise InputError(
                f"{self.name}: {size} pixels is more than the {MAX_PIXELS:,} that are read at once"
            )
        spans = zip(region or [slice(None)] * len(self.shape), self.shape, strict=True)
        with decoding(self.name):
            values, valid = self.decode(*(slice(*span.indices(size)[:2]) for span, size in spans))
        if values.dtype.kind not in "buif":
            raise InputError(f"{self.name}: pixels must be real numbers, not {values.dtype}")
        values = values.astype(
            np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False
        )
        if values.dtype.kind == "f":
            # GIS tools mark missing data with the most negative float32.
            valid = both(valid, np.asarray((np.abs(values) < np.float64(3e38)).all(axis=-1)))
        if self.packing != (1, 0) and self.palette is None:
            scale, offset = np.array(self.packing)
            values = (values * scale + offset).astype(np.result_type(values, np.float32))
        return values, None if valid is None or valid.all() else valid

    def as_picture(self) -> Raster:
        """With the colours of its palette, if it has one, in place of their numbers."""
        if (palette := self.palette) is None:
            return self

        def decode(*region: slice) -> Region:
            values, valid = self.read(*region)
            return palette[values[..., 0]], valid

        return replace(self, decode=decode, palette=None, packing=(1.0, 0.0))


def both(valid: np.ndarray | None, other: np.ndarray) -> np.ndarray:
    return other if valid is None else valid & other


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
    """Turned as its EXIF or TIFF orientation tag asks. A map is not: no GIS reads the tag."""
    if orientation not in range(2, 9) or raster.calibration.on_a_map:
        return raster
    y, x = len(raster.shape) - 2, len(raster.shape) - 1
    order = [*range(y), x, y] if orientation > 4 else [*range(y), y, x]
    flipped = [y] * (orientation in (3, 4, 7, 8)) + [x] * (orientation in (2, 3, 6, 7))
    shape = tuple(raster.shape[axis] for axis in order)

    def turned(array: np.ndarray) -> np.ndarray:
        return np.flip(array.swapaxes(y, order[y]), tuple(flipped))

    def decode(*region: slice) -> Region:
        spans = [
            slice(size - span.stop, size - span.start) if axis in flipped else span
            for axis, (span, size) in enumerate(zip(region, shape, strict=True))
        ]
        values, valid = raster.decode(*(spans[axis] for axis in order))
        return turned(values), None if valid is None else turned(valid)

    spacing = raster.calibration.spacing
    spacing = (*spacing[1::-1], *spacing[2:]) if orientation > 4 else spacing
    return replace(
        raster, shape=shape, decode=decode, calibration=replace(raster.calibration, spacing=spacing)
    )
