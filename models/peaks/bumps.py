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
SHIFT, STRETCH = 0.3, 0.5
HEIGHT_SD = 0.3  # of its log
SIGMAS_PER_WIDTH = math.sqrt(8 * math.log(2))
X, HEIGHT, WIDTH = range(3)


def bumps_in(data: mpp.Data) -> np.ndarray:
    """The x, height and width of each maximum of a Ricker wavelet, which no smooth baseline excites."""
    from scipy.ndimage import correlate1d
    from scipy.signal import find_peaks

    x, y = samples(data)
    noise, steps = local_noise(x, y), np.gradient(x)
    count = guess(data).width / np.median(steps[steps > 0])
    found = []
    for own in np.unique(np.clip(count * np.array(WIDTHS), 1, len(x) / 4)):
        offsets = np.arange(-round(2 * own), round(2 * own) + 1) * SIGMAS_PER_WIDTH / own
        profile = np.exp(-(offsets**2) / 2)
        wavelet = (1 - offsets**2 / 2) * np.sqrt(profile)
        wavelet -= wavelet.mean()
        wavelet /= wavelet @ profile
        heights = correlate1d(y, wavelet, mode="mirror")
        tops = find_peaks(heights, height=LEAST_SNR * np.linalg.norm(wavelet) * noise, distance=own)[0]
        found.append(np.column_stack([x[tops], heights[tops], own * steps[tops]]))
    bumps = np.concatenate(found)
    return bumps[bumps[:, WIDTH] > 0]


def _log_density(move: mpp.Move, a: Any, bump: np.ndarray) -> float:
    """Of a birth at this bump."""
    score = math.log(a.height / bump[HEIGHT]) / HEIGHT_SD
    box = 2.0 * SHIFT * bump[WIDTH] * 2.0 * STRETCH * a.width
    density = -0.5 * score * score - math.log(math.sqrt(2.0 * math.pi) * HEIGHT_SD * a.height * box)
    for k in range(2, len(move.marks)):  # those after the height and the width
        density += move.log_density_of_mark(a, k)
    return density


class BirthAtBumps(mpp.Kernel):
    """Picks a bump in the data. If it has one peak of about its width, that dies; if none, one is born."""

    def check(self, scene: mpp.SceneView) -> None:
        if not isinstance(scene.model.object, Peak) or not scene.model.signal:
            raise mpp.InputError("it needs objects of the type `peak`, and their signal")

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return {"bumps": bumps_in(scene.data)}

    @staticmethod
    def propose(move: mpp.Move, bumps: np.ndarray) -> float:
        if len(bumps) == 0:
            return -math.inf
        bump = bumps[move.integer(len(bumps))]
        ratio = 0.0
        for a in move.near(bump[X], SHIFT * bump[WIDTH]):
            if abs(math.log(a.width / bump[WIDTH])) <= STRETCH:
                move.remove(a)
                if move.n_removed > 1:
                    return -math.inf
                ratio = _log_density(move, a, bump)
        if move.n_removed:
            return ratio
        a = move.add()
        move.draw_marks(a)
        a.x = bump[X] + move.uniform(-SHIFT, SHIFT) * bump[WIDTH]
        a.width = bump[WIDTH] * math.exp(move.uniform(-STRETCH, STRETCH))
        a.height = bump[HEIGHT] * math.exp(move.normal(0.0, HEIGHT_SD))
        return -_log_density(move, a, bump)
