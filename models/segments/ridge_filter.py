"""Evidence for thin lines, by position and orientation."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from mppkit.models.filters import box_mean, closing, gaussian, highest, lowest, odd, opening, slope

ORIENTATIONS = 8
STEP_WEIGHT = 0.7  # cancels the response on the side of a step edge
BACKGROUND_MARGIN = 1.8  # noise alone gives about 1.5
NOISE_FLOOR = 0.03  # of the strongest response, for images without noise
SHORT_LINE = 50  # the pixels of a short line, counting every fourth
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
    grey: np.ndarray, valid: np.ndarray | None, settings: Settings, levels: dict[str, float]
) -> np.ndarray:
    """Say how much each pixel looks like a bright line in each direction.

    Args:
        grey: The image.
        valid: Which of its pixels hold data, or None if all do.
        settings: The filter's settings.
        levels: A few measures of the whole image. Those that are missing are measured here and added, so
            that the tiles of a huge image can share them.

    Returns:
        An array of shape (rows, columns, ORIENTATIONS), from 0 to 1.
    """
    weight = None if valid is None else valid.astype(np.float32)
    residue = _residue(grey, weight, settings)
    if np.abs(residue).max() < 1e-5:
        return np.zeros((*grey.shape, ORIENTATIONS), np.float32)
    residue /= levels.setdefault("spread", 1.25 * _mean(np.abs(residue), weight))
    # Compressed, so that neither a bright speck nor the space between dark ones passes for a stretch of line.
    detail = np.arcsinh(np.maximum(residue, -0.5) / 1.5)
    responses = _responses(detail, settings)

    surroundings = 14 * settings.flank
    noise = _response_noise(responses, weight, surroundings, levels)
    # In a dense network even that estimate is mostly the lines' own doing. The background's is not.
    noise = _lowered(noise, _background_noise(detail, weight, settings, surroundings), 2.5)
    if settings.calm:
        noise = _lowered(noise, settings.calm * _calmest_noise(grey, settings) / levels["spread"], CROWDED)
    noise = np.maximum(noise, _speckle_noise(residue, weight, settings, surroundings))
    # On steep shading the residue is blank, even of noise, and what little is left would pass for lines.
    noise = np.maximum(noise, levels.setdefault("white", _white_noise(grey, settings)) / levels["spread"])
    rows, columns = grey.shape
    noise *= np.outer(_mirror_gain(rows, settings.across), _mirror_gain(columns, settings.across))

    _discount_steps(responses, detail, noise, settings.flank)
    full = _full_response(responses, noise, weight, settings, surroundings)
    responses *= (1 if weight is None else weight) / full
    responses.clip(0, 1, out=responses)
    return np.ascontiguousarray(np.moveaxis(responses, 0, -1))


def _lowered(noise: np.ndarray, bound: np.ndarray, most: float) -> np.ndarray:
    """Lower an estimate of the noise to a bound, but by no more than the factor `most`."""
    return np.minimum(np.maximum(bound, noise / most), noise)


def _full_response(
    responses: np.ndarray, noise: np.ndarray, weight: Weight, settings: Settings, size: float
) -> np.ndarray:
    """Give the response at which the evidence is 1: the highest of the levels that `Ridges` explains."""
    best = responses.max(axis=0)
    crest = highest(best, 2 * round(2 * settings.across) + 1)
    strongest = _local_mean(highest(best, round(size)), weight, size)
    return np.maximum(
        np.maximum(settings.full * noise, settings.relative * strongest), settings.crest * crest
    )


def _mean(values: np.ndarray, weight: Weight) -> float:
    if weight is None:
        return float(values.mean())
    return float((values * weight).sum() / max(weight.sum(), 1))


def _local_mean(values: np.ndarray, weight: Weight, size: float) -> np.ndarray:
    side = 2 * round(size / 2) + 1
    if weight is None:
        return box_mean(values, side)
    return box_mean(values * weight, side) / np.maximum(box_mean(weight, side), 1e-3)


def _residue(grey: np.ndarray, weight: Weight, settings: Settings) -> np.ndarray:
    """Give the image less its background."""
    size = 2 * round(2 * settings.flank) + 1
    padded = _continued(grey, weight, size)
    padded_weight = None if weight is None else np.pad(weight, size, "symmetric")
    mean = _local_mean(_local_mean(padded, padded_weight, size), padded_weight, size)
    # The mean smears a step edge, which would leave a false line beside it. Opening and closing keep steps.
    smooth = gaussian(padded, settings.across)
    background = np.minimum(np.maximum(mean, opening(smooth, size)), closing(smooth, size))
    # Beside a step, the finest detail is mostly the step's own, so it is left out there.
    finest = np.where(background == mean, padded - smooth, 0)
    residue = (smooth - background + finest)[size:-size, size:-size]
    return residue if weight is None else residue * weight


def _continued(grey: np.ndarray, weight: Weight, margin: int) -> np.ndarray:
    """Add a margin that mirrors the detail but carries the slope on, since a mirrored slope is a ridge."""
    trend = _local_mean(_local_mean(grey, weight, margin), weight, margin)
    # The trend's own rim has seen a mirror, so it is cut off if there is room.
    rows, columns = (margin if side > 2 * margin + 1 else 0 for side in grey.shape)
    inner = trend[rows : trend.shape[0] - rows, columns : trend.shape[1] - columns]
    trend = np.pad(inner, [(rows + margin,), (columns + margin,)], "reflect", reflect_type="odd")
    detail = grey - trend[margin:-margin, margin:-margin]
    return trend + np.pad(detail, margin, "symmetric")


def _directions() -> list[tuple[float, float]]:
    """List the cosine and the sine of each orientation."""
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    return list(zip(np.cos(angles).tolist(), np.sin(angles).tolist(), strict=True))


def _responses(detail: np.ndarray, settings: Settings) -> np.ndarray:
    """Filter with a line's core less its flanks, in each direction, by Fourier transform."""
    margin = int(3 * max(settings.across, settings.along, settings.flank))
    # Sides that are multiples of 32 keep the transform fast.
    padding = [(margin, margin + -(side + 2 * margin) % 32) for side in detail.shape]
    padded = np.pad(detail, padding, "symmetric")
    spectrum = fft.rfft2(padded)
    v = (2 * np.pi * np.fft.fftfreq(padded.shape[0])).astype(np.float32)[:, None]
    u = (2 * np.pi * np.fft.rfftfreq(padded.shape[1])).astype(np.float32)
    height, width = detail.shape
    responses = np.empty((ORIENTATIONS, height, width), np.float32)
    for plane, (cos, sin) in zip(responses, _directions(), strict=True):
        along = (u * cos + v * sin) ** 2 / -2
        across = (v * cos - u * sin) ** 2 / -2
        # The floor on the exponents keeps clear of slow subnormal numbers.
        core = np.exp(np.maximum(along * settings.along**2 + across * settings.across**2, -30))
        flanks = np.exp(np.maximum(across * settings.flank**2, -30))
        filtered = fft.irfft2(spectrum * (core * (1 - flanks)), padded.shape, overwrite_x=True)
        plane[:] = filtered[margin : margin + height, margin : margin + width]
    return responses


def _response_noise(
    responses: np.ndarray, weight: Weight, size: float, levels: dict[str, float]
) -> np.ndarray:
    """Estimate the responses' local standard deviation from their square roots, which lines hardly raise."""
    roots = np.zeros_like(responses[0])
    for plane in responses:
        roots += np.sqrt(np.abs(plane))
    roots /= ORIENTATIONS
    overall = levels.setdefault("roots", _mean(roots, weight))
    noise = 1.48 * np.maximum(_local_mean(roots, weight, size), 0.8 * overall) ** 2
    return np.maximum(noise, NOISE_FLOOR * levels.setdefault("strongest", _strongest(responses)))


def _strongest(responses: np.ndarray) -> float:
    """Give the greatest response, unless it is far above what a short line's worth of pixels reach."""
    best = responses.max(axis=0)[::2, ::2].ravel()
    rank = max(len(best) - SHORT_LINE, 0)
    return min(float(responses.max()), 3 * float(np.partition(best, rank)[rank]))


def _background_noise(detail: np.ndarray, weight: Weight, settings: Settings, size: float) -> np.ndarray:
    """Give a generous bound on the noise, from the spread of the darker part of the image alone."""
    smooth = gaussian(detail, (settings.across * settings.along) ** 0.5)
    darker = (smooth < _local_mean(smooth, weight, size)).astype(np.float32)
    if weight is not None:
        darker *= weight
    variance = _local_mean(smooth**2, darker, size) - _local_mean(smooth, darker, size) ** 2
    return BACKGROUND_MARGIN * np.sqrt(np.maximum(variance, 0))


def _speckle_noise(residue: np.ndarray, weight: Weight, settings: Settings, size: float) -> np.ndarray:
    """Give a floor from the dark specks that the compression hides. Gaussian noise stays well above it."""
    darkness = np.maximum(_local_mean(np.minimum(residue, 0) ** 2, weight, size), 0)
    return np.sqrt(darkness / _core_area(settings)) / 6


def _white_noise(grey: np.ndarray, settings: Settings) -> float:
    """Give a floor from the response to the pixels' own white noise, by a median that lines do not move."""
    roughness = np.abs(_second_differences(grey)[::2, ::2]) / 6
    if not roughness.size:
        return 0.0
    return float(np.median(roughness) / np.sqrt(_core_area(settings))) / 2


def _core_area(settings: Settings) -> float:
    """Give the number of pixels over which the filter's core in effect averages."""
    return 4 * np.pi * settings.across * settings.along


def _second_differences(values: np.ndarray) -> np.ndarray:
    """Difference twice along both axes, which leaves little but noise."""
    return np.diff(np.diff(values, 2, axis=0), 2, axis=1)


def _calmest_noise(grey: np.ndarray, settings: Settings) -> np.ndarray:
    """Give the noise of the calmest place nearby, however many lines cover the rest."""
    lag = max(round(1.7 * settings.across), 1)
    size = odd(3 * settings.flank / settings.across)
    cells = np.pad(gaussian(grey, settings.across)[::lag, ::lag], 1, "reflect")
    roughness = box_mean(np.abs(_second_differences(cells)), 3)
    calmest = box_mean(lowest(roughness, size), size)
    rows, columns = grey.shape
    return calmest.repeat(lag, axis=0).repeat(lag, axis=1)[:rows, :columns]


def _mirror_gain(side: int, across: float) -> np.ndarray:
    """Give the factor by which the noise rises at the border, where a filter sees each pixel twice."""
    inset = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    return np.sqrt(1 + np.exp(-((inset / (2 * across)) ** 2))).astype(np.float32)


def _discount_steps(responses: np.ndarray, detail: np.ndarray, noise: np.ndarray, flank: float) -> None:
    """Subtract the difference between the two flanks, where it exceeds the noise. Only a step has one."""
    sigma = 0.7 * flank
    smooth = gaussian(detail, sigma) * (STEP_WEIGHT * 1.25 * sigma)
    dy, dx = slope(smooth, 0), slope(smooth, 1)
    allowed = STEP_WEIGHT * noise
    for plane, (cos, sin) in zip(responses, _directions(), strict=True):
        plane -= np.maximum(np.abs(dy * cos - dx * sin), allowed) - allowed
