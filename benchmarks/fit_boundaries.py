"""Fit the coefficients of the boundary probability on bsds500/train, and write them into the package.

python -m benchmarks.fit_boundaries [--data DIR] [--output FILE]
"""

import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.bsds import photographs
from benchmarks.common import data_parser
from mppkit.image import read_image
from mppkit.models.photos.cues import Cues, Photograph
from mppkit.models.photos.edgels import COEFFICIENTS, logistic
from mppkit.scoring.matching import match_pixels

TOLERANCE = 3.2
EVERY = 4  # neighbouring edgels say much the same
COLOUR_CUES = ("hue_step", "region_colour")


def agreement(photograph: Photograph, rank: np.ndarray, truth: list[np.ndarray]) -> np.ndarray:
    """Each candidate's target: half for being drawn at all, half for the share of annotators who drew it.

    The best ranked candidates choose first, so a weaker edge beside a boundary counts as wrong.
    """
    order = np.argsort(-rank)
    pixels = np.column_stack(photograph.candidates.pixels(photograph.shape))[order]
    drawn = np.array([match_pixels(pixels, mask != 0, TOLERANCE, in_order=True) for mask in truth])
    return (0.5 * drawn.any(axis=0) + 0.5 * drawn.mean(axis=0))[np.argsort(order)]


def regress(cues: list[Cues], targets: list[np.ndarray], without: tuple[str, ...]) -> dict[str, float]:
    """Logistic regression on targets between 0 and 1."""
    names = [name for name in cues[0] if name not in without]
    table = np.concatenate([np.column_stack([image[name][::EVERY] for name in names]) for image in cues])
    target = np.concatenate([image[::EVERY] for image in targets])
    mean, spread = table.mean(axis=0), table.std(axis=0)
    fit = LogisticRegression(C=0.01, solver="newton-cholesky").fit(
        np.tile((table - mean) / spread, (2, 1)), np.repeat([1, 0], len(target)), np.r_[target, 1 - target]
    )
    weights = fit.coef_[0] / spread
    named = dict(zip(names, weights, strict=True)) | {"constant": fit.intercept_[0] - weights @ mean}
    return {name: round(float(weight), 3) for name, weight in named.items()}


def blanks() -> list[np.ndarray]:
    """Noise and smooth shading, which photographs seldom show alone, as examples with no boundary."""
    random, shape = np.random.default_rng(0), (200, 200, 3)
    y, x = np.indices(shape[:2])[..., None] / 200
    noises = [random.random(shape), random.normal(size=shape), random.poisson(1, shape)]
    noises += [random.random(shape) < share for share in (0.01, 0.5)]
    shadings = [np.rint(255 * shade * [1, 0.8, 0.5]) for shade in (x, x * y, np.hypot(x - 0.4, y - 0.5))]
    return [image.astype(np.float32) for image in noises + shadings]


def fit_stages(images: list[np.ndarray], truths: list[list[np.ndarray]], without: tuple[str, ...]) -> dict:
    """The weights of the local stage, then of the stage that builds on it."""
    scenes = [Photograph(pixels) for pixels in images]
    cues = [scene.local_cues() for scene in scenes]
    strengths = [scene.candidates.probability for scene in scenes]
    local = regress(cues, list(map(agreement, scenes, strengths, truths)), without)
    guesses = [logistic(image, local) for image in cues]
    cues = [image | scene.context_cues(p) for image, scene, p in zip(cues, scenes, guesses, strict=True)]
    return {"local": local, "context": regress(cues, list(map(agreement, scenes, guesses, truths)), without)}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--output", type=Path, default=COEFFICIENTS)
    options = parser.parse_args()
    images, truths = zip(*photographs(options.data, "train"), strict=True)
    empty = tuple(map(read_image, blanks()))
    images, truths = images + empty, truths + tuple([np.zeros(image.shape)] for image in empty)
    random = np.random.default_rng(1)
    grainy = tuple(read_image(random.normal(image.pixels, 0.08)) for image in images[:60:10])
    images, truths = images + grainy, truths + truths[:60:10]
    weights = {
        "colour": fit_stages([image.pixels for image in images], truths, ()),
        "grey": fit_stages([image.grey[..., None] for image in images], truths, COLOUR_CUES),
    }
    source = "python -m benchmarks.fit_boundaries, on 60 training images of BSDS500 (Arbelaez et al., 2011)"
    options.output.write_text(json.dumps({"source": source, "weights": weights}, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
