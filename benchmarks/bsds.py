"""The BSDS500 photographs and their annotators' boundaries."""

from pathlib import Path

import numpy as np

from benchmarks.common import images_in
from mppkit.image import Image, read_image
from mppkit.scoring.truth import read_truth


def photographs(data: Path, split: str) -> list[tuple[Image, list[np.ndarray]]]:
    """Each image of `train` or `val`, with one boundary mask per annotator."""
    paths = images_in(data / "bsds500" / split, "*.jpg")
    return [(read_image(path), read_truth(path.with_suffix(".mat"))) for path in paths]
