"""What tells an object's outline from texture and shading, measured at every candidate edgel.

The weights in coefficients.json were fitted to these cues, so a change here needs
`python -m benchmarks.fit_boundaries`.
"""

import numpy as np

from mppkit.models.photos import filters
from mppkit.models.photos.crests import Edgels, crest_points
from mppkit.models.photos.filters import blur, gradient, halve
from mppkit.models.photos.regions import hierarchy_cues

BINS = 12
GRADIENT_WEIGHTS = {1.0: 1.0, 2.0: 1.7, 4.0: 1.0}  # by Gaussian scale, in pixels
LAB_WEIGHTS = np.array([1, 3, 3], np.float32)
HISTOGRAM_WEIGHTS = np.repeat(np.array([1, 1, 1, 1, 0.5, 0.5, 0.5], np.float32), BINS)
WEAKEST_EDGE = 0.015

Cues = dict[str, np.ndarray]


class Photograph:
    """An image's colour and texture, and its candidate edgels: every crest of their combined gradient."""

    def __init__(self, pixels: np.ndarray) -> None:
        from skimage.color import rgb2lab

        self.shape = pixels.shape[:2]
        self.lab = rgb2lab(np.broadcast_to(pixels, (*self.shape, 3))).astype(np.float32) / 100
        self.histograms = filters.histograms(_appearance(self.lab), BINS)
        self.smoothed = {sigma: blur(self.lab, sigma) for sigma in GRADIENT_WEIGHTS}
        self.tensor = self._gradient_tensor()
        xx, xy, yy = np.moveaxis(self.tensor, -1, 0)
        self.strength = np.sqrt((xx - yy) ** 2 + 4 * xy**2)
        self.candidates = crest_points(self.strength, blur(self.tensor, 1.5), WEAKEST_EDGE)

    def _gradient_tensor(self) -> np.ndarray:
        # The gradient of a histogram's square root measures how fast the distribution changes.
        roots = np.sqrt(blur(self.histograms, 1.5) + 0.01)
        y, x = np.indices(self.shape).reshape(2, -1)
        coarse = filters.structure_tensor(roots, HISTOGRAM_WEIGHTS)
        tensor = 0.4 * filters.sample(coarse, x, y, cell=2).reshape(*self.shape, 3)
        for sigma, weight in GRADIENT_WEIGHTS.items():
            tensor += weight * filters.structure_tensor(self.smoothed[sigma], LAB_WEIGHTS)
        return blur(tensor, 1.0)

    def local_cues(self) -> Cues:
        """Measure the cues that the pixels give directly."""
        return self._contrast_cues() | self._histogram_cues() | self._surround_cues()

    def _contrast_cues(self) -> Cues:
        edgels = self.candidates
        left = edgels.read(self.smoothed[1.0], across=-3)
        right = edgels.read(self.smoothed[1.0], across=3)
        step = edgels.read(self.lab, 0.7) - edgels.read(self.lab, -0.7)
        drift = edgels.read(self.smoothed[2.0], along=2) - edgels.read(self.smoothed[2.0], along=-2)
        hue_change = left[:, 1:] / (left[:, :1] + 0.15) - right[:, 1:] / (right[:, :1] + 0.15)
        return {
            "strength": np.log(edgels.probability + 0.02),
            "sharpness": np.log(np.abs(step[:, 0]) + 0.01),
            "drift": np.log(np.sqrt((drift**2 * LAB_WEIGHTS).sum(axis=1)) + 0.008),
            "lightness": (left + right)[:, 0],
            "lightness_step": np.log(np.abs(left - right)[:, 0] + 0.02),
            "hue_step": np.log(np.hypot(*hue_change.T) + 0.02),
            "margin": self._along_frame(),
        }

    def _along_frame(self) -> np.ndarray:
        """Say how closely each edgel runs along the image's frame, as the margin of a scan does."""
        x, y, angle, _ = self.candidates
        height, width = self.shape
        to_side = np.minimum(x, width - 1 - x)
        to_top = np.minimum(y, height - 1 - y)
        upright = np.exp(-((to_side / 10) ** 2)) * np.sin(angle) ** 16
        level = np.exp(-((to_top / 10) ** 2)) * np.cos(angle) ** 16
        return np.maximum(upright, level)

    def _histogram_cues(self) -> Cues:
        x, y, angle, _ = self.candidates
        cues = {}
        palette = _palette(self.lab, self.histograms)
        # The histograms of lightness, of the two channels of the texture's direction, and of the palette.
        counts = np.dstack([self.histograms[..., :BINS], self.histograms[..., 5 * BINS :], palette])
        for cell in (2, 4, 8):
            smooth = blur(counts, 1.1)
            distances = filters.side_distances(smooth, x, y, angle, cell, BINS)
            cues[f"brightness_{cell}"] = np.sqrt(distances[:, 0])
            cues[f"grain_{cell}"] = np.sqrt(distances[:, 1:3].sum(axis=1))
            cues[f"palette_{cell}"] = np.sqrt(distances[:, 3:].sum(axis=1))
            counts = halve(counts)
        return cues

    def _surround_cues(self) -> Cues:
        edgels = self.candidates
        smooth = blur(self.tensor, 3.0)
        near = [edgels.read(smooth, across) for across in (-5, 5)]
        far = [edgels.read(smooth, across) for across in (-12, 12)]
        wide = edgels.read(blur(smooth, 4.0))
        edges_around, edges_overall = _log_means(edgels, self.strength, 0.015)
        speckle, _ = _log_means(edgels, np.abs(self.lab - self.smoothed[1.0]) @ LAB_WEIGHTS, 0.003)
        flanks = sum(edgels.read(self.strength[..., None], across)[:, 0] for across in (-4, 4))
        return {
            "noise": np.clip(speckle - np.log(edgels.probability + 0.015) + 1.0, 0, 1.5) ** 2,
            "flatness": np.minimum(0.5 * flanks / edgels.probability, 1) ** 4,
            "edges_near": np.log(np.maximum(*(side[:, 0] + side[:, 2] for side in near)) + 0.02),
            "parallels_near": np.log(np.maximum(*map(edgels.parallel_part, near)) + 0.02),
            "parallels_far": np.log(np.maximum(*map(edgels.parallel_part, far)) + 0.02),
            "coherence": edgels.parallel_part(wide) / (wide[:, 0] + wide[:, 2] + 1e-3),
            "edges_around": edges_around,
            "edges_overall": edges_overall,
        }

    def context_cues(self, probability: np.ndarray) -> Cues:
        """Measure whether a first guess at the boundaries divides regions, and how those regions differ."""
        edgels = self.candidates
        guess = np.zeros((*self.shape, 1), np.float32)
        guess[edgels.pixels(self.shape)] = probability[:, None]
        walls = 3 * halve(blur(guess, 0.8))
        relief = blur(walls, 0.6) + 0.1 * halve(self.strength[..., None])
        around, overall = _log_means(edgels, guess[..., 0], 0.003)
        return {
            "boundaries_around": around,
            "boundaries_overall": overall,
            "continuation": self._continuation(probability),
            **self._reach_cues(np.exp(-0.01 - 4.4 * walls[..., 0] ** 2)),
            **hierarchy_cues(edgels, walls[..., 0], relief[..., 0], self.histograms),
        }

    def _continuation(self, probability: np.ndarray) -> np.ndarray:
        """Say how much boundary lies straight ahead of each edgel, and behind it."""
        edgels = self.candidates
        tensor = np.zeros((*self.shape, 3), np.float32)
        cos, sin = np.cos(edgels.angle), np.sin(edgels.angle)
        tensor[edgels.pixels(self.shape)] = (probability * np.array([sin * sin, -sin * cos, cos * cos])).T
        tensor = blur(tensor, 2.0)
        ahead = sum(edgels.read(tensor, along=along) for along in (-15, -11, -7, 7, 11, 15))
        return np.sqrt(np.abs(edgels.parallel_part(np.asarray(ahead))) + 1e-4)

    def _reach_cues(self, openness: np.ndarray) -> Cues:
        edgels = self.candidates
        places = np.moveaxis(np.indices(openness.shape, np.float32), 0, -1)
        # Each place learns the colours and the centre of the region that it can reach.
        regions = filters.diffuse(np.dstack([self.histograms[..., : 3 * BINS], places]), openness, 3)
        left = edgels.read(regions, across=-3, cell=2)
        right = edgels.read(regions, across=3, cell=2)
        distances = (left - right)[:, :-2] ** 2 / ((left + right)[:, :-2] + 0.01)
        return {
            "region_brightness": np.sqrt(distances[:, :BINS].sum(axis=1)),
            "region_colour": np.sqrt(distances[:, BINS:].sum(axis=1)),
            "region_separation": np.log(np.hypot(*(left - right)[:, -2:].T) + 2),
        }


def _appearance(lab: np.ndarray) -> np.ndarray:
    """Make seven channels from 0 to 1: lightness, and two each of colour, roughness and texture direction."""
    lightness = lab[..., :1]
    hues = []
    for plane in lab[..., 1], lab[..., 2]:
        offset = plane - plane.mean()
        hues.append(offset / np.sqrt(offset**2 + (1.5 * offset.std() + 0.04) ** 2))
    dx, dy = gradient(blur(lightness, 0.7))
    slope = np.sqrt(dx**2 + dy**2)
    spots = lightness - blur(lightness, 1.5)
    energy = slope**2 + 1e-4
    direction = [(dx**2 - dy**2) / energy, 2 * dx * dy / energy]
    signed = np.dstack([*hues, spots / (np.abs(spots) + 0.03), *direction])
    unit = 0.5 + 0.5 * signed
    return np.dstack([lightness, unit[..., :2], slope / (slope + 0.025), unit[..., 2:]])


def _palette(lab: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """Give each cell a 1 at the nearest of the image's own 24 typical mixes of colour and roughness."""
    from scipy.cluster.vq import kmeans, vq

    of_slopes = histograms[..., 3 * BINS : 4 * BINS]
    roughness = (of_slopes * np.linspace(0, 0.3, BINS, dtype=np.float32)).sum(axis=2)
    cells = np.dstack([halve(lab) * [1, 2.5, 2.5], blur(roughness[..., None], 1.0)]).reshape(-1, 4)
    examples = np.random.default_rng(0).choice(cells, 3000)
    centres, _ = kmeans(examples, examples[: 2 * BINS], thresh=1e-4)
    nearest, _ = vq(cells, centres)
    return np.eye(2 * BINS, dtype=np.float32)[nearest.reshape(roughness.shape)]


def _log_means(edgels: Edgels, amount: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the log of a map's mean within some 20 pixels of each edgel, and within some 130."""
    coarse = halve(amount[..., None], 3)
    around = edgels.read(blur(coarse, 2.5), cell=8)
    overall = edgels.read(blur(halve(coarse, 2), 4.0), cell=32)
    return np.log(around[:, 0] + floor), np.log(overall[:, 0] + floor)
