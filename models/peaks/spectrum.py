"""The likelihood of a curve that is peaks on a baseline."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

import mppkit as mpp
from mppkit.models.laws import LogLogistic
from mppkit.models.peaks.guess import FINEST_NOISE, FIRST_SKEW, guess
from mppkit.models.peaks.noise import flat_tops, growing_errors, samples
from mppkit.models.peaks.voigt import skewed_voigt, voigt

FLOOR = 0.1  # of the noise
DOWNWARD = 0.5  # a skewness that curves of upright peaks and noise do not fall below, but by chance


def _skewed(a: Any, x: float) -> float:
    return a.area / a.width * skewed_voigt((x - a.x) * (1.0 / a.width), a.sigma, a.gamma, a.skew)


def _skewed_reach(a: Any, floor: float) -> float:
    return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor) + 40.0 * a.skew * a.skew)


class Spectrum(mpp.Signal):
    """Peaks on a baseline. Unless they are given, that is a polynomial and the noise is normal.

    Attributes:
        noise_grows: whether to look for a variance that grows with the level. By default it does,
            unless `noise` is given.
        saturates: whether to leave out the samples at a flat top. By default as for `noise_grows`.
        floor: a peak ends where it has fallen to this height.
    """

    sweep_per_object = 80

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
        """Saturated samples are missing."""
        data = super().read(source, window, dimensions)
        if data.errors is not None and self.noise is None:  # the noise that is inferred sets their scale
            data = replace(data, errors=data.errors / np.exp(np.log(data.errors).mean()))
        if self.noise is None if self.saturates is None else self.saturates:
            data = replace(data, values=np.where(flat_tops(data.values), np.nan, data.values))
        grows = self.noise is None if self.noise_grows is None else self.noise_grows
        errors = growing_errors(data) if grows and data.errors is None else None
        return data if errors is None else replace(data, positions=data.places(), errors=errors)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        return 1.5 * len(guess(scene.data).peaks["x"])

    def first_objects(self, scene: mpp.SceneView) -> Any:
        """The plain peaks. From none, a chain may pile up broad ones that the baseline then cancels."""
        peaks, laws = guess(scene.data).peaks, scene.model.object.marks()
        middle = {"tails": 0.5, "skew": FIRST_SKEW * guess(scene.data).lean}
        given = peaks | {name: np.full(len(peaks["x"]), value) for name, value in middle.items()}
        return peaks | {name: given[name].clip(*law.quantiles([0.002, 0.998])) for name, law in laws.items()}

    def for_data(self, data: mpp.Data) -> Self:
        span, noise, *_ = guess(data)
        sigma = mpp.parameter("noise", LogLogistic(noise, 0.5, FINEST_NOISE / 2 * span, span))
        decay = mpp.parameter("baseline_decay", mpp.Uniform(0.05, 0.8))
        chosen = {
            "noise": mpp.NormalNoise(sigma=sigma),
            "background": mpp.Polynomial(mu=np.nanmedian(data.values), sigma=span / 2, decay=decay),
            "noise_grows": data.errors is not None,
            "saturates": self.noise is None,
            "floor": FLOOR * noise,
        }
        return self.replace(**{k: value for k, value in chosen.items() if k not in self.model_fields_set})

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        if scene.data is not None:
            _, x, y = samples(scene.data)
            rest = y - np.polynomial.Legendre.fit(x, y, min(15, len(y) // 4), full=True)[0](x)
            skewness = np.mean((rest / (rest.std() or 1.0)) ** 3)
            yield mpp.Remark("polarity", f"skewness {skewness:+.2f} about the trend", "model").doubting(
                -skewness > max(DOWNWARD, 4 * math.sqrt(6 / len(y))),
                "the peaks point down",
                "negate y, or convert transmission to absorbance",
                fails=True,
            )
