"""Distributions of an observed value given its mean."""

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mppkit.errors import InputError
from mppkit.parts import Part
from mppkit.parts.fields import Finite, NonNegative, Positive
from mppkit.parts.functions import define_part, fields_of, subclass_with

LEAST_MEAN = 1e-30  # a count where none is expected costs much, but a chain can still work its way out
ABOVE_ROUNDING = 1e-9  # keeps a running mean of no counts clear of what rounding leaves in it
WALL = 1e6  # what each count costs by which a mean is negative
DIM, NOISY = 50.0, 5.0  # in photons
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def _as_missing(limit: float, mean: float) -> float:
    return 0.0


class Noise(Part, abstract=True):
    """The compiled `log_density(observed, mean, ...)` may leave to `log_constant` what is free of the mean.

    `log_survival(limit, mean, ...)` is the log of the chance of reaching the limit, for saturated values.
    Without it they count as missing.
    """

    kind = "noise"
    _takes_parameters: ClassVar[bool] = True
    log_density: ClassVar[Callable[..., float]]
    log_survival: ClassVar[Callable[..., float]] = staticmethod(_as_missing)

    def arguments(self) -> list[Any]:
        """The further ones of `log_density`."""
        return [getattr(self, name) for name in [*inspect.signature(self.log_density).parameters][2:]]

    def log_constant(self, observed: np.ndarray) -> Any:
        return 0.0

    def pedestal(self) -> float:
        """What is observed on average with no background and no objects."""
        return 0.0

    def validate_data(self, observed: np.ndarray) -> None:
        """Raise `InputError` for values that this noise cannot give."""

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray | None:
        """Data for predictive checks. Without them a run has none."""
        return None


def noise(
    log_density: Callable | None = None, *, draw: Callable | None = None, log_survival: Callable | None = None
) -> Any:
    """Noise from a normalised `log_density(observed, mean, ...)`.

    `draw(random, mean, ...)` makes data from an array of means with a NumPy generator. See also `Noise`.
    """

    def decorate(function: Callable) -> Any:
        given = {"log_density": function, "log_survival": log_survival}
        members: dict[str, Any] = {name: staticmethod(f) for name, f in given.items() if f}
        if draw:
            wanted = list(inspect.signature(draw).parameters)[2:]
            members["draw"] = lambda self, *first: draw(*first, *[getattr(self, name) for name in wanted])
        fields = fields_of(*[(f, 2) for f in (function, log_survival, draw) if f])
        return define_part(
            subclass_with(Noise, function.__name__, function.__module__, members), function.__doc__, fields
        )

    return decorate(log_density) if log_density else decorate


def below_zero(mean: float) -> float:
    """The log density that shuts a negative mean out. A chain that starts with one can climb it."""
    return WALL * mean if mean < 0.0 else 0.0


def _counts(observed: float, mean: float) -> float:
    positive = mean if mean > LEAST_MEAN else LEAST_MEAN
    wall = -WALL * mean  # as `below_zero`, in fewer steps
    return observed * math.log(positive) - (positive if positive > wall else wall)


def _at_least(count: float, mean: float) -> float:
    """The regularised incomplete gamma function, by whichever series falls."""
    mean, total, term, k = max(mean, LEAST_MEAN), 1.0, 1.0, 1
    first = _counts(count, mean) - math.lgamma(count + 1.0)
    if mean < count + 1.0:
        while term > 1e-16 * total:
            term *= mean / (count + k)
            total, k = total + term, k + 1
        return first + math.log(total)
    total = 0.0
    while term > 1e-16 * total and k <= count:
        term *= (count + 1 - k) / mean
        total, k = total + term, k + 1
    return math.log1p(-math.exp(first) * total)


def _log_factorials(counts: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln

    return gammaln(counts + 1)


class PoissonNoise(Noise):
    """Counts of photons or of anything else."""

    type_name = "poisson"
    log_density = staticmethod(_counts)
    log_survival = staticmethod(_at_least)

    def log_constant(self, observed: np.ndarray) -> Any:
        return -_log_factorials(observed)

    def pedestal(self) -> float:
        return ABOVE_ROUNDING

    def validate_data(self, observed: np.ndarray) -> None:
        if (observed < 0).any():
            raise InputError(
                f"counts cannot be negative, but one is {observed.min():g}; try `camera` or `normal` noise"
            )

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return random.poisson(mean.clip(0, 1e18))


def _shifted(observed: float, mean: float, gain: float, offset: float, read_noise: float) -> float:
    """The photons plus the read noise's variance count as Poisson (Huang et al., Nature Methods 10, 2013)."""
    shift = read_noise * read_noise - gain * offset
    return _counts(max(gain * observed + shift, 0.0), gain * mean + shift)


def _convolved(observed: float, mean: float, gain: float, offset: float, read_noise: float) -> float:
    """That is biased in dim light, where this sums over the true numbers of photons instead."""
    seen, rate = gain * (observed - offset), max(gain * (mean - offset), LEAST_MEAN)
    if not (seen < DIM and read_noise < NOISY):
        return _shifted(observed, mean, gain, offset, read_noise)
    blur = max(read_noise, min(gain, 1.0) / math.sqrt(12.0), 0.1)  # rounding to whole values blurs too
    first, last = max(math.floor(seen - 5 * blur), 0), max(math.ceil(seen + 5 * blur), 0) + 1
    nearer, decay = math.exp((seen - first - 0.5) / blur**2), math.exp(-1 / blur**2)
    term = total = 1.0
    for count in range(first + 1, last + 1):
        term *= nearer * min(rate, 1e4) / count  # a rate beyond that is hopeless anyway, and would overflow
        total, nearer = total + term, nearer * decay
    scale = total / (blur * math.sqrt(2 * math.pi))
    nearest = _counts(first, rate) - math.lgamma(first + 1.0) - 0.5 * ((seen - first) / blur) ** 2
    return nearest + math.log(scale) + below_zero(gain * (mean - offset))


class CameraNoise(Noise):
    """Photons = `gain` x (value - `offset`), read with a normal noise of `read_noise` photons."""

    type_name = "camera"
    gain: Positive = 1.0
    offset: Finite = 0.0
    read_noise: NonNegative = 0.0

    @property
    def log_density(self) -> Callable[..., float]:  # type: ignore[override]
        return _convolved if self.read_noise else _shifted

    @staticmethod
    def log_survival(limit: float, mean: float, gain: float, offset: float, read_noise: float) -> float:
        shift = read_noise * read_noise - gain * offset
        return _at_least(max(gain * limit + shift, 0.0), gain * mean + shift)

    def log_constant(self, observed: np.ndarray) -> Any:
        seen = self.gain * (observed - self.offset)
        is_whole = np.less(seen, DIM) & (0 < self.read_noise < NOISY)
        return math.log(self.gain) - _log_factorials(np.maximum(seen + self.read_noise**2, 0.0)) * ~is_whole

    def pedestal(self) -> float:
        return self.offset + ABOVE_ROUNDING

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        photons = random.poisson((self.gain * (mean - self.offset)).clip(0, 1e18))
        return random.normal(photons, self.read_noise) / self.gain + self.offset


class ScaledNoise(Noise, abstract=True):
    """Noise of a scale `sigma`, which multiplies each point's error if the data have errors.

    Attributes:
        jitter: a further scale, added to the errors in quadrature.
    """

    sigma: Positive = 1.0
    jitter: NonNegative | None = None

    @property
    def needs_errors(self) -> bool:
        return self.jitter is not None or "sigma" not in self.model_fields_set

    def relative_scales(self, errors: np.ndarray) -> np.ndarray:
        """Of each point, in units of `sigma`."""
        return np.hypot(errors, self.jitter / self.sigma) if self.jitter else errors


class NormalNoise(ScaledNoise):
    """With standard deviation `sigma`, or `sigma` times each point's error."""

    type_name = "normal"

    @staticmethod
    def log_density(observed: float, mean: float, sigma: float) -> float:
        return (observed - mean) ** 2 * (-0.5 / sigma**2)

    @staticmethod
    def log_survival(limit: float, mean: float, sigma: float) -> float:
        z = (limit - mean) / sigma
        if z > 30.0:  # erfc would underflow
            return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)) - 1 / (z * z)
        return math.log(math.erfc(z / math.sqrt(2.0)) / 2)

    def log_constant(self, observed: np.ndarray) -> Any:
        return -math.log(self.sigma * math.sqrt(2 * math.pi))

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return random.normal(mean, self.sigma)


def _student_scale(nu: float) -> float:
    return math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(math.pi) / 2


class StudentNoise(ScaledNoise):
    """Student's t, with `nu` degrees of freedom and scale `sigma`. Outliers do it little harm."""

    type_name = "student_t"
    nu: Positive = 4.0

    @staticmethod
    def log_density(observed: float, mean: float, sigma: float, nu: float) -> float:
        return -(nu + 1) / 2 * math.log(1.0 + (observed - mean) ** 2 * (1 / (nu * sigma**2)))

    @staticmethod
    def log_survival(limit: float, mean: float, sigma: float, nu: float) -> float:
        """The angle whose cotangent is t / sqrt(nu) has a density that goes as its sine to the nu - 1."""
        end, total = math.atan2(sigma * math.sqrt(nu), abs(limit - mean)), 0.0
        for k in range(len(_NODES)):
            root = (1 + _NODES[k]) / 2
            total += _WEIGHTS[k] * root * (math.sin(end * root * root) / math.sin(end)) ** (nu - 1)
        tail = _student_scale(nu) + math.log(end * total) + (nu - 1) * math.log(math.sin(end))
        return tail if limit > mean else math.log1p(-math.exp(tail))

    def log_constant(self, observed: np.ndarray) -> Any:
        return _student_scale(self.nu) - math.log(self.sigma * math.sqrt(self.nu))

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return mean + self.sigma * random.standard_t(self.nu, mean.shape)


class Events(Noise):
    """The data are a table of events, from a Poisson process whose rate is the mean."""

    @staticmethod
    def log_density(observed: float, mean: float) -> float:
        return math.log(mean if mean > LEAST_MEAN else LEAST_MEAN)
