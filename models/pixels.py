"""What several data terms first do to an image."""

import math
from typing import Literal

import numpy as np

import mppkit as mpp

Polarity = Literal["auto", "bright", "dark"]

FITTED_SIDE = 500  # of the photographs that set the weights
LONGEST_SIDE = 640  # of one that is not reduced
# On BSDS500's training images, these two take no positive for a negative, and recognise 2 in 3 negatives.
WARMTH = 2.5  # the weight of green over blue
NEGATIVE = -0.35  # the score below which a photograph is a negative


def photograph_scale(shape: tuple[int, ...]) -> float:
    """The reduction after which a photograph is like those that the cues were fitted to."""
    return 1.0 if max(shape) <= LONGEST_SIDE else float(f"{max(shape) / FITTED_SIDE:.4g}")


def reduced_photograph(pixels: np.ndarray, scale: float) -> np.ndarray:
    """A photograph's pixels, smaller by `scale`."""
    return resampled(pixels, scale, cubic=True).clip(0, 1)


def positive_pixels(image: mpp.Image) -> np.ndarray:
    """A photograph's colours the right way round, as they were for fitting the cues."""
    return 1 - image.pixels if image.constant(is_negative) else image.pixels


def is_negative(image: mpp.Image) -> bool:
    """Whether a colour photograph is plainly a negative.

    In a positive, shade takes colour away along with light, and there is more green than blue.
    """
    step = 4 * math.ceil(photograph_scale(image.shape))
    colours = image.pixels[::step, ::step]
    if colours.shape[-1] != 3:
        return False
    light = _differences(colours.mean(-1))
    chroma = _differences(colours.std(-1))
    correlation = light @ chroma / (np.linalg.norm(light) * np.linalg.norm(chroma) + 1e-6)
    warmth = (colours[..., 1] - colours[..., 2]).mean()
    return bool(correlation + WARMTH * warmth < NEGATIVE)


def _differences(plane: np.ndarray) -> np.ndarray:
    """The differences between all neighbouring pixels, down and across."""
    return np.concatenate([np.diff(plane, axis=0).ravel(), np.diff(plane, axis=1).ravel()])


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
