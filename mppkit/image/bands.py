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
    """Grey or colour without its alpha; or else the chosen band, which no other band masks."""

    @cache
    def solid() -> float | None:
        return None if band is not None or alpha == "none" else _solid(_last_band(raster), alpha)

    def decode(*region: slice) -> Region:
        values, valid = raster.decode(*region)
        if (top := solid()) is not None:
            values, opacity = values[..., :-1], values[..., -1]
            valid = both(valid, opacity > top / 2)
            if alpha == "premultiplied":  # which darkens the rim
                values = (values * (top / np.where(valid, opacity, top))[..., None]).astype(values.dtype)
        if band is not None or values.shape[-1] not in (1, 3):
            values = values[..., choose(raster.name, "channel", values.shape[-1], band), None]
        if isinstance(values, np.ma.MaskedArray):
            values, valid = values.data, both(valid, ~np.ma.getmaskarray(values).max(axis=-1))
        for value in nodata:
            with np.errstate(over="ignore"):
                valid = both(valid, np.asarray((values != value).any(axis=-1)))
        return values, valid

    return replace(raster, decode=decode)


def _last_band(raster: Raster) -> np.ndarray:
    """All of it, or patches from all over a large one, so that every region gets the same verdict."""
    spans = []
    for size in raster.shape:
        starts = np.linspace(0, size - SAMPLE_SIDE, 4).astype(int).tolist()
        patches = [slice(start, start + SAMPLE_SIDE) for start in starts]
        spans.append(patches if size > 4 * SAMPLE_SIDE else [slice(0, size)])
    return np.concatenate([raster.decode(*part)[0][..., -1].ravel() for part in itertools.product(*spans)])


def _solid(band: np.ndarray, alpha: Alpha) -> float | None:
    """The value of full opacity. None for a doubtful band that is not nearly all clear or solid."""
    top = float(band.max())
    if alpha != "doubtful":
        return top
    full = top in ((1, 255) if band.dtype.kind == "f" else (255, 32767, 65535))
    return (
        top
        if full and np.mean((band == 0) | (band == top)) > 0.9 and band[band > 0].mean() > top / 2
        else None
    )


def negative(bits: int) -> np.ndarray:
    """The palette of a picture in which 0 is white."""
    return np.arange(2**bits, dtype=np.uint8)[::-1, None]


def is_grey(table: np.ndarray) -> bool:
    return bool((table == table[:, :1]).all())


def is_colour_scale(table: np.ndarray) -> bool:
    """Is this a display table such as `jet` or `fire`? The palette of a photograph has no even steps."""
    if len(table) < 256 or is_grey(table) or not table[-2:].any():  # black pads a short palette
        return False
    bends = np.abs(np.diff(table * (255 / table.max()), 2, axis=0)).max(axis=1)
    return bool(np.quantile(bends, 0.75) < 2.5)
