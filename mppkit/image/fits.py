"""FITS, as astronomers' cameras and archives write it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mppkit.errors import InputError
from mppkit.image.arrays import axes_of, from_array
from mppkit.image.fits_header import Card, Header, gain_in, stated_saturation
from mppkit.image.raster import Raster
from mppkit.image.sky import projection_in
from mppkit.image.stacks import Choice, locate, page_count

if TYPE_CHECKING:
    from astropy.io.fits import HDUList
    from astropy.io.fits import Header as AstropyHeader

FITS_SIGNATURE = b"SIMPLE  ="
COMPRESSED = ".gz", ".bz2", ".xz", ".zip"
FITS_ENDINGS = ".fz", *(own + outer for own in (".fits", ".fit", ".fts") for outer in ("", *COMPRESSED))


@dataclass(frozen=True)
class _Pixels:
    """One image of a file, scaled as its header says, and read only where it is indexed."""

    path: Path
    index: int
    shape: tuple[int, ...]

    def __getitem__(self, region: tuple[int | slice, ...]) -> np.ndarray:
        with _opened(self.path) as units:
            return units[self.index].section[region]


def open_fits(path: Path, choice: Choice) -> Raster:
    """Open a FITS file. If it holds several images, pages count on through them."""
    with _opened(path) as units:
        stacks = [_Pixels(path, k, tuple(units[k].shape)) for k in _image_numbers(path, units)]
        pixels = stacks[0]
        if len(stacks) > 1:
            counts = [_page_count(stack.shape, choice) for stack in stacks]
            which, page = locate(str(path), counts, choice.page)
            pixels = stacks[which]
            choice = choice._replace(page=page)
        own = _cards(units[pixels.index].header)
        inherited = {**_cards(units[0].header), **own}
    raster = from_array(pixels, str(path), choice, _axis_names(pixels.shape))
    sky = projection_in(own) if len(raster.shape) > 1 else ""
    return replace(
        raster,
        calibration=replace(raster.calibration, sky=sky),
        gain=gain_in(inherited),
        saturation=stated_saturation(inherited),
    )


def _image_numbers(path: Path, units: HDUList) -> list[int]:
    """The primary image, or else the extensions called SCI, or else all the extensions that are images."""
    images = [k for k, unit in enumerate(units) if unit.is_image and unit.shape]
    if not images:
        raise InputError(f"{path}: holds no image, only headers or tables")
    if images[0] == 0:
        return [0]
    return [k for k in images if units[k].name == "SCI"] or images


def _cards(header: AstropyHeader) -> Header:
    """The cards by their keywords. A card that cannot be parsed has no value."""
    from astropy.io.fits import VerifyError

    cards = {}
    for card in header.cards:
        cards[card.keyword] = Card(None, "")
        with suppress(VerifyError, ValueError):
            cards[card.keyword] = Card(card.value, card.comment)
    return cards


def _page_count(shape: tuple[int, ...], choice: Choice) -> int:
    """The number of pages in one image. Unless planes are asked for, a cube is one page."""
    axes = axes_of(shape, _axis_names(shape), choice.dimensions)
    return page_count(axes, shape, choice._replace(page=None))


def _axis_names(shape: tuple[int, ...]) -> list[str]:
    return (["page"] * len(shape) + ["y", "x"])[-len(shape) :]


@contextmanager
def _opened(path: Path) -> Iterator[HDUList]:
    try:
        from astropy.io import fits
        from astropy.utils.exceptions import AstropyWarning
    except ImportError:
        raise InputError(f"{path}: reading FITS needs an extra: pip install 'mppkit[fits]'") from None
    # Headers often stray from the standard. Missing pixels still raise an error.
    quietly = warnings.catch_warnings(action="ignore", category=AstropyWarning)
    with quietly, path.open("rb") as file, fits.open(file, memmap=False) as units:
        yield units
