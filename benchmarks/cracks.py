"""`cracks` on CrackForest, beside its own data term thresholded and scikit-image's ridge filter."""

from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.filters import sato

import mppkit as mpp
from benchmarks.common import Row, data_parser, images_in, show, timed
from benchmarks.line_peers import TOLERANCE, crests, cross_validated, thresholded
from mppkit.scoring import Counts, boundary_counts, draw_segments
from mppkit.scoring.boundaries import centre_lines

SENSITIVITIES = 1, 0.8, 1.25


def ridge_filter(image: np.ndarray) -> np.ndarray:
    """Sato's filter in units of its own spread."""
    response = sato(mpp.read_image(image).grey, sigmas=(3.5,), mode="reflect")
    return (response - response.mean()) / response.std()


def ours(image: np.ndarray, truth: np.ndarray, sensitivity: float) -> tuple[Counts, float]:
    overrides = {"sensitivity": sensitivity}
    run, seconds = timed(mpp.sample, "cracks", image, chains=1, seed=1, overrides=overrides, progress=False)
    return boundary_counts(draw_segments(run.objects, truth.shape), truth, TOLERANCE), seconds


def rows(data: Path) -> list[Row]:
    """The weights were set on the 1st, 3rd, ... image."""
    files = images_in(data / "crackforest", "*.jpg")
    pairs = [(iio.imread(f), centre_lines(iio.imread(f.with_name(f"{f.stem}_mask.png")))) for f in files]
    results = [[ours(*pair, sensitivity) for pair in pairs] for sensitivity in SENSITIVITIES]
    table = [[counts for counts, _ in row] for row in results]
    seconds = float(np.median([spent for _, spent in results[0]]))
    evidence = partial(crests, "cracks")
    found = {
        "cracks, cross-validated": (cross_validated(table), seconds),
        "cracks, defaults, on the 10 images that set no weight": (sum(table[0][1::2], Counts()).f, seconds),
        "its data term, thresholded": thresholded(pairs, evidence, (0.6, 0.7, 0.8, 0.9)),
        "its data term, hysteresis and size filter": thresholded(
            pairs, evidence, (0.4, 0.5, 0.6), (1.5,), (30, 70)
        ),
        "Sato filter, hysteresis and size filter": thresholded(
            pairs, ridge_filter, (1.8, 2.3, 2.8), (1.5, 2), (100, 250)
        ),
    }
    return [("crackforest", method, *figures) for method, figures in found.items()]


if __name__ == "__main__":
    show(rows(data_parser(__doc__).parse_args().data))
