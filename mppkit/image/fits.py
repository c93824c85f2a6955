"""FITS, as astronomers' cameras and archives write it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mppkit.errors import InputError
from mppkit.image.arrays import from_array
from mppkit.image.raster import Raster
from mppkit.image.stacks import Choice, choose

FITS_ENDINGS = ".fits", ".fit", ".fts", ".fz", ".fits.gz", ".fit.gz"


@dataclass(frozen=True)
class _Pixels:
    """One image of a file, scaled as its header says, and read only where it is indexed."""

    path: Path
    index: int
    shape: tuple[int, ...]

    def __getitem__(self, region: Any) -> Any:
        with _opened(self.path) as units:
            return units[self.index].section[region]


def open_fits(path: Path, choice: Choice) -> Raster:
    """The primary image, or else the extensions called SCI, or else any. Several of those are pages."""
    with _opened(path) as units:
        images = [k for k, unit in enumerate(units) if unit.is_image and unit.shape]
        if not images:
            raise InputError(f"{path}: holds no image, only headers or tables")
        images = [0] if images[0] == 0 else [k for k in images if units[k].name == "SCI"] or images
        index = images[0]
        if len(images) > 1:
            index = images[choose(str(path), "page", len(images), choice.page)]
            choice = choice._replace(page=None)
        shape, header = tuple(units[index].shape), units[index].header
        blank = [header["BLANK"] + header.get("BZERO", 0)] if "BLANK" in header else []
        nodata = blank if header.get("BSCALE", 1) == 1 else []  # scaled ones arrive as NaN
    names = ["page"] * (len(shape) - 2) + ["y", "x"]
    return from_array(_Pixels(path, index, shape), str(path), choice, names[-len(shape) :], nodata)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from astropy.io import fits
        from astropy.utils.exceptions import AstropyWarning
    except ImportError:
        raise InputError(f"{path}: reading FITS needs an extra: pip install 'mppkit[fits]'") from None
    # Headers often stray from the standard. Missing pixels still raise an error.
    quietly = warnings.catch_warnings(action="ignore", category=AstropyWarning)
    with quietly, path.open("rb") as file, fits.open(file, memmap=False) as units:
        yield units
