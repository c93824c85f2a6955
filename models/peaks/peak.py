"""What a peak is, and what may be expected of peaks in a given curve."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

import mppkit as mpp
from mppkit.models.laws import LogLogistic
from mppkit.models.peaks.guess import guess
from mppkit.models.peaks.landmarks import TOP, WIDTH, landmark
from mppkit.models.peaks.voigt import MOST_SKEW, skewed_voigt, voigt, widths

CARRIED = "tails", "skew"  # the data seldom tell these for one peak
TALLEST = 30  # times the curve's range, which a saturated peak exceeds


def _symmetric(a: Any) -> None:
    a.sigma, a.gamma = widths(min(max(a.tails, 0.0), 1.0))
    a.area = a.height * a.width / voigt(0.0, a.sigma, a.gamma)


def _skewed(a: Any) -> None:
    """Its profile is `skewed_voigt` at `top` + `per_length` x the offset from x."""
    share = min(max(a.tails, 0.0), 1.0)
    size = min(abs(a.skew), MOST_SKEW)
    a.sigma, a.gamma = widths(share)
    a.decay = math.copysign(size, a.skew)
    a.top = math.copysign(landmark(TOP, share, size), a.skew)
    a.per_length = landmark(WIDTH, share, size) / a.width
    a.area = a.height / (a.per_length * skewed_voigt(a.top, a.sigma, a.gamma, a.decay))


class Peak(mpp.Carrier, mpp.ObjectType):
    """A peak with its top at `x`, a `height`, a full `width` at half height, and `tails`.

    That is the Lorentzian's share of the width: up to 0 the peak is a Gaussian, and from 1 a Lorentzian.
    Skewed peaks also have a `skew`: about the length, in widths, of an exponential tail toward rising x.
    Each is a mark whose law, unless given, is chosen from the data and the `shape`.
    """

    shape: Literal["gaussian", "lorentzian", "voigt", "skewed"] = "voigt"
    height: mpp.Law | None = None
    width: mpp.Law | None = None
    tails: mpp.Law | None = None
    skew: mpp.Law | None = None

    works_in = (1,)
    derived = "area", "sigma", "gamma", "decay", "top", "per_length"
    exported = ("area",)

    def marks(self) -> dict[str, Any]:
        marks = {name: getattr(self, name) or mpp.Uniform(1, 1) for name in ("height", "width", "tails")}
        return marks | {"skew": self.skew} if self.skew else marks

    @property
    def derive(self) -> Callable:  # type: ignore[override]
        return _skewed if self.skew else _symmetric

    def carried(self) -> list[str]:
        return [
            name for mark, law in self.marks().items() if mark in CARRIED for name in law.parameter_priors()
        ]

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        laws = moved.marks()
        return sum(
            law.carry(objects, mark, laws[mark]) for mark, law in self.marks().items() if mark in CARRIED
        )

    def for_data(self, data: mpp.Data) -> Self:
        seen = guess(data)
        typical_width = mpp.parameter(
            "typical_width",
            LogLogistic(seen.width, 1, seen.narrowest, 2 * seen.widest, initial=seen.width, calibrated=True),
        )
        spread = mpp.parameter(
            "width_spread",
            mpp.Uniform(0.08, 0.6, initial=np.clip(seen.width_spread, 0.2, 0.55), calibrated=True),
        )
        typical_tails: Any = mpp.parameter(
            "typical_tails", mpp.Uniform(-0.3, 1.3, initial=0.3, calibrated=True)
        )
        typical_skew: Any = mpp.parameter(
            "typical_skew", mpp.Laplace(mu=0, b=0.12, initial=np.clip(seen.skew, -0.7, 0.7), calibrated=True)
        )
        tails = {
            "gaussian": mpp.Uniform(0, 0),
            "lorentzian": mpp.Uniform(1, 1),
        }.get(self.shape, mpp.Normal(mu=typical_tails, sigma=0.25))
        heights = LogLogistic(
            max(math.sqrt(seen.span * seen.noise), 4 * seen.noise), 1.0, seen.noise / 2, TALLEST * seen.span
        )
        return self.replace(
            height=self.height or heights,
            width=self.width or LogLogistic(typical_width, spread, seen.narrowest, seen.widest),
            tails=self.tails or tails,
            skew=self.skew or (mpp.Normal(mu=typical_skew, sigma=0.08) if self.shape == "skewed" else None),
        )
