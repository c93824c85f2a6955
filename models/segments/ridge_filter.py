"""Evidence for thin lines, by position and orientation."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from mppkit.models.filters import box_mean, closing, gaussian, highest, lowest, odd, opening, slope

ORIENTATIONS = 8
STEP_WEIGHT = 0.7  # cancels the response on the side of a step edge
GROUND_MARGIN = 1.8  # noise alone gives about 1.5
NOISE_FLOOR = 0.03  # of the strongest response, for images without noise
FEW = 50  # of every fourth pixel
CROWDED = 3.0  # the most by which lines may inflate the noise that is measured among them

Weight = np.ndarray | None
"""1 where the image is valid and 0 elsewhere, or None if it is valid everywhere."""


class Settings(NamedTuple):
    """The filter's scales and levels, which `Ridges` explains."""

    across: float
    along: float
    flank: float
    full: float
    relative: float
    crest: float
    calm: float | None


def ridge_strength(
    grey: np.ndarray, valid: np.ndarray | None, term: Settings, levels: dict[str, float]
) -> np.ndarray:
    """How much each pixel looks like a bright line of each direction: (H, W, ORIENTATIONS), from 0 to 1.

    The few figures of the whole image are taken from `levels`, or else measured and put there.
    """
    weight = None if valid is None else valid.astype(np.float32)
    residue = _residue(grey, weight, term)
    if np.abs(residue).max() < 1e-5:
        return np.zeros((*grey.shape, ORIENTATIONS), np.float32)
    residue /= levels.setdefault("spread", 1.25 * _mean(np.abs(residue), weight))
    # Compressed, so that neither a bright speck nor the space between dark ones passes for a stretch of line.
    detail = np.arcsinh(np.maximum(residue, -0.5) / 1.5)
    responses, surroundings = _responses(detail, term), 14 * term.flank
    noise = _noise(responses, weight, surroundings, levels)
    # In a dense network even that estimate is mostly the lines' own doing; the ground between them is not.
    noise = np.minimum(np.maximum(_ground_noise(detail, weight, term, surroundings), noise / 2.5), noise)
    if term.calm:
        calm = term.calm * _calm(grey, term) / levels["spread"]
        noise = np.minimum(np.maximum(noise / CROWDED, calm), noise)
    noise = np.maximum(noise, _speckle_noise(residue, weight, term, surroundings))
    # On steep shading the residue is blank, grain and all, and what little is left would pass for lines.
    noise = np.maximum(noise, levels.setdefault("grain", _grain(grey, term)) / levels["spread"])
    noise *= np.outer(*(_mirror_gain(side, term.across) for side in grey.shape))
    _discount_steps(responses, detail, noise, term.flank)
    best = responses.max(axis=0)
    crest = highest(best, 2 * round(2 * term.across) + 1)
    strongest = _local_mean(highest(best, round(surroundings)), weight, surroundings)
    level = np.maximum(np.maximum(term.full * noise, term.relative * strongest), term.crest * crest)
    responses *= (1 if weight is None else weight) / level
    return np.ascontiguousarray(np.moveaxis(responses.clip(0, 1, out=responses), 0, -1))


def _mean(values: np.ndarray, weight: Weight) -> float:
    return float(values.mean() if weight is None else (values * weight).sum() / max(weight.sum(), 1))


def _local_mean(values: np.ndarray, weight: Weight, size: float) -> np.ndarray:
    side = 2 * round(size / 2) + 1
    if weight is None:
        return box_mean(values, side)
    return box_mean(values * weight, side) / np.maximum(box_mean(weight, side), 1e-3)


def _residue(grey: np.ndarray, weight: Weight, term: Settings) -> np.ndarray:
    """The image less its background."""
    size = 2 * round(2 * term.flank) + 1
    grey, wider = (
        _continued(grey, weight, size),
        None if weight is None else np.pad(weight, size, "symmetric"),
    )
    mean = _local_mean(_local_mean(grey, wider, size), wider, size)
    # The mean smears a step edge, which would leave a false line beside it. Opening and closing keep steps.
    smooth = gaussian(grey, term.across)
    background = np.minimum(np.maximum(mean, opening(smooth, size)), closing(smooth, size))
    residue = (smooth - background + (background == mean) * (grey - smooth))[size:-size, size:-size]
    return residue if weight is None else residue * weight


def _continued(grey: np.ndarray, weight: Weight, margin: int) -> np.ndarray:
    """Add a margin that mirrors the detail but carries the slope on: a mirrored slope is a ridge."""
    trend = _local_mean(_local_mean(grey, weight, margin), weight, margin)
    rows, columns = (margin if side > 2 * margin + 1 else 0 for side in grey.shape)
    inner = trend[rows : len(trend) - rows, columns : trend.shape[1] - columns]  # the rest saw the mirror
    trend = np.pad(inner, [(rows + margin,), (columns + margin,)], "reflect", reflect_type="odd")
    return trend + np.pad(grey - trend[margin:-margin, margin:-margin], margin, "symmetric")


def _directions() -> list[tuple[float, float]]:
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    return list(zip(np.cos(angles).tolist(), np.sin(angles).tolist(), strict=True))


def _responses(detail: np.ndarray, term: Settings) -> np.ndarray:
    margin = int(3 * max(term.across, term.along, term.flank))
    # Sides that are multiples of 32 keep the transform fast.
    padded = np.pad(detail, [(margin, margin + -(n + 2 * margin) % 32) for n in detail.shape], "symmetric")
    spectrum = fft.rfft2(padded)
    v = (2 * np.pi * np.fft.fftfreq(padded.shape[0])).astype(np.float32)[:, None]
    u = (2 * np.pi * np.fft.rfftfreq(padded.shape[1])).astype(np.float32)
    height, width = detail.shape
    responses = np.empty((ORIENTATIONS, height, width), np.float32)
    for plane, (cos, sin) in zip(responses, _directions(), strict=True):
        along, across = (u * cos + v * sin) ** 2 / -2, (v * cos - u * sin) ** 2 / -2
        core = np.exp(np.maximum(along * term.along**2 + across * term.across**2, -30))
        gain = core * (1 - np.exp(np.maximum(across * term.flank**2, -30)))
        plane[:] = fft.irfft2(spectrum * gain, padded.shape, overwrite_x=True)[margin:, margin:][
            :height, :width
        ]
    return responses


def _noise(responses: np.ndarray, weight: Weight, size: float, levels: dict[str, float]) -> np.ndarray:
    """The local standard deviation, from mean square roots, which the lines themselves hardly raise."""
    roots = sum((np.sqrt(np.abs(plane)) for plane in responses), np.zeros_like(responses[0])) / ORIENTATIONS
    overall = levels.setdefault("roots", _mean(roots, weight))
    noise = 1.48 * np.maximum(_local_mean(roots, weight, size), 0.8 * overall) ** 2
    return np.maximum(noise, NOISE_FLOOR * levels.setdefault("strongest", _strongest(responses)))


def _strongest(responses: np.ndarray) -> float:
    """The greatest response, unless it is far above what a short line's worth of pixels reach."""
    best = responses.max(axis=0)[::2, ::2].ravel()
    rank = max(len(best) - FEW, 0)
    return min(float(responses.max()), 3 * float(np.partition(best, rank)[rank]))


def _ground_noise(detail: np.ndarray, weight: Weight, term: Settings, size: float) -> np.ndarray:
    """A generous bound on the noise, from the spread of the darker part of the image alone."""
    smooth = gaussian(detail, (term.across * term.along) ** 0.5)
    ground = (smooth < _local_mean(smooth, weight, size)) * (np.float32(1) if weight is None else weight)
    variance = _local_mean(smooth**2, ground, size) - _local_mean(smooth, ground, size) ** 2
    return GROUND_MARGIN * np.sqrt(np.maximum(variance, 0))


def _speckle_noise(residue: np.ndarray, weight: Weight, term: Settings, size: float) -> np.ndarray:
    """A floor from the dark specks that the compression hides. Gaussian noise stays well above it."""
    darkness = np.maximum(_local_mean(np.minimum(residue, 0) ** 2, weight, size), 0)
    return np.sqrt(darkness / (4 * np.pi * term.across * term.along)) / 6


def _grain(grey: np.ndarray, term: Settings) -> float:
    """A floor from the response to the pixels' own white noise, by a median that lines do not move."""
    rough = np.abs(np.diff(np.diff(grey, 2, 0), 2, 1)[::2, ::2]) / 6
    return float(np.median(rough) / np.sqrt(4 * np.pi * term.across * term.along)) / 2 if rough.size else 0.0


def _calm(grey: np.ndarray, term: Settings) -> np.ndarray:
    """The noise that the calmest place nearby would give, however many lines cover the rest."""
    lag, size = max(round(1.7 * term.across), 1), odd(3 * term.flank / term.across)
    cells = np.pad(gaussian(grey, term.across)[::lag, ::lag], 1, "reflect")
    calm = box_mean(lowest(box_mean(np.abs(np.diff(np.diff(cells, 2, 0), 2, 1)), 3), size), size)
    return calm.repeat(lag, 0).repeat(lag, 1)[: len(grey), : grey.shape[1]]


def _mirror_gain(side: int, across: float) -> np.ndarray:
    """By the border a filter sees each pixel twice, once in the mirror, which raises its noise."""
    inset = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    return np.sqrt(1 + np.exp(-((inset / (2 * across)) ** 2))).astype(np.float32)


def _discount_steps(responses: np.ndarray, detail: np.ndarray, noise: np.ndarray, flank: float) -> None:
    """A line has like flanks and a step has not: subtract their difference, where it exceeds the noise."""
    sigma = 0.7 * flank
    smooth = gaussian(detail, sigma) * (STEP_WEIGHT * 1.25 * sigma)
    dy, dx, allowed = slope(smooth, 0), slope(smooth, 1), STEP_WEIGHT * noise
    for plane, (cos, sin) in zip(responses, _directions(), strict=True):
        plane -= np.maximum(np.abs(dy * cos - dx * sin), allowed) - allowed
