"""Births at the curve's bumps. In a long curve, random ones would seldom find a faint peak again."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.peaks.guess import guess, local_noise, samples
from mppkit.models.peaks.peak import Peak

WIDTHS = 0.6, 1.0, 2.0, 4.0  # times the typical one
LEAST_SNR = 2.5
# A peak is a bump's own if it lies within so many of its widths, and the logs of the widths differ so little.
SHIFT = 0.3
STRETCH = 0.5
HEIGHT_SD = 0.3  # of its log
SIGMAS_PER_WIDTH = math.sqrt(8 * math.log(2))
X, HEIGHT, WIDTH = range(3)


def bumps_in(data: mpp.Data) -> np.ndarray:
    """The x, height and width of each maximum of a Ricker wavelet, which no smooth baseline excites."""
    from scipy.ndimage import correlate1d
    from scipy.signal import find_peaks

    x, y = samples(data)
    noise = local_noise(x, y)
    spacing = np.gradient(x)
    typical_width = guess(data).width / np.median(spacing[spacing > 0])  # in data points
    found = []
    for width in np.unique(np.clip(typical_width * np.array(WIDTHS), 1, len(x) / 4)):
        wavelet = _wavelet(width)
        heights = correlate1d(y, wavelet, mode="mirror")
        tops, _ = find_peaks(heights, height=LEAST_SNR * np.linalg.norm(wavelet) * noise, distance=width)
        found.append(np.column_stack([x[tops], heights[tops], width * spacing[tops]]))
    bumps = np.concatenate(found)
    return bumps[bumps[:, WIDTH] > 0]


def _wavelet(width: float) -> np.ndarray:
    """A filter of zero sum, whose response to a Gaussian peak of this width is the peak's height."""
    reach = round(2 * width)
    offsets = np.arange(-reach, reach + 1) * SIGMAS_PER_WIDTH / width
    profile = np.exp(-(offsets**2) / 2)
    wavelet = (1 - offsets**2 / 2) * np.sqrt(profile)
    wavelet -= wavelet.mean()
    return wavelet / (wavelet @ profile)


def _draw(move: mpp.Move, a: mpp.ObjectRecord, bump: np.ndarray) -> float:
    """Make a new object a peak at this bump, and return its log density."""
    move.draw_marks(a)
    a.x = bump[X] + move.uniform(-SHIFT, SHIFT) * bump[WIDTH]
    a.width = bump[WIDTH] * math.exp(move.uniform(-STRETCH, STRETCH))
    a.height = bump[HEIGHT] * math.exp(move.normal(0.0, HEIGHT_SD))
    return _log_density(move, a, bump)


def _log_density(move: mpp.Move, a: mpp.ObjectRecord, bump: np.ndarray) -> float:
    """The log density of a birth at this bump."""
    score = math.log(a.height / bump[HEIGHT]) / HEIGHT_SD
    box = 2.0 * SHIFT * bump[WIDTH] * 2.0 * STRETCH * a.width
    total = -0.5 * score * score - math.log(math.sqrt(2.0 * math.pi) * HEIGHT_SD * a.height * box)
    for k in range(2, len(move.marks)):  # those after the height and the width
        total += move.log_density_of_mark(a, k)
    return total


class BirthAtBumps(mpp.Kernel):
    """Picks a bump in the data. If it has one peak of about its width, that dies; if none, one is born."""

    def check(self, scene: mpp.SceneView) -> None:
        if not isinstance(scene.model.object, Peak) or not scene.model.signal:
            raise mpp.InputError("it needs objects of the type `peak`, and their signal")

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return {"bumps": bumps_in(scene.data)}

    @staticmethod
    def propose(move: mpp.Move, bumps: np.ndarray) -> float:
        # This is not `mpp.birth_or_death`: the bump, and no coin, decides which it is and which peak dies.
        if len(bumps) == 0:
            return -math.inf
        bump = bumps[move.integer(len(bumps))]
        log_ratio = 0.0
        for a in move.near(bump[X], SHIFT * bump[WIDTH]):
            if abs(math.log(a.width / bump[WIDTH])) <= STRETCH:
                move.remove(a)
                if move.n_removed > 1:
                    return -math.inf
                log_ratio = _log_density(move, a, bump)
        if move.n_removed:
            return log_ratio
        return -_draw(move, move.add(), bump)
