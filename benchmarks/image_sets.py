"""Each image model's labelled images, some for tuning and some held out, and altered copies of them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from PIL import Image

import mppkit as mpp
from benchmarks.common import images_in, sized
from mppkit.scoring import Counts, boundary_counts, draw_segments, instance_counts
from mppkit.scoring.boundaries import centre_lines
from mppkit.scoring.truth import read_truth
from tests import clutter

FRAME = 24


class Copy(NamedTuple):
    """A way to alter an image. A place p in the original lies at `zoom` * p + `shift` in the copy."""

    alter: Callable[[np.ndarray], np.ndarray]
    zoom: float = 1
    shift: float = 0


def _framed(level: int) -> Copy:
    def alter(image: np.ndarray) -> np.ndarray:
        return np.pad(image, [(FRAME, FRAME)] * 2 + [(0, 0)] * (image.ndim - 2), constant_values=level)

    return Copy(alter, shift=FRAME)


def enlarged(zoom: int, kernel: Image.Resampling = Image.Resampling.BICUBIC) -> Copy:
    def alter(image: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(image).resize([zoom * n for n in image.shape[1::-1]], kernel))

    return Copy(alter, zoom, (zoom - 1) / 2)


COPIES = {
    "plain": Copy(lambda image: image),
    "inverted": Copy(lambda image: 255 - image),
    "black frame": _framed(0),
    "white frame": _framed(255),
    "enlarged": enlarged(3),
}


def cases(name: str, data: Path, held_out: bool) -> list[tuple]:
    """The images of a set, each with its truth."""
    if name == "curves":
        scenes = [clutter.scenes(level, sized(24, 1), 1000 * held_out) for level in clutter.LEVELS]
        return [(255 * image.astype(np.uint8), truth) for level in scenes for image, truth in level]
    if name == "contours":
        paths = images_in(data / "bsds500" / ("val" if held_out else "train"), "*.jpg")
        return [(iio.imread(path), read_truth(path.with_suffix(".mat"))) for path in paths]
    if name in ("cracks", "grouping"):
        paths = images_in(data / ("crackforest" if name == "cracks" else "bsds_figures"), "*.jpg")
        pairs = [(iio.imread(p), iio.imread(p.with_name(f"{p.stem}_mask.png")) > 0) for p in paths]
        return [(image, centre_lines(mask) if name == "cracks" else mask) for image, mask in pairs][
            held_out::2
        ]
    paths = images_in(data / "nuclei_wide" / "images", f"{name}_*.png")[held_out::2]
    return [(iio.imread(path), iio.imread(path.parents[1] / "labels" / path.name)) for path in paths]


def model_of(name: str) -> str:
    return "nuclei" if name in ("fluorescence", "stained", "brightfield") else name


def score(name: str, run: mpp.Run, truth: np.ndarray, copy: Copy) -> Counts | float:
    """Counts to pool for lines; else the image's own F1, or for `grouping` its best cluster's beta."""
    if model_of(name) == "nuclei":
        rows, columns = (round(copy.shift) + copy.zoom * np.arange(side) for side in truth.shape)
        return instance_counts(run.result.labels[np.ix_(rows, columns)], truth).f
    ends = (run.objects[["x0", "y0", "x1", "y1"]] - copy.shift) / copy.zoom
    if name == "grouping":
        from benchmarks.grouping import grouping_scores

        return grouping_scores(ends.to_numpy(), run.objects["cluster"], truth)["beta"]
    if name == "contours":
        return boundary_counts(draw_segments(ends, truth[0].shape), truth)
    return boundary_counts(draw_segments(ends, truth.shape), truth, 2)


def overall(scores: list) -> float:
    return sum(scores, Counts()).f if isinstance(scores[0], Counts) else float(np.mean(scores))
