"""Where edgels come from. Each function gives rows of x0, y0, x1, y1."""

from pathlib import Path

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.models.grouping.linking import fit_edgels, hysteresis
from mppkit.models.grouping.similarity import Similarity


def from_canny(image: mpp.Image, sigma: float, threshold: float) -> np.ndarray:
    from skimage.feature import canny
    from skimage.morphology import thin

    slope = 8 * ndimage.gaussian_gradient_magnitude(image.grey, sigma)  # Canny's Sobel filter has a gain of 8
    high = threshold * max(np.quantile(slope, 0.99), 0.1 * slope.max(), 1e-6)
    return fit_edgels(thin(canny(image.grey, sigma, high / 2, high, mode="nearest")))


def from_probability(path: Path, image: mpp.Image, threshold: float) -> np.ndarray:
    from skimage.morphology import thin

    probability = mpp.read_image(path).probability
    if probability.shape != image.shape:
        own, wanted = (f"{columns} x {rows}" for rows, columns in (probability.shape, image.shape))
        raise mpp.InputError(f"{path} is {own} pixels, but the image is {wanted}")
    if probability.min() < 0 or probability.max() > 1 + 1e-6:
        raise mpp.InputError(f"{path} should hold probabilities, from 0 to 1")
    return fit_edgels(thin(hysteresis(probability, threshold / 2, threshold)))


def from_model(source: str | Path, image: mpp.Image, seed: int | None) -> np.ndarray:
    model = mpp.load_model(source)
    if model.object.geometry != "line" or any(isinstance(term, Similarity) for term in model.energy):
        raise mpp.InputError(f"the source {source} should be a model that finds segments")
    run = mpp.sample(model, image, chains=1, seed=seed, progress=False)
    return run.result.outlines.reshape(-1, 4)


def from_table(path: Path, image: mpp.Image) -> np.ndarray:
    from mppkit.tables import read_table

    ends = read_table(path, ("x0", "y0", "x1", "y1")).to_numpy(float)
    middle = (ends[:, :2] + ends[:, 2:]) / 2
    outside = ((middle < -0.5) | (middle > np.array(image.shape[::-1]) - 0.5)).any(axis=1)
    if outside.any():
        row = outside.argmax() + 1
        raise mpp.InputError(f"{path}: segment {row} lies outside the image; x is the column, y the row")
    return ends
