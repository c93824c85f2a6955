"""The probability that each edge in a photograph is the outline of something."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from mppkit.models.photos.crests import Edgels
from mppkit.models.photos.cues import Cues, Photograph

COEFFICIENTS = Path(__file__).with_name("coefficients.json")


def find_edgels(pixels: np.ndarray) -> Edgels:
    """Find the boundary points of an (H, W, 1 or 3) image with values from 0 to 1, such as `Image.pixels`.

    Two logistic regressions give the probability: one on local cues, and one that adds what the first
    one's boundaries say about regions.
    """
    photograph = Photograph(pixels)
    is_grey = np.ptp(photograph.lab[::4, ::4, 1:]) < 0.02
    weights = _coefficients()["grey" if is_grey else "colour"]
    cues = photograph.local_cues()
    cues |= photograph.context_cues(logistic(cues, weights["local"]))
    return photograph.candidates._replace(probability=logistic(cues, weights["context"]))


def logistic(cues: Cues, weights: dict[str, float]) -> np.ndarray:
    """Give the logistic function of a weighted sum of cues, plus the weight named "constant"."""
    total = sum(weight * (1 if name == "constant" else cues[name]) for name, weight in weights.items())
    return 0.5 + 0.5 * np.tanh(total / 2)


@cache
def _coefficients() -> dict[str, dict[str, dict[str, float]]]:
    return json.loads(COEFFICIENTS.read_text("utf-8"))["weights"]
