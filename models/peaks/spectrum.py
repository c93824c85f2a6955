"""The likelihood of a curve that is peaks on a baseline."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

import mppkit as mpp
from mppkit.models.laws import LogLogistic
from mppkit.models.peaks.guess import FINEST_NOISE, guess
from mppkit.models.peaks.noise import flat_tops, growing_errors
from mppkit.models.peaks.voigt import voigt

FLOOR = 0.1  # of the noise


class Spectrum(mpp.Signal):
    """Peaks on a baseline. Unless they are given, that is a polynomial and the noise is normal.

    Attributes:
        noise_grows: whether to look for a variance that grows with the level. By default it does,
            unless `noise` is given.
        floor: a peak ends where it has fallen to this height.
    """

    sweep_per_object = 80

    noise: mpp.NoiseLaw | None = None  # type: ignore[assignment]
    noise_grows: bool | None = None
    floor: mpp.Positive | None = None

    @property
    def dimensions(self) -> int:
        return 1

    @staticmethod
    def statistic(a: Any, x: float) -> float:
        return a.area / a.width * voigt((x - a.x) * (1.0 / a.width), a.sigma, a.gamma)

    @staticmethod
    def own_reach(a: Any, floor: float) -> float:
        return a.width * math.sqrt(3.5 + a.height * a.gamma / (2.0 * floor))

    def read(self, source: Any, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Saturated samples are missing."""
        data = super().read(source, window, dimensions)
        data = replace(data, values=np.where(flat_tops(data.values), np.nan, data.values))
        grows = self.noise is None if self.noise_grows is None else self.noise_grows
        errors = growing_errors(data) if grows and data.errors is None else None
        return data if errors is None else replace(data, positions=data.places(), errors=errors)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        return 1.5 * len(guess(scene.data).peaks["x"])

    def first_objects(self, scene: mpp.SceneView) -> Any:
        """The plain peaks. From none, a chain may pile up broad ones that the baseline then cancels."""
        peaks, laws = guess(scene.data).peaks, scene.model.object.marks()
        given = peaks | {"tails": np.full(len(peaks["x"]), 0.5)}
        return peaks | {name: given[name].clip(*law.quantiles([0.002, 0.998])) for name, law in laws.items()}

    def for_data(self, data: mpp.Data) -> Self:
        span, noise, *_ = guess(data)
        sigma = mpp.parameter("noise", LogLogistic(noise, 0.5, FINEST_NOISE / 2 * span, span))
        decay = mpp.parameter("baseline_decay", mpp.Uniform(0.05, 0.8))
        chosen = {
            "noise": mpp.NormalNoise(sigma=sigma),
            "background": mpp.Polynomial(mu=np.nanmedian(data.values), sigma=span / 2, decay=decay),
            "noise_grows": data.errors is not None,
            "floor": FLOOR * noise,
        }
        return self.replace(**{k: value for k, value in chosen.items() if k not in self.model_fields_set})
