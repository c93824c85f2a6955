"""The BSDS500 photographs and their annotators' boundaries."""

from pathlib import Path

import numpy as np

from mppkit.image import Image, read_image
from mppkit.scoring.truth import read_truth


def photographs(data: Path, split: str) -> list[tuple[Image, list[np.ndarray]]]:
    """Each image of `train` or `val`, with one boundary mask per annotator."""
    paths = sorted((data / "bsds500" / split).glob("*.jpg"))
    if not paths:
        raise SystemExit(f"no photographs in {data / 'bsds500' / split}: give their folder with --data")
    return [(read_image(path), read_truth(path.with_suffix(".mat"))) for path in paths]
