"""Stained tissue in transmitted light: how much of a nuclear stain each pixel holds."""

from typing import Literal

import numpy as np

import mppkit as mpp

Stain = Literal["auto", "none", "haematoxylin", "dab", "both"]

# Optical densities in red, green and blue, from Ruifrok and Johnston (2001).
HAEMATOXYLIN, DAB = np.array([[0.65, 0.70, 0.29], [0.27, 0.57, 0.78]], np.float32)
PURPLE = np.array([0.4, 0.85, -0.2], np.float32)  # reads haematoxylin where there is nothing to unmix it from
GLARE = 0.03  # of white: added to every colour, since black has no density
VEIL = 0.3  # likewise, after unmixing: it keeps the darkest nuclei from outweighing the rest
WARM = 0.12  # the least density that tells pink or brown from purple


def _sample(image: mpp.Image) -> np.ndarray:
    """The colours of an even sample of the pixels."""
    step = 1 + int(np.sqrt(image.stored.size / 3) // 128)
    return image.stored[::step, ::step].reshape(-1, 3).astype(np.float32)


def _white(image: mpp.Image) -> np.ndarray:
    """The colour of the light, where nothing absorbs it."""
    return np.maximum(np.quantile(_sample(image), 0.99, axis=0), 1e-12).astype(np.float32)


def _densities(colours: np.ndarray, white: np.ndarray) -> np.ndarray:
    """The optical density of each colour band."""
    return -np.log((np.maximum(colours / white, 0) + np.float32(GLARE)) / np.float32(1 + GLARE))


def is_stained(image: mpp.Image) -> bool:
    """Whether the background is pale, and some of what darkens it is the blue to purple of haematoxylin."""
    if image.stored.shape[-1] != 3:
        return False
    colours = _sample(image)
    white = image.derived(_white)
    if white.min() < 0.5 * white.max() or np.median(colours) < 0.4 * white.max():
        return False
    red, green, blue = _densities(colours, white.max()).T
    is_purple = (green > blue + 0.05) & (red > blue + 0.02) & (red < 1.5 * green)
    if is_purple.mean() <= 0.01:
        return False
    return bool(np.quantile(green, 0.99) < 3 * np.quantile(green[is_purple], 0.99))


def _second_stain(image: mpp.Image) -> np.ndarray | None:
    """The densities of the image's pink or brown, if it has any."""
    densities = _densities(_sample(image), image.derived(_white))
    red, green, blue = densities.T
    warm = densities[(blue > 1.3 * red + WARM) | (green > 4 * np.maximum(red, 0) + WARM)]
    if len(warm) < 0.01 * len(densities):
        return None
    redness = warm[:, 0] / warm.sum(axis=1)
    purest = warm[redness <= np.median(redness)].mean(axis=0)  # the rest hold some haematoxylin too
    return purest / np.linalg.norm(purest)


def has_dab(image: mpp.Image) -> bool:
    """Whether the second stain is brown, and not pink."""
    second = image.derived(_second_stain)
    return second is not None and second[2] > second[1]


def amount(image: mpp.Image, stain: str) -> np.ndarray:
    """How much of one stain, or of `both`, each pixel holds, unmixed from the image's other stain."""
    second = image.constant(_second_stain)
    if stain == "haematoxylin" and second is None:
        weights = PURPLE
    else:
        unmixing = np.linalg.pinv([HAEMATOXYLIN, DAB if second is None else second])
        wanted = {"haematoxylin": [1, 0], "dab": [0, 1], "both": [1, 1]}[stain]
        weights = unmixing @ np.array(wanted, np.float32)
    densities = _densities(image.stored.astype(np.float32), image.constant(_white))
    own = densities[..., 0] * weights[0] + densities[..., 1] * weights[1] + densities[..., 2] * weights[2]
    return -np.log(np.exp(-own) + np.float32(VEIL))
