"""What every format has in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mppkit.errors import InputError

Region = tuple[np.ndarray, np.ndarray | None]
"""Values, (H, W, bands), and the mask of valid pixels or None."""


@dataclass(frozen=True)
class Raster:
    """One plane of an image, not yet decoded. `decode(rows, columns)` gives a `Region` with all its bands."""

    name: str
    shape: tuple[int, int]
    decode: Callable[[slice, slice], Region]
    path: Path | None = None
    page: int | None = None
    channel: int | None = None

    def read(self, rows: slice, columns: slice) -> Region:
        """A region's values, with 1 or 3 bands, and which of its pixels hold data (None: all)."""
        if 0 in self.shape:
            raise InputError(f"{self.name}: the image has no pixels")
        with decoding(self.name):
            values, valid = self.decode(rows, columns)
        if values.dtype.kind not in "buif":
            raise InputError(f"{self.name}: pixels must be real numbers, not {values.dtype}")
        values = values.astype(
            np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False
        )
        if values.dtype.kind == "f":
            # GIS tools mark missing data with the most negative float32.
            known = np.asarray((np.abs(values) < np.float64(3e38)).all(axis=2))
            valid = known if valid is None else valid & known
        return values, None if valid is None or valid.all() else valid


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn a decoder's failure into one line that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{name}: cannot read this image; it may be damaged or cut off ({cause})") from error


def choose(name: str, what: str, count: int, chosen: int | None) -> int:
    """The index of the page or channel to read. Where there are several, the user must say which."""
    if chosen is None and count > 1:
        raise InputError(f"{name}: has {count} {what}s; choose one with --{what} (0 to {count - 1})")
    if chosen is not None and not 0 <= chosen < count:
        raise InputError(f"{name}: --{what} {chosen} is out of range (0 to {count - 1})")
    return chosen or 0


def opaque(alpha: np.ndarray) -> np.ndarray:
    """The pixels that an alpha band mostly shows."""
    return alpha > alpha.max() / 2


def pick_bands(name: str, values: np.ndarray, channel: int | None) -> np.ndarray:
    """Grey or colour values as they are; otherwise the one band that the user chose."""
    if channel is None and values.shape[2] in (1, 3):
        return values
    return values[..., choose(name, "channel", values.shape[2], channel), None]


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Turn an array as its EXIF or TIFF orientation tag asks."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values
