"""The `nuclei` model beside a watershed: mean F1 at IoU 0.5, and CPU seconds an image."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import feature, filters, io, segmentation, transform

import mppkit as mpp
from benchmarks.common import Row, data_parser, images_in, show, some, timed
from mppkit.models import BlobContrast
from mppkit.scoring import instance_counts
from tests.nuclei_scenes import DEGRADATIONS, Labelled, generated


def ours(image: np.ndarray) -> np.ndarray:
    return mpp.sample("nuclei", image, chains=1, seed=1, threads=1, progress=False).result.labels


def _bodies(image: np.ndarray) -> tuple[np.ndarray, float]:
    """Where the model's data term sees nucleus, and the area of the smallest that the model allows."""
    scene = mpp.Scene(mpp.load_model("nuclei"), image)
    term = next(term for term in scene.model.energy if isinstance(term, BlobContrast))
    mask = transform.resize(term.evidence(scene).body, image.shape, anti_aliasing=False) > 0
    return mask, np.pi * scene.model.object.radius[0] ** 2


def thresholded(image: np.ndarray) -> np.ndarray:
    mask, smallest = _bodies(image)
    parts, _ = ndimage.label(ndimage.binary_fill_holes(mask))
    return _grown(parts, smallest)


def thresholded_and_cut(image: np.ndarray) -> np.ndarray:
    mask, smallest = _bodies(image)
    return _grown(_cut(mask), smallest)


def _grown(parts: np.ndarray, smallest: float) -> np.ndarray:
    """Without specks, and one pixel wider, as the data term ends inside the labelled edge."""
    return segmentation.expand_labels(parts * (np.bincount(parts.ravel()) >= smallest / 2)[parts], 1)


def watershed(image: np.ndarray) -> np.ndarray:
    """scikit-image's recipe: Otsu's threshold, cut at the necks of the distance map."""
    smooth = filters.gaussian(image, 1)
    return _cut(smooth > filters.threshold_otsu(smooth))


def _cut(mask: np.ndarray) -> np.ndarray:
    mask = ndimage.binary_fill_holes(mask)
    parts, count = ndimage.label(mask)
    if not count:
        return parts
    distance = ndimage.distance_transform_edt(mask)
    areas = np.bincount(parts.ravel())[1:]
    radius = np.quantile(
        ndimage.maximum(distance, parts, range(1, count + 1)), 0.5, weights=areas, method="inverted_cdf"
    )
    distance = ndimage.gaussian_filter(distance, radius / 8)
    peaks = feature.peak_local_max(
        distance, max(round(0.7 * radius), 1), threshold_abs=radius / 4, exclude_border=False
    )
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-distance, markers, mask=mask)


def labelled(data: Path) -> list[Labelled]:
    paths = images_in(data / "nuclei" / "images", "*.png")
    return [(io.imread(path), io.imread(data / "nuclei" / "labels" / path.name)) for path in paths]


METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mppkit nuclei": ours,
    "its data term, thresholded": thresholded,
    "its data term, with a watershed": thresholded_and_cut,
    "watershed": watershed,
}


def compare(name: str, cases: list[Labelled]) -> list[Row]:
    table = []
    for method, find in METHODS.items():
        find(cases[0][0])  # imports and compiles
        found, seconds = zip(*(timed(find, image) for image, _ in cases), strict=True)
        scores = [instance_counts(labels, truth).f for labels, (_, truth) in zip(found, cases, strict=True)]
        table.append((name, method, float(np.mean(scores)), sum(seconds) / len(cases)))
    return table


def rows(data: Path) -> list[Row]:
    return compare("nuclei", labelled(data))


def harder_rows(data: Path, seed: int) -> list[Row]:
    random, cases = np.random.default_rng(seed), labelled(data)
    sets = {f"nuclei, {spoil.__name__}": [spoil(*case, random) for case in cases] for spoil in DEGRADATIONS}
    return [
        row
        for name, own in some((sets | {"generated": generated(seed)}).items())
        for row in compare(name, own)
    ]


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--harder", action="store_true", help="add degraded copies and generated scenes")
    parser.add_argument("--seed", type=int, default=100, help="of those; the defaults were set on others")
    options = parser.parse_args()
    show(rows(options.data) + (harder_rows(options.data, options.seed) if options.harder else []))
