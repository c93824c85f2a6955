"""What tells an object's outline from texture and shading, measured at every candidate edgel."""

import numpy as np

from mppkit.models.photos import filters
from mppkit.models.photos.crests import Edgels, crest_points
from mppkit.models.photos.filters import blur, gradient, halve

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
        """Cues that the pixels give directly."""
        return self._contrast_cues() | self._histogram_cues() | self._surround_cues()

    def _contrast_cues(self) -> Cues:
        edgels, (height, width) = self.candidates, self.shape
        left, right = (edgels.read(self.smoothed[1.0], across) for across in (-3, 3))
        step = edgels.read(self.lab, 0.7) - edgels.read(self.lab, -0.7)
        drift = edgels.read(self.smoothed[2.0], along=2) - edgels.read(self.smoothed[2.0], along=-2)
        hue_change = left[:, 1:] / (left[:, :1] + 0.15) - right[:, 1:] / (right[:, :1] + 0.15)
        to_frame = np.minimum.reduce([edgels.x, width - 1 - edgels.x, edgels.y, height - 1 - edgels.y])
        return {
            "strength": np.log(edgels.probability + 0.02),
            "sharpness": np.log(np.abs(step[:, 0]) + 0.01),
            "drift": np.log(np.sqrt((drift**2 * LAB_WEIGHTS).sum(axis=1)) + 0.008),
            "lightness": (left + right)[:, 0],
            "lightness_step": np.log(np.abs(left - right)[:, 0] + 0.02),
            "saturation": np.hypot(*(left + right)[:, 1:].T),
            "hue_step": np.log(np.hypot(*hue_change.T) + 0.02),
            "frame": np.exp(-to_frame / 3),
        }

    def _histogram_cues(self) -> Cues:
        x, y, angle, _ = self.candidates
        cues, counts = {}, self.histograms
        for cell in (2, 4, 8):
            smooth = blur(counts, 1.1)
            distances = filters.side_distances(smooth, x, y, angle, cell, BINS)
            cues[f"brightness_{cell}"] = np.sqrt(distances[:, 0])
            cues[f"colour_{cell}"] = np.sqrt(distances[:, 1:3].sum(axis=1))
            cues[f"roughness_{cell}"] = np.sqrt(distances[:, 3:5].sum(axis=1))
            cues[f"grain_{cell}"] = np.sqrt(distances[:, 5:].sum(axis=1))
            if cell == 4:
                lengthwise = filters.side_distances(smooth, x, y, angle + np.pi / 2, cell, BINS)
                cues["change_along"] = np.sqrt(lengthwise.sum(axis=1))
            counts = halve(counts)
        return cues

    def _surround_cues(self) -> Cues:
        edgels, smooth = self.candidates, blur(self.tensor, 3.0)
        near, far = ([edgels.read(smooth, side * across) for side in (-1, 1)] for across in (5, 12))
        wide = edgels.read(blur(smooth, 4.0))
        busy = _busyness(edgels, self.strength, 0.015)
        speckle = _busyness(edgels, np.abs(self.lab - self.smoothed[1.0]) @ LAB_WEIGHTS, 0.003)
        flanks = sum(edgels.read(self.strength[..., None], across)[:, 0] for across in (-4, 4))
        return {
            "noise": np.clip(speckle[0] - np.log(edgels.probability + 0.015) + 1.0, 0, 1.5) ** 2,
            "flatness": np.minimum(0.5 * flanks / edgels.probability, 1) ** 4,
            "edges_near": np.log(np.maximum(*(side[:, 0] + side[:, 2] for side in near)) + 0.02),
            "parallels_near": np.log(np.maximum(*map(edgels.parallel_part, near)) + 0.02),
            "parallels_far": np.log(np.maximum(*map(edgels.parallel_part, far)) + 0.02),
            "parallels_both_sides": np.log(np.minimum(*map(edgels.parallel_part, far)) + 0.02),
            "coherence": edgels.parallel_part(wide) / (wide[:, 0] + wide[:, 2] + 1e-3),
            "edges_around": busy[0],
            "edges_overall": busy[1],
        }

    def context_cues(self, probability: np.ndarray) -> Cues:
        """Cues from a first guess at the boundaries: do they divide regions, and do the regions differ?"""
        edgels = self.candidates
        guess = np.zeros((*self.shape, 1), np.float32)
        guess[edgels.pixels(self.shape)] = probability[:, None]
        openness = np.exp(-0.01 - 40 * halve(blur(guess, 0.8))[..., 0] ** 2)
        places = np.moveaxis(np.indices(openness.shape, np.float32), 0, -1)
        # Each place learns the colours and the centre of the region that it can reach.
        regions = filters.diffuse(np.dstack([self.histograms[..., : 3 * BINS], places]), openness, 3)
        left, right = (edgels.read(regions, across, cell=2) for across in (-3, 3))
        distances = (left - right)[:, :-2] ** 2 / ((left + right)[:, :-2] + 0.01)
        busy = _busyness(edgels, guess[..., 0], 0.003)
        return {
            "region_brightness": np.sqrt(distances[:, :BINS].sum(axis=1)),
            "region_colour": np.sqrt(distances[:, BINS:].sum(axis=1)),
            "region_separation": np.log(np.hypot(*(left - right)[:, -2:].T) + 2),
            "boundaries_around": busy[0],
            "boundaries_overall": busy[1],
        }


def _appearance(lab: np.ndarray) -> np.ndarray:
    """Seven channels from 0 to 1: lightness, two of colour, two of roughness and two of grain direction."""
    lightness, colour = lab[..., :1], np.moveaxis(lab[..., 1:], -1, 0)
    offsets = [plane - plane.mean() for plane in colour]
    hues = [offset / np.sqrt(offset**2 + (1.5 * offset.std() + 0.04) ** 2) for offset in offsets]
    dx, dy = gradient(blur(lightness, 0.7))
    slope, spots = np.sqrt(dx**2 + dy**2), lightness - blur(lightness, 1.5)
    energy = slope**2 + 1e-4
    signed = np.dstack(
        [*hues, spots / (np.abs(spots) + 0.03), (dx**2 - dy**2) / energy, 2 * dx * dy / energy]
    )
    unit = 0.5 + 0.5 * signed
    return np.dstack([lightness, unit[..., :2], slope / (slope + 0.025), unit[..., 2:]])


def _busyness(edgels: Edgels, amount: np.ndarray, floor: float) -> list[np.ndarray]:
    """The log of a map's mean within some 20 and some 130 pixels of each edgel."""
    coarse = halve(amount[..., None], 3)
    around = edgels.read(blur(coarse, 2.5), cell=8)
    overall = edgels.read(blur(halve(coarse, 2), 4.0), cell=32)
    return [np.log(mean[:, 0] + floor) for mean in (around, overall)]
