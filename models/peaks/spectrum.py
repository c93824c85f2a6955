"""The likelihood of a curve that is peaks on a baseline."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

import mppkit as mpp
from mppkit.models.peaks.guess import BROAD, guess, samples
from mppkit.models.peaks.limits import beyond_limits
from mppkit.models.peaks.voigt import skewed_voigt, voigt

FLOOR = 0.2  # of the noise
DOWNWARD = 0.5  # a skewness that curves of upright peaks and noise do not fall below, but by chance


def _skewed(a: Any, x: float) -> float:
    return a.area * a.per_length * skewed_voigt(a.top + (x - a.x) * a.per_length, a.sigma, a.gamma, a.decay)


def _skewed_reach(a: Any, floor: float) -> float:
    return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor) + 50.0 * a.decay * a.decay)


class Spectrum(mpp.Signal):
    """Peaks on a baseline. Unless it is given, the noise is `drifting`, which includes the baseline.

    With another `noise`, the default background is a polynomial.

    Attributes:
        noise_grows: whether the default noise may grow with the level. By default it may.
        saturates: whether to leave out the samples at a flat top, and at a dead end. By default, unless
            `noise` is given.
        floor: a peak ends where it has fallen to this height.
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
        return 1

    @staticmethod
    def statistic(a: Any, x: float) -> float:
        return a.area / a.width * voigt((x - a.x) * (1.0 / a.width), a.sigma, a.gamma)

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        return _skewed if "skew" in scene.model.object.marks() else self.statistic

    @staticmethod
    def own_reach(a: Any, floor: float) -> float:
        return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor))

    def own_reach_for(self, scene: mpp.SceneView) -> Callable:
        return _skewed_reach if "skew" in scene.model.object.marks() else self.own_reach

    def read(self, source: Any, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Samples beyond the detector's limits are missing."""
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
        return 1.5 * len(guess(scene.data).peaks["x"])

    def first_objects(self, scene: mpp.SceneView) -> Any:
        """The plain peaks. From none, a chain may pile up broad ones that the baseline then cancels."""
        peaks = guess(scene.data).peaks
        marks = {}
        for name, law in scene.model.object.marks().items():
            low, median, high = law.quantiles([0.002, 0.5, 0.998])
            marks[name] = peaks.get(name, np.full(len(peaks["x"]), median)).clip(low, high)
        return peaks | marks

    def for_data(self, data: mpp.Data) -> Self:
        seen = guess(data)
        chosen: dict[str, Any] = {"saturates": self._saturates, "floor": FLOOR * seen.noise}
        if self.noise is None and isinstance(self.background, mpp.Polynomial):
            chosen["noise"] = mpp.NormalNoise(
                sigma=mpp.parameter("noise", mpp.LogNormal(mu=math.log(seen.noise), sigma=1))
            )
        elif self.noise is None:
            chosen["noise"] = mpp.DriftingNoise(grows=self.noise_grows is not False)
        elif not isinstance(self.noise, mpp.DriftingNoise):
            decay = mpp.parameter("baseline_decay", mpp.Uniform(0.05, 0.8))
            chosen["background"] = mpp.Polynomial(
                mu=np.nanmedian(data.values), sigma=seen.span / 2, decay=decay
            )
        return self.replace(**{k: value for k, value in chosen.items() if k not in self.model_fields_set})

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        from scipy.ndimage import median_filter

        if scene.data is not None:
            _, y = samples(scene.data)
            # A running median follows edges and steep slopes, where a polynomial would overshoot.
            rest = y - median_filter(y, int(BROAD * len(y)) | 1, mode="nearest")
            rest -= rest.mean()
            skewness = np.mean((rest / (rest.std() or 1.0)) ** 3)
            yield mpp.Remark("polarity", f"skewness {skewness:+.2f} about the trend", "model").doubting(
                -skewness > max(DOWNWARD, 4 * math.sqrt(6 / len(y))),
                "the peaks point down",
                "negate y, or convert transmission to absorbance",
                fails=True,
            )
