"""The `contours` model beside EdgeDrawing and Canny on BSDS500 photographs.

python -m benchmarks.photographs [--data DIR] [--split val]
"""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
from skimage.feature import canny

import mppkit as mpp
from benchmarks.bsds import photographs
from benchmarks.common import Row, data_parser, show, timed
from mppkit.models.photos.edgels import find_edgels
from mppkit.scoring import Counts, boundary_counts, draw_segments

THRESHOLD = 0.28  # This and the peers' parameters are the best that were found on the training images.


def contours(image: mpp.Image):
    return mpp.sample("contours", image, chains=1, seed=1, threads=1, progress=False).objects


def thresholded(image: mpp.Image) -> np.ndarray:
    return find_edgels(image.pixels).mask(image.shape, THRESHOLD)


def edge_drawing(image: mpp.Image) -> np.ndarray:
    detector, parameters = cv2.ximgproc.createEdgeDrawing(), cv2.ximgproc.EdgeDrawing.Params()
    parameters.Sigma, parameters.GradientThresholdValue, parameters.MinPathLength = 2.5, 50, 50
    detector.setParams(parameters)
    detector.detectEdges(cv2.cvtColor(image.stored, cv2.COLOR_RGB2BGR))
    return detector.getEdgeImage()


def canny_edges(image: mpp.Image) -> np.ndarray:
    return canny(image.grey, 3, 0.11, 0.13, mode="nearest")


METHODS = {
    "mppkit contours": contours,
    "its data term, thresholded": thresholded,
    "OpenCV colour EdgeDrawing": edge_drawing,
    "scikit-image Canny": canny_edges,
}


def rows(data: Path, split: str = "val") -> list[Row]:
    """The data set, the method, its pooled F and its CPU seconds an image."""
    cv2.setNumThreads(1)
    labelled = photographs(data, split)
    counts, seconds, segments = dict.fromkeys(METHODS, Counts()), dict.fromkeys(METHODS, 0.0), 0
    for method in METHODS.values():
        method(dataclasses.replace(labelled[0][0]))  # compiles and imports
    for image, truth in labelled:
        for name, method in METHODS.items():
            found, spent = timed(method, dataclasses.replace(image))  # a copy has nothing cached
            seconds[name] += spent / len(labelled)
            if method is contours:
                segments += len(found)
                found = draw_segments(found, image.shape)
            counts[name] += boundary_counts(found, truth)
    notes = {"mppkit contours": f" ({segments / len(labelled):.0f} segments an image)"}
    return [
        (f"bsds500/{split}", name + notes.get(name, ""), counts[name].f, seconds[name]) for name in METHODS
    ]


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--split", choices=["train", "val"], default="val")
    show(rows(**vars(parser.parse_args())))
