"""What a peak is, and what may be expected of peaks in a given curve."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

import mppkit as mpp
from mppkit.models.laws import LogLogistic
from mppkit.models.peaks.guess import Guess, guess
from mppkit.models.peaks.landmarks import TOP, WIDTH, landmark
from mppkit.models.peaks.voigt import MOST_SKEW, skewed_voigt, voigt, widths

CARRIED = "tails", "skew"  # the data seldom tell these for one peak
TALLEST = 30  # times the curve's range, which a saturated peak exceeds


def _symmetric(a: mpp.ObjectRecord) -> None:
    """Set the `sigma` and `gamma` of a Voigt profile with a width of 1, and the peak's area."""
    a.sigma, a.gamma = widths(min(max(a.tails, 0.0), 1.0))
    a.area = a.height * a.width / voigt(0.0, a.sigma, a.gamma)


def _skewed(a: mpp.ObjectRecord) -> None:
    """Set the fields of a peak whose profile is `skewed_voigt` at `top` + `per_length` x the offset."""
    share = min(max(a.tails, 0.0), 1.0)
    size = min(abs(a.skew), MOST_SKEW)
    a.sigma, a.gamma = widths(share)
    a.decay = math.copysign(size, a.skew)
    a.top = math.copysign(landmark(TOP, share, size), a.skew)
    a.per_length = landmark(WIDTH, share, size) / a.width
    a.area = a.height / (a.per_length * skewed_voigt(a.top, a.sigma, a.gamma, a.decay))


def _heights(first: Guess) -> mpp.Distribution:
    median = max(math.sqrt(first.span * first.noise), 4 * first.noise)
    return LogLogistic(median, 1.0, first.noise / 2, TALLEST * first.span)


def _widths(first: Guess) -> mpp.Distribution:
    typical = mpp.parameter(
        "typical_width",
        LogLogistic(first.width, 1, first.narrowest, 2 * first.widest, initial=first.width, calibrated=True),
    )
    first_spread = np.clip(first.width_spread, 0.2, 0.55)
    spread = mpp.parameter("width_spread", mpp.Uniform(0.08, 0.6, initial=first_spread, calibrated=True))
    return LogLogistic(typical, spread, first.narrowest, first.widest)


def _tails(shape: str) -> mpp.Distribution:
    if shape == "gaussian":
        return mpp.Uniform(0, 0)
    if shape == "lorentzian":
        return mpp.Uniform(1, 1)
    typical: Any = mpp.parameter("typical_tails", mpp.Uniform(-0.3, 1.3, initial=0.3, calibrated=True))
    return mpp.Normal(mu=typical, sigma=0.25)


def _skews(first: Guess) -> mpp.Distribution:
    first_skew = np.clip(first.skew, -0.7, 0.7)
    typical: Any = mpp.parameter(
        "typical_skew", mpp.Laplace(mu=0, b=0.12, initial=first_skew, calibrated=True)
    )
    return mpp.Normal(mu=typical, sigma=0.08)


class Peak(mpp.Carrier, mpp.ObjectType):
    """A peak with its top at `x`, and with the marks `height`, `width`, `tails` and perhaps `skew`.

    A mark's distribution that is not given is chosen from the data and the `shape`. The tables also list
    each peak's `area`.

    Attributes:
        shape: the family of profiles. `skewed` includes `voigt`, which includes the other two.
        height: the distribution of the height above the baseline.
        width: the distribution of the full width at half height.
        tails: the distribution of the Lorentzian's share of the width. Up to 0 the peak is a Gaussian, and
            from 1 it is a Lorentzian.
        skew: the distribution of the length, in widths, of an exponential tail toward rising x.

    Example:
        ```python
        peak = Peak(shape="gaussian", width=mpp.Uniform(2, 10))
        ```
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
        """Return each mark's distribution. Until `for_data` has chosen one, a mark is fixed at 1."""
        marks = {name: getattr(self, name) or mpp.Uniform(1, 1) for name in ("height", "width", "tails")}
        if self.skew:
            marks["skew"] = self.skew
        return marks

    @property
    def derive(self) -> Callable:  # type: ignore[override]
        """The compiled function that sets a peak's `derived` fields whenever its marks change."""
        return _skewed if self.skew else _symmetric

    def carried(self) -> list[str]:
        """Return the parameters whose updates take the peaks' tails and skews along with them."""
        names: list[str] = []
        for mark, distribution in self.marks().items():
            if mark in CARRIED:
                names += distribution.parameter_priors()
        return names

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        """Change the tails and skews to suit the parameters of `moved`. Return the log Jacobian."""
        moved_marks = moved.marks()
        log_jacobian = 0.0
        for mark, distribution in self.marks().items():
            if mark in CARRIED:
                log_jacobian += distribution.carry(objects, mark, moved_marks[mark])
        return log_jacobian

    def for_data(self, data: mpp.Data) -> Self:
        """Return a copy in which the open distributions are chosen from a first look at the curve."""
        first = guess(data)
        skew = self.skew
        if skew is None and self.shape == "skewed":
            skew = _skews(first)
        return self.replace(
            height=self.height or _heights(first),
            width=self.width or _widths(first),
            tails=self.tails or _tails(self.shape),
            skew=skew,
        )
