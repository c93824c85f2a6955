"""Other ways to find spots. Each is told their width, was tuned on seeds 0 and 1, and gives x, y, z."""

import warnings

import numpy as np

from benchmarks.spots_scenes import Field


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
