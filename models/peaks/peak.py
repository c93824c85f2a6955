"""What a peak is, and what may be expected of peaks in a given curve."""

from collections.abc import Callable
from typing import Any, Literal, Self

import mppkit as mpp
from mppkit.models.laws import LogLogistic
from mppkit.models.peaks.guess import FIRST_SKEW, guess
from mppkit.models.peaks.voigt import skewed_voigt, voigt, widths


def _symmetric(a: Any) -> None:
    a.sigma, a.gamma = widths(min(max(a.tails, 0.0), 1.0))
    a.area = a.height * a.width / voigt(0.0, a.sigma, a.gamma)


def _skewed(a: Any) -> None:
    _symmetric(a)
    a.area = a.height * a.width / skewed_voigt(0.0, a.sigma, a.gamma, a.skew)


class Peak(mpp.ObjectType):
    """A peak with a `height`, a full `width` at half height, and `tails`.

    That is the Lorentzian's share of the width: up to 0 the peak is a Gaussian, and from 1 a Lorentzian.
    Skewed peaks also have a `skew`: the length, in widths, of an exponential tail toward rising x.
    Each is a mark whose law, unless given, is chosen from the data and the `shape`.
    """

    shape: Literal["gaussian", "lorentzian", "voigt", "skewed"] = "voigt"
    height: mpp.Law | None = None
    width: mpp.Law | None = None
    tails: mpp.Law | None = None
    skew: mpp.Law | None = None

    works_in = (1,)
    derived = "area", "sigma", "gamma"
    exported = ("area",)

    def marks(self) -> dict[str, Any]:
        marks = {name: getattr(self, name) or mpp.Uniform(1, 1) for name in ("height", "width", "tails")}
        return marks | {"skew": self.skew} if self.skew else marks

    @property
    def derive(self) -> Callable:  # type: ignore[override]
        return _skewed if self.skew else _symmetric

    def for_data(self, data: mpp.Data) -> Self:
        span, noise, narrowest, typical, widest, lean, _ = guess(data)
        width = mpp.parameter(
            "typical_width", LogLogistic(typical, 1, narrowest, 2 * widest, initial=typical)
        )
        variety = mpp.parameter("width_spread", mpp.Uniform(0.08, 0.6, initial=0.12))
        typical_tails: Any = mpp.parameter("typical_tails", mpp.Uniform(-0.3, 1.3))
        tails = {
            "gaussian": mpp.Uniform(0, 0),
            "lorentzian": mpp.Uniform(1, 1),
        }.get(self.shape, mpp.Normal(mu=typical_tails, sigma=0.25))
        is_skewed = self.shape == "skewed" or (self.shape == "voigt" and lean and not self.tails)
        skew: Any = mpp.parameter("typical_skew", mpp.Uniform(-0.8, 0.8, initial=FIRST_SKEW * lean))
        return self.replace(
            height=self.height or LogLogistic(max(span / 4, 4 * noise), 1.0, noise / 2, 3 * span),
            width=self.width or LogLogistic(width, variety, narrowest, widest),
            tails=self.tails or tails,
            skew=self.skew or (mpp.Normal(mu=skew, sigma=0.08) if is_skewed else None),
        )
