"""What a raster's bands mean: data, transparency, or the numbers of colours."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np

from mppkit.image.raster import Raster, Region, both
from mppkit.image.stacks import choose

Alpha = Literal["none", "plain", "premultiplied", "doubtful"]
"""What a last band is. Arrays do not say, and scientific software calls any fourth band alpha."""

SAMPLE_SIDE = 256


def with_band(
    raster: Raster, band: int | None, alpha: Alpha = "none", nodata: Sequence[float] = ()
) -> Raster:
    """Reduce a raster to the chosen band, or else to grey or colour with its alpha as a mask.

    No other band masks a chosen one. Pixels that hold a `nodata` value are masked in either case.
    """

    @cache
    def full_opacity() -> float | None:
        if band is not None or alpha == "none":
            return None
        return _full_opacity(_last_band(raster), alpha)

    def decode(*region: slice) -> Region:
        values, valid = raster.decode(*region)
        opaque = full_opacity()
        if opaque is not None:
            opacity = values[..., -1]
            values = values[..., :-1]
            valid = both(valid, opacity > opaque / 2)
            if alpha == "premultiplied":  # which darkens the rim
                factors = opaque / np.where(valid, opacity, opaque)
                values = (values * factors[..., None]).astype(values.dtype)
        if band is not None or values.shape[-1] not in (1, 3):
            values = values[..., choose(raster.name, "channel", values.shape[-1], band), None]
        if isinstance(values, np.ma.MaskedArray):
            valid = both(valid, ~np.ma.getmaskarray(values).max(axis=-1))
            values = values.data
        for value in nodata:
            with np.errstate(over="ignore"):
                valid = both(valid, np.asarray((values != value).any(axis=-1)))
        return values, valid

    return replace(raster, decode=decode)


def _last_band(raster: Raster) -> np.ndarray:
    """The values of the last band. A large raster is sampled all over, so that all regions are read alike."""
    spans = []
    for size in raster.shape:
        starts = np.linspace(0, size - SAMPLE_SIDE, 4).astype(int).tolist()
        patches = [slice(start, start + SAMPLE_SIDE) for start in starts]
        spans.append(patches if size > 4 * SAMPLE_SIDE else [slice(0, size)])
    return np.concatenate([raster.decode(*part)[0][..., -1].ravel() for part in itertools.product(*spans)])


def _full_opacity(band: np.ndarray, alpha: Alpha) -> float | None:
    """The value of full opacity. None for a doubtful band that is not nearly all clear or opaque."""
    top = float(band.max())
    if alpha != "doubtful":
        return top
    usual_tops = (1, 255) if band.dtype.kind == "f" else (255, 32767, 65535)
    if top not in usual_tops:
        return None
    is_two_valued = np.mean((band == 0) | (band == top)) > 0.9
    if is_two_valued and band[band > 0].mean() > top / 2:
        return top
    return None


def negative(bits: int) -> np.ndarray:
    """The palette of a picture in which 0 is white."""
    return np.arange(2**bits, dtype=np.uint8)[::-1, None]


def is_grey(table: np.ndarray) -> bool:
    """Whether every colour of a palette is a grey."""
    return bool((table == table[:, :1]).all())


def is_colour_scale(table: np.ndarray) -> bool:
    """Is this a display table such as `jet` or `fire`? The palette of a photograph has no even steps."""
    if len(table) < 256 or is_grey(table) or not table[-2:].any():  # black pads a short palette
        return False
    bends = np.abs(np.diff(table * (255 / table.max()), 2, axis=0)).max(axis=1)
    return bool(np.quantile(bends, 0.75) < 2.5)
