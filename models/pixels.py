"""What several data terms first do to an image."""

import math
from typing import Literal

import numpy as np

import mppkit as mpp

Polarity = Literal["auto", "bright", "dark"]

FITTED_SIDE, LONGEST_SIDE = (
    500,
    640,
)  # of the photographs that set the weights, and of one that is not reduced


def photograph_scale(shape: tuple[int, ...]) -> float:
    """The reduction after which a photograph is like those that the cues were fitted to."""
    return 1.0 if max(shape) <= LONGEST_SIDE else float(f"{max(shape) / FITTED_SIDE:.4g}")


def reduced_photograph(pixels: np.ndarray, scale: float) -> np.ndarray:
    return resampled(pixels, scale, cubic=True).clip(0, 1)


def signed(image: mpp.Image, polarity: str) -> np.ndarray:
    """The grey image, with the objects of that polarity bright."""
    return image.grey if polarity == "bright" else 1 - image.grey


def cells_of(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    """The rows and columns of a grid of `scale` pixels that covers an image."""
    return math.ceil(shape[0] / scale), math.ceil(shape[1] / scale)


def resampled(values: np.ndarray, scale: float, cubic: bool = False) -> np.ndarray:
    """(H, W) or (H, W, channels) values as means over cells of `scale` pixels."""
    from PIL import Image

    if scale == 1:
        return values
    if values.ndim == 3:
        return np.dstack([resampled(plane, scale, cubic) for plane in np.moveaxis(values, -1, 0)])
    rows, columns = cells_of(values.shape, scale)
    picture = Image.fromarray(np.pad(values, (0, math.ceil(scale) + 1), "edge"))
    kernel = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    return np.asarray(picture.resize((columns, rows), kernel, (0, 0, columns * scale, rows * scale)))
