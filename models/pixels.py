"""What several data terms first do to an image."""

import math
from typing import Literal

import numpy as np

import mppkit as mpp

Polarity = Literal["bright", "dark"]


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
