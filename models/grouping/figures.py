"""Figures and background in a photograph: what its closed contours enclose, and which edgels outline that.

Three small regressions lead there: a softmax over candidate contours, a logistic one for each cell
and a logistic one for each edgel. `python -m benchmarks.grouping_fit` finds their weights.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.color import rgb2lab
from skimage.segmentation import expand_labels

import mppkit as mpp
from mppkit.models.grain import is_empty
from mppkit.models.grouping.appearance import Appearance
from mppkit.models.grouping.candidates import Proposer
from mppkit.models.grouping.linking import fit_edgels, hysteresis
from mppkit.models.grouping.sides import along, lengths, points_along
from mppkit.models.photos.edgels import find_edgels, logistic
from mppkit.models.photos.filters import blur, diffuse, halve
from mppkit.models.pixels import positive_pixels, reduced_photograph
from mppkit.models.segments.linking import as_xy, chain_ids, link

WEIGHTS = Path(__file__).with_name("figure_weights.json")
MAX_PIXELS = 400_000  # without a scale, a larger photograph is halved until it fits
# Boundary probabilities, for hysteresis.
FAINT = 0.2
CLEAR = 0.35

Weights = dict[str, dict[str, float]]


@cache
def fitted_weights() -> Weights:
    return json.loads(WEIGHTS.read_text("utf-8"))["weights"]


class Figures:
    """A photograph's edgels and candidate figures. `ends` and the maps are in the reduced image's pixels."""

    def __init__(self, pixels: np.ndarray, scale: float | None = None, empty: bool = False) -> None:
        self.scale = scale or 1
        pixels = reduced_photograph(pixels, self.scale)
        while not scale and pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
            pixels = halve(pixels)
            self.scale *= 2
        points = find_edgels(pixels)
        crests = np.zeros(pixels.shape[:2], np.float32)
        if not empty:
            crests[points.pixels(crests.shape)] = points.probability
        self.ends = fit_edgels(hysteresis(crests, FAINT, CLEAR))
        self.strength = along(ndimage.maximum_filter(crests, 3), self.ends)
        self.barrier = 40 * blur(crests[..., None], 0.8)[::2, ::2, 0] ** 2
        lab = rgb2lab(np.broadcast_to(pixels, (*crests.shape, 3)))
        self.appearance = Appearance.of(lab.astype(np.float32))
        self.candidates = []
        if len(self.ends) > 1:
            self.candidates = Proposer(self.ends, self.strength, self.appearance.halved()).candidates()

    def enclosed(self, weights: Weights) -> np.ndarray:
        """For each cell of 2 x 2 pixels, sum the probabilities of the candidates that enclose it."""
        merit = np.array([_weighted_sum(candidate.cues, weights["contour"]) for candidate in self.candidates])
        odds = np.exp(merit - merit.max())
        coarse = np.tensordot(odds / odds.sum(), [candidate.inside for candidate in self.candidates], 1)
        return ndimage.map_coordinates(coarse, np.indices(self.barrier.shape) / 2, order=1, mode="nearest")

    def cell_cues(self, enclosed: np.ndarray) -> dict[str, np.ndarray]:
        """Measure whether each cell is enclosed, and whether it has the colours of those that are.

        Both spread to the cells nearby, as far as boundaries allow.
        """
        all_colours = self.appearance.histogram(np.ones_like(enclosed))
        share = self.appearance.histogram(enclosed) / (all_colours + 1e-6)
        planes = np.dstack([_log_odds(share)[self.appearance.colour], enclosed]).astype(np.float32)
        near = diffuse(planes, np.exp(-0.1 - self.barrier), 1)
        far = diffuse(planes, np.exp(-0.02 - self.barrier), 2)
        return {
            "enclosed": _log_odds(enclosed),
            "enclosed_far": _log_odds(far[..., 1]),
            "enclosed_overall": np.full(enclosed.shape, _log_odds(enclosed.mean())),
            "colour_near": near[..., 0],
            "colour_far": far[..., 0],
        }

    def figure_map(self, weights: Weights) -> np.ndarray:
        """Give the probability that each cell belongs to a figure."""
        if not self.candidates:
            return np.zeros(self.barrier.shape)
        return logistic(self.cell_cues(self.enclosed(weights)), weights["cell"])

    def edgel_cues(self, figure: np.ndarray) -> dict[str, np.ndarray]:
        """Measure whether each edgel, and the rest of its chain, has a figure on one side only."""
        sides = [along(figure, self.ends, across, cell=2) for across in (-5, 5)]
        outside, inside = np.sort(sides, axis=0)
        step = np.sqrt(inside - outside)
        length = lengths(self.ends)
        nearby = along(ndimage.gaussian_filter(figure, 8), self.ends, cell=2)
        chain = chain_ids(link(self.ends.reshape(-1, 2, 2), 1.5))
        chain_length = np.bincount(chain, length)[chain]
        return {
            "boundary": self.strength,
            "step": step,
            "figure_on_both_sides": np.sqrt(outside),
            "figure_nearby": nearby,
            "figure_nearby_root": np.sqrt(nearby),
            "chain_boundary": np.bincount(chain, length * self.strength)[chain] / chain_length,
            "chain_step": np.bincount(chain, length * step)[chain] / chain_length,
            "chain_length": np.log(chain_length),
            "clutter": np.full(len(length), np.log(max(length.sum(), 1000) / 1000)),
        }


class Outlines(NamedTuple):
    """A photograph's edgels, in its own pixels, and what each is to the figures."""

    ends: np.ndarray
    boundary: np.ndarray  # the probability that it is a boundary of any kind
    outline: np.ndarray  # the probability that it outlines a figure
    figure: np.ndarray  # the number of the figure that it lies beside, or 0
    scale: float

    @classmethod
    def of(cls, figures: Figures, weights: Weights) -> "Outlines":
        figure = figures.figure_map(weights)
        labels, _ = ndimage.label(ndimage.binary_dilation(figure >= 0.15 * figure.max(), iterations=2))
        middles = np.tile((figures.ends[:, :2] + figures.ends[:, 2:]) / 2, 2)
        return cls(
            figures.ends * figures.scale + (figures.scale - 1) / 2,
            figures.strength,
            logistic(figures.edgel_cues(figure), weights["edgel"]),
            along(expand_labels(labels, 10), middles, cell=2),
            figures.scale,
        )

    def at(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give `outline` and `figure` for edgels from any source, by the photograph's own beside them."""
        own = points_along(self.ends)
        asked = points_along(ends)
        tree = KDTree(as_xy(own.T.ravel()))
        _, found = tree.query(np.dstack([asked.real, asked.imag]), distance_upper_bound=3 * self.scale)
        found //= len(own)  # one past the last edgel where there is none
        outline = np.append(self.outline, 0)[found].mean(axis=0)
        figure = np.append(self.figure, 0)[found].max(axis=0)
        return outline, figure


def find_outlines(image: mpp.Image, scale: float | None) -> Outlines:
    figures = Figures(positive_pixels(image), scale, empty=is_empty(image, scale or 1))
    return Outlines.of(figures, fitted_weights())


def _weighted_sum(cues: dict[str, float], weights: dict[str, float]) -> float:
    return sum(weight * cues[name] for name, weight in weights.items())


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return np.log((probability + 0.02) / (1.02 - probability))
