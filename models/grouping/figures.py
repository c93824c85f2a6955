"""Figure and ground in a photograph: what its closed contours enclose, and which edgels outline that.

Three small regressions lead there: a softmax over candidate contours, a logistic one for each cell
and a logistic one for each edgel. `python -m benchmarks.grouping_fit` finds their weights.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

import mppkit as mpp
from mppkit.models.grouping.appearance import Appearance
from mppkit.models.grouping.candidates import Proposer
from mppkit.models.grouping.linking import fit_edgels, hysteresis
from mppkit.models.grouping.sides import along, lengths
from mppkit.models.photos.edgels import find_edgels, logistic
from mppkit.models.photos.filters import blur, diffuse, halve

WEIGHTS = Path(__file__).with_name("figure_weights.json")
MAX_PIXELS = 400_000  # a larger photograph is halved until it fits: a figure is large, whatever the scale
FAINT, CLEAR = 0.2, 0.35  # boundary probabilities, for hysteresis

Weights = dict[str, dict[str, float]]


@cache
def fitted_weights() -> Weights:
    return json.loads(WEIGHTS.read_text("utf-8"))["weights"]


class Figures:
    """A photograph's edgels and candidate figures. `ends` and the maps are in the reduced image's pixels."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.scale = 1
        while pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
            pixels, self.scale = halve(pixels), 2 * self.scale
        points = find_edgels(pixels)
        crests = np.zeros(pixels.shape[:2], np.float32)
        crests[points.pixels(crests.shape)] = points.probability
        self.ends = fit_edgels(hysteresis(crests, FAINT, CLEAR))
        self.boundary = ndimage.maximum_filter(crests, 3)
        self.barrier = 40 * blur(crests[..., None], 0.8)[::2, ::2, 0] ** 2
        self.look = Appearance.of(rgb2lab(np.broadcast_to(pixels, (*crests.shape, 3))).astype(np.float32))
        self.candidates = []
        if len(self.ends) > 1:
            strength = along(self.boundary, self.ends)
            self.candidates = Proposer(self.ends, strength, self.look.halved()).candidates()

    def enclosed(self, weights: Weights) -> np.ndarray:
        """For each cell of 2 x 2 pixels, the summed probability of the candidates round it."""
        merit = np.array(
            [sum(w * c.cues[name] for name, w in weights["contour"].items()) for c in self.candidates]
        )
        odds = np.exp(merit - merit.max())
        coarse = np.tensordot(odds / odds.sum(), [candidate.inside for candidate in self.candidates], 1)
        return ndimage.map_coordinates(coarse, np.indices(self.barrier.shape) / 2, order=1, mode="nearest")

    def cell_cues(self, enclosed: np.ndarray) -> dict[str, np.ndarray]:
        """Is a cell enclosed, and has it the colours of what is? Both spread as far as boundaries allow."""
        share = self.look.histogram(enclosed) / (self.look.histogram(np.ones_like(enclosed)) + 1e-6)
        planes = np.dstack([_log_odds(share)[self.look.colour], enclosed]).astype(np.float32)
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
        """The probability that each cell belongs to a figure."""
        if not self.candidates:
            return np.zeros(self.barrier.shape)
        return logistic(self.cell_cues(self.enclosed(weights)), weights["cell"])

    def edgel_cues(self, figure: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
        nearby = along(ndimage.gaussian_filter(figure, 8), ends, cell=2)
        return {
            "boundary": along(self.boundary, ends),
            "step": np.sqrt(np.abs(along(figure, ends, 5, cell=2) - along(figure, ends, -5, cell=2))),
            "figure_nearby": nearby,
            "figure_nearby_root": np.sqrt(nearby),
            "clutter": np.full(len(ends), np.log(max(lengths(self.ends).sum(), 1000) / 1000)),
        }


class Outlines:
    """The figures of a photograph, as edgels in its own pixels meet them."""

    def __init__(self, figures: Figures, weights: Weights) -> None:
        self.figures, self.weights = figures, weights
        self.map = figures.figure_map(weights)
        self.offset = (figures.scale - 1) / 2
        self.ends = figures.ends * figures.scale + self.offset

    def _reduced(self, ends: np.ndarray) -> np.ndarray:
        return (ends - self.offset) / self.figures.scale

    def boundary(self, ends: np.ndarray) -> np.ndarray:
        """The probability that each edgel is a boundary of any kind."""
        return along(self.figures.boundary, self._reduced(ends))

    def probability(self, ends: np.ndarray) -> np.ndarray:
        """The probability that each edgel is on the outline of a figure."""
        return logistic(self.figures.edgel_cues(self.map, self._reduced(ends)), self.weights["edgel"])

    def nearest_figure(self, ends: np.ndarray) -> np.ndarray:
        """A number for the figure that each edgel is nearest to."""
        labels, _ = ndimage.label(ndimage.binary_dilation(self.map >= 0.15 * self.map.max(), iterations=2))
        nearest = ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
        middle = np.tile((ends[:, :2] + ends[:, 2:]) / 2, 2)
        return along(labels[tuple(nearest)], self._reduced(middle), cell=2)


def find_outlines(image: mpp.Image) -> Outlines:
    return Outlines(Figures(image.pixels), fitted_weights())


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return np.log((probability + 0.02) / (1.02 - probability))
