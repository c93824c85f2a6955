"""The likelihood of a curve that is peaks on a baseline."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

import mppkit as mpp
from mppkit.models.auto import with_defaults
from mppkit.models.peaks.guess import BROAD, guess, samples
from mppkit.models.peaks.limits import beyond_limits
from mppkit.models.peaks.voigt import skewed_voigt, voigt

FLOOR = 0.2  # of the noise
DOWNWARD = 0.5  # a skewness that curves of upright peaks and noise do not fall below, but by chance


def _skewed(a: mpp.ObjectRecord, x: float) -> float:
    return a.area * a.per_length * skewed_voigt(a.top + (x - a.x) * a.per_length, a.sigma, a.gamma, a.decay)


def _skewed_reach(a: mpp.ObjectRecord, floor: float) -> float:
    return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor) + 50.0 * a.decay * a.decay)


def _skewness_about_trend(y: np.ndarray) -> float:
    from scipy.ndimage import median_filter

    # A running median follows edges and steep slopes, where a polynomial would overshoot.
    odd_length = int(BROAD * len(y)) | 1
    residuals = y - median_filter(y, odd_length, mode="nearest")
    residuals -= residuals.mean()
    return float(np.mean((residuals / (residuals.std() or 1.0)) ** 3))


class Spectrum(mpp.Signal):
    """The likelihood of a curve that is a sum of `Peak`s on a baseline.

    Attributes:
        noise: by default `drifting`, which includes the baseline. With another noise, the default background
            is a polynomial.
        noise_grows: whether the default noise may grow with the level. By default it may.
        saturates: whether to leave out the samples at a flat top and at a dead end. By default they are left
            out, unless `noise` is given.
        floor: the height at which a peak's tails are cut off. By default a fifth of the noise.

    Example:
        ```python
        run = mpp.sample("peaks", "spectrum.txt")
        ```
    """

    sweep_per_object = 60
    least_sweep = 600
    revision = 2

    noise: mpp.NoiseLaw | None = None  # type: ignore[assignment]
    noise_grows: bool | None = None
    saturates: bool | None = None
    floor: mpp.Positive | None = None

    @property
    def dimensions(self) -> int:
        """Always 1, so that any file that is no image is read as a curve."""
        return 1

    @staticmethod
    def statistic(a: mpp.ObjectRecord, x: float) -> float:
        """Return the value of a symmetric peak at x."""
        return a.area / a.width * voigt((x - a.x) * (1.0 / a.width), a.sigma, a.gamma)

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        """Return the profile to compile. The symmetric one is quicker, if peaks have no skew."""
        return _skewed if "skew" in scene.model.object.marks() else self.statistic

    @staticmethod
    def own_reach(a: mpp.ObjectRecord, floor: float) -> float:
        """Return the distance at which a symmetric peak has fallen to about `floor`."""
        return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor))

    def own_reach_for(self, scene: mpp.SceneView) -> Callable:
        """Return the function for the reach that goes with `statistic_for`."""
        return _skewed_reach if "skew" in scene.model.object.marks() else self.own_reach

    def read(self, source: object, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Read the curve, and mark the samples beyond the detector's limits as missing."""
        data = super().read(source, window, dimensions)
        if self._saturates:
            return replace(data, values=np.where(beyond_limits(data.values), np.nan, data.values))
        return data

    @property
    def _saturates(self) -> bool:
        if self.saturates is None:
            return self.noise is None
        return self.saturates

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        """Guess the number of peaks: half as many again as stand out plainly."""
        return 1.5 * len(guess(scene.data).peaks["x"])

    def first_objects(self, scene: mpp.SceneView) -> dict[str, np.ndarray]:
        """Start from the plain peaks. From none, a chain may pile up broad ones that the baseline cancels."""
        peaks = guess(scene.data).peaks
        marks = {}
        for name, distribution in scene.model.object.marks().items():
            low, median, high = distribution.quantiles([0.002, 0.5, 0.998])
            marks[name] = peaks.get(name, np.full(len(peaks["x"]), median)).clip(low, high)
        return peaks | marks

    def for_data(self, data: mpp.Data) -> Self:
        """Return a copy with the noise, the background and the floor chosen, unless they were given."""
        first = guess(data)
        chosen: dict[str, object] = {"saturates": self._saturates, "floor": FLOOR * first.noise}
        if self.noise is None and isinstance(self.background, mpp.Polynomial):
            chosen["noise"] = mpp.NormalNoise(
                sigma=mpp.parameter("noise", mpp.LogNormal(mu=math.log(first.noise), sigma=1))
            )
        elif self.noise is None:
            chosen["noise"] = mpp.DriftingNoise(grows=self.noise_grows is not False)
        elif not isinstance(self.noise, mpp.DriftingNoise):
            decay = mpp.parameter("baseline_decay", mpp.Uniform(0.05, 0.8))
            chosen["background"] = mpp.Polynomial(
                mu=np.nanmedian(data.values), sigma=first.span / 2, decay=decay
            )
        return with_defaults(self, chosen)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        """After a run, fail it if the curve's peaks point down."""
        if scene.data is None:
            return
        _, y = samples(scene.data)
        skewness = _skewness_about_trend(y)
        standard_error = math.sqrt(6 / len(y))
        yield mpp.Remark("polarity", f"skewness {skewness:+.2f} about the trend", "model").doubting(
            -skewness > max(DOWNWARD, 4 * standard_error),
            "the peaks point down",
            "negate y, or convert transmission to absorbance",
            fails=True,
        )
