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
WALL = 1e6  # the log likelihood that is lost for each count by which a mean is negative
# A camera's exact density is used for values below DIM photons, if its read noise is below NOISY photons.
DIM = 50.0
NOISY = 5.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def _as_missing(limit: float, mean: float) -> float:
    """The default `log_survival`, under which a saturated value counts as missing."""
    return 0.0


class Noise(Part, abstract=True):
    """The distribution of an observed value given its mean. The decorator `noise` makes one from a function.

    A subclass defines the static method `log_density`. Its fields fill that function's further arguments, and
    may be given priors.

    Example:
        ```python
        class LaplaceNoise(mpp.Noise):
            scale: mpp.Positive = 1.0

            @staticmethod
            def log_density(observed, mean, scale):
                return -abs(observed - mean) / scale - math.log(2 * scale)

            def draw(self, random, mean):
                return random.laplace(mean, self.scale)
        ```
    """

    kind = "noise"
    _takes_parameters: ClassVar[bool] = True
    log_density: ClassVar[Callable[..., float]]
    """The compiled `log_density(observed, mean, ...)`. Terms free of the mean may go in `log_constant`."""
    log_survival: ClassVar[Callable[..., float]] = staticmethod(_as_missing)
    """The compiled `log_survival(limit, mean, ...)` is the log probability of reaching the limit.

    It scores saturated values. Without it they count as missing.
    """

    def arguments(self) -> list[Any]:
        """Return the values of the further arguments of `log_density`."""
        return [getattr(self, name) for name in [*inspect.signature(self.log_density).parameters][2:]]

    def log_constant(self, observed: np.ndarray) -> np.ndarray | float:
        """Return the terms of each value's log density that `log_density` leaves out.

        It is called once for each value of the noise's parameters, not for each move.
        """
        return 0.0

    def pedestal(self) -> float:
        """Return the mean of the data with no background and no objects, such as an offset.

        It is added to the mean, after any link and exposure.
        """
        return 0.0

    def validate_data(self, observed: np.ndarray) -> None:
        """Raise `InputError` for values that this noise cannot give. It is called before a run."""

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray | None:
        """Return new data of the shape of `mean`, or None if the run is to have no predictive checks."""
        return None


def noise(
    log_density: Callable | None = None, *, draw: Callable | None = None, log_survival: Callable | None = None
) -> Any:
    """Make a noise from a normalised `log_density(observed, mean, ...)`, which is compiled.

    The further arguments of all three functions become the noise's fields.

    Args:
        log_density: the log density of one observed value given its mean.
        draw: `draw(random, mean, ...)` makes new data from an array of means with a NumPy generator. Without
            it a run has no predictive checks.
        log_survival: `log_survival(limit, mean, ...)` is the log probability of reaching the limit. Without
            it saturated values count as missing.

    Returns:
        A `Noise` to give to a signal, or a decorator that makes one.

    Example:
        >>> @noise(draw=lambda random, mean, scale: random.laplace(mean, scale))
        ... def two_sided(observed, mean, scale=1.0):
        ...     return -abs(observed - mean) / scale - math.log(2 * scale)
        >>> two_sided(scale=2.0).scale
        2.0
    """

    def decorate(function: Callable) -> Any:
        members: dict[str, object] = {"log_density": staticmethod(function)}
        functions = [(function, 2)]
        if log_survival:
            members["log_survival"] = staticmethod(log_survival)
            functions.append((log_survival, 2))
        if draw:
            wanted = list(inspect.signature(draw).parameters)[2:]
            # This lambda's name and closure are part of a stored run's identity.
            members["draw"] = lambda self, *first: draw(*first, *[getattr(self, name) for name in wanted])
            functions.append((draw, 2))
        fields = fields_of(*functions)
        base = subclass_with(Noise, function.__name__, function.__module__, members)
        return define_part(base, function.__doc__, fields)

    return decorate(log_density) if log_density else decorate


def below_zero(mean: float) -> float:
    """Return a steep penalty for a negative mean. It is finite, so a chain that starts there can leave."""
    return WALL * mean if mean < 0.0 else 0.0


def _counts(observed: float, mean: float) -> float:
    """Return the Poisson log probability, without the log factorial."""
    positive = mean if mean > LEAST_MEAN else LEAST_MEAN
    wall = -WALL * mean  # as `below_zero`, in fewer steps
    return observed * math.log(positive) - (positive if positive > wall else wall)


def _at_least(count: float, mean: float) -> float:
    """Return the log probability of at least this Poisson count: the regularised incomplete gamma function.

    It sums the upper or the lower tail, whichever has falling terms.
    """
    mean = max(mean, LEAST_MEAN)
    log_probability = _counts(count, mean) - math.lgamma(count + 1.0)
    term = 1.0
    k = 1
    if mean < count + 1.0:
        total = 1.0
        while term > 1e-16 * total:
            term *= mean / (count + k)
            total += term
            k += 1
        return log_probability + math.log(total)
    total = 0.0
    while term > 1e-16 * total and k <= count:
        term *= (count + 1 - k) / mean
        total += term
        k += 1
    return math.log1p(-math.exp(log_probability) * total)


def _log_factorials(counts: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln

    return gammaln(counts + 1)


class PoissonNoise(Noise):
    """Poisson noise, for counts of photons or of anything else. Its name is `poisson`."""

    type_name = "poisson"
    log_density = staticmethod(_counts)
    log_survival = staticmethod(_at_least)

    def log_constant(self, observed: np.ndarray) -> np.ndarray | float:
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
    """In dim light, where `_shifted` is biased, this sums over the true number of photons instead."""
    photons = gain * (observed - offset)
    rate = max(gain * (mean - offset), LEAST_MEAN)
    if not (photons < DIM and read_noise < NOISY):
        return _shifted(observed, mean, gain, offset, read_noise)
    sd = max(read_noise, min(gain, 1.0) / math.sqrt(12.0), 0.1)  # rounding to whole values blurs too
    first = max(math.floor(photons - 5 * sd), 0)
    last = max(math.ceil(photons + 5 * sd), 0) + 1
    # Each term is the one before times a ratio of Poisson probabilities and a ratio of normal densities.
    normal_ratio = math.exp((photons - first - 0.5) / sd**2)
    decay = math.exp(-1 / sd**2)
    term = total = 1.0
    for count in range(first + 1, last + 1):
        term *= normal_ratio * min(rate, 1e4) / count  # a higher rate is hopeless anyway, and would overflow
        total += term
        normal_ratio *= decay
    scale = total / (sd * math.sqrt(2 * math.pi))
    log_first_term = _counts(first, rate) - math.lgamma(first + 1.0) - 0.5 * ((photons - first) / sd) ** 2
    return log_first_term + math.log(scale) + below_zero(gain * (mean - offset))


class CameraNoise(Noise):
    """The photon noise and read noise of a camera. Its name is `camera`.

    The number of photons is `gain` x (value - `offset`). The signal and the background are in the file's
    counts above the offset.

    Attributes:
        gain: the photons in one count.
        offset: the value of a pixel that gets no light.
        read_noise: the standard deviation of the normal read noise, in photons.

    Example:
        >>> CameraNoise(gain=0.5, offset=100, read_noise=1.5).gain
        0.5
    """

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

    def log_constant(self, observed: np.ndarray) -> np.ndarray | float:
        photons = self.gain * (observed - self.offset)
        log_factorials = _log_factorials(np.maximum(photons + self.read_noise**2, 0.0))
        if 0 < self.read_noise < NOISY:  # `_convolved` has included those of the dim values
            log_factorials = np.where(photons < DIM, 0.0, log_factorials)
        return math.log(self.gain) - log_factorials

    def pedestal(self) -> float:
        return self.offset + ABOVE_ROUNDING

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        photons = random.poisson((self.gain * (mean - self.offset)).clip(0, 1e18))
        return random.normal(photons, self.read_noise) / self.gain + self.offset


class ScaledNoise(Noise, abstract=True):
    """Noise with a scale. If the data have errors, a point's scale is hypot(`sigma` x error, `jitter`).

    Attributes:
        sigma: the scale, or the factor by which each point's error is multiplied.
        jitter: a further scale, added to the errors in quadrature.
    """

    sigma: Positive = 1.0
    jitter: NonNegative | None = None

    @property
    def needs_errors(self) -> bool:
        """Whether the noise has no scale unless the data have errors."""
        return self.jitter is not None or "sigma" not in self.model_fields_set

    def relative_scales(self, errors: np.ndarray) -> np.ndarray:
        """Return each point's scale, in units of `sigma`."""
        return np.hypot(errors, self.jitter / self.sigma) if self.jitter else errors


class NormalNoise(ScaledNoise):
    """Independent normal noise. Its name is `normal`.

    Attributes:
        sigma: the standard deviation or, if the data have errors, the factor that multiplies them.
        jitter: a further standard deviation, added to the errors in quadrature.

    Example:
        ```python
        noise = mpp.NormalNoise(sigma=mpp.parameter("noise", mpp.HalfNormal(2)))
        ```
    """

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

    def log_constant(self, observed: np.ndarray) -> np.ndarray | float:
        return -math.log(self.sigma * math.sqrt(2 * math.pi))

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return random.normal(mean, self.sigma)


def _student_scale(nu: float) -> float:
    return math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(math.pi) / 2


class StudentNoise(ScaledNoise):
    """Independent noise from Student's t distribution, which is robust to outliers. Its name is `student_t`.

    Attributes:
        sigma: the scale or, if the data have errors, the factor that multiplies them.
        jitter: a further scale, added to the errors in quadrature.
        nu: the degrees of freedom. The fewer, the heavier the tails.
    """

    type_name = "student_t"
    nu: Positive = 4.0

    @staticmethod
    def log_density(observed: float, mean: float, sigma: float, nu: float) -> float:
        return -(nu + 1) / 2 * math.log(1.0 + (observed - mean) ** 2 * (1 / (nu * sigma**2)))

    @staticmethod
    def log_survival(limit: float, mean: float, sigma: float, nu: float) -> float:
        """Return the log probability of reaching the limit, by Gauss-Legendre quadrature.

        The angle whose cotangent is t / sqrt(nu) has a density proportional to its sine to the power nu - 1.
        """
        angle = math.atan2(sigma * math.sqrt(nu), abs(limit - mean))
        total = 0.0
        for k in range(len(_NODES)):
            root = (1 + _NODES[k]) / 2
            total += _WEIGHTS[k] * root * (math.sin(angle * root * root) / math.sin(angle)) ** (nu - 1)
        log_tail = _student_scale(nu) + math.log(angle * total) + (nu - 1) * math.log(math.sin(angle))
        return log_tail if limit > mean else math.log1p(-math.exp(log_tail))

    def log_constant(self, observed: np.ndarray) -> np.ndarray | float:
        return _student_scale(self.nu) - math.log(self.sigma * math.sqrt(self.nu))

    def draw(self, random: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return mean + self.sigma * random.standard_t(self.nu, mean.shape)


class Events(Noise):
    """The data are a table of events from a Poisson process whose rate is the mean. Its name is `events`.

    Example:
        ```python
        @mpp.signal(noise="events", reach=4, background=0.1)
        def rate(a, x):
            return a.height * math.exp(-((x - a.x) ** 2) / 2)
        ```
    """

    @staticmethod
    def log_density(observed: float, mean: float) -> float:
        return math.log(mean if mean > LEAST_MEAN else LEAST_MEAN)
