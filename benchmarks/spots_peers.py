"""Other ways to find spots. On generated fields each is told their width, and was tuned on seeds 0 and 1."""

import warnings
from functools import partial

import numpy as np
from scipy.ndimage import center_of_mass

from benchmarks.common import sized, some, timed
from benchmarks.spots_scenes import Field
from mppkit.scoring import Counts, position_counts


def big_fish(image: np.ndarray, field: Field) -> np.ndarray:
    """Peaks of the Laplacian of Gaussian, and bright regions decomposed. Its subpixel fit does harm here."""
    from bigfish import detection

    radii = (100 * field.depth, 100 * field.width, 100 * field.width)[-image.ndim :]
    size = {"voxel_size": (100,) * image.ndim, "spot_radius": radii}
    with warnings.catch_warnings(action="ignore"):
        spots = detection.detect_spots(image, 10, log_kernel_size=1.0, minimum_distance=1.0)
        if image.ndim == 2 and field.density > 0.02:  # elsewhere it lowers F1
            spots = detection.decompose_dense(image, spots, alpha=0.5, beta=1, gamma=0, **size)[0]
    return spots[:, ::-1]


def big_fish_at_its_best(frames: np.ndarray, truths: list[np.ndarray], within: float) -> tuple[Counts, float]:
    """The counts and CPU seconds of `detect_spots`, with the width and threshold that suit these truths best.

    It gives whole pixels, so each position is refined to the centre of the filtered light around it.
    """
    from bigfish import detection, stack

    frames = frames.astype(float)
    tried = []
    for width in some([1.0, 1.5, 2.0]):
        filtered = [stack.log_filter(frame, width) for frame in frames]
        detect = partial(detection.detect_spots, list(frames), log_kernel_size=width, minimum_distance=width)
        for threshold in np.max(filtered) * np.geomspace(0.01, 0.8, sized(60, 2)):
            found, seconds = timed(detect, float(threshold))
            counts = Counts()
            for image, spots, truth in zip(filtered, found, truths, strict=True):
                counts += position_counts(_centres(image, spots), truth, within)
            tried.append((counts, seconds))
    return max(tried, key=lambda result: result[0].f)


def _centres(image: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """The x and y of the centre of mass in the 3 x 3 pixels round each spot."""
    padded = np.pad(image, 1)
    centres = [center_of_mass(padded[y : y + 3, x : x + 3]) for y, x in spots]
    return (spots + np.reshape(centres, (-1, 2)) - 1)[:, ::-1]


def photutils_fit(image: np.ndarray, field: Field, iterations: int) -> np.ndarray:
    """DAOPHOT's way: find, fit in groups, subtract, and find again."""
    from photutils.detection import DAOStarFinder
    from photutils.psf import CircularGaussianPRF, IterativePSFPhotometry, SourceGrouper

    width, ground = 2.355 * field.width, np.quantile(image, 0.1)
    finder = DAOStarFinder(
        5 * np.sqrt(ground), width, sharpness_range=(0, 2), roundness_range=(-2, 2), min_separation=2
    )
    fit = IterativePSFPhotometry(
        CircularGaussianPRF(fwhm=width),
        (7, 7),
        finder,
        grouper=SourceGrouper(width),
        aperture_radius=3,
        maxiters=iterations,
        mode="all",
        xy_bounds=2,
    )
    with warnings.catch_warnings(action="ignore"):
        rows = fit(image - ground, error=np.sqrt(image.clip(1)))
    found = np.column_stack([rows["x_fit"], rows["y_fit"]])
    return found[np.isfinite(found).all(axis=1)]
