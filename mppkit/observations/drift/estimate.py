"""Estimates of a curve's noise and baseline by maximum likelihood, given its objects."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.observations.drift.breaks import Stretch, improved_breaks, improved_stretches, without_bumps
from mppkit.observations.drift.kalman import COLUMNS, CURVATURE, LEVEL, NOISE, SHAPE, SLOPE
from mppkit.observations.drift.smoother import WORTH, cost_of, informations_of, pulls_of, smoothed

FINEST = 1e-4  # the least noise, over the values' range
SHAPE_CORRELATION = 0.6  # the correlation length of the shape's error, over the objects' spread
SMOOTHING = 5  # rows over which the level is first taken, for the noise's sake
FEWEST_BINS = 24
SHORTEST_BIN = 6
GROWTHS = 0.3, 300.0  # the range in which `Scales.growth` is sought
UNSEEN = 1e12  # the variance of a value that is to count for nothing


@dataclass(frozen=True)
class Scales:
    """Standard deviations, in units of the values' range.

    Attributes:
        noise: the geometric mean sd of a white noise that hides objects as well as the real noise does.
        growth: the sd that the noise gains at the top of the curve, over its sd at the foot.
        slope: the sd of the kicks to the baseline's slope, over a typical step along x.
        curvature: the sd of the kicks to its curvature.
        relative: the sd of the error of the objects' shape, as a share of their signal.
    """

    noise: float
    growth: float = 0.0
    slope: float = 0.0
    curvature: float = 0.0
    relative: float = 0.0


def _is_filtered(noise: np.ndarray, low: int, high: int) -> bool:
    """Return whether the noise's differences of a `high` order are too small for white noise.

    They are compared with those of a `low` order.
    """

    def size(order: int) -> float:
        sizes = np.sort(np.abs(np.diff(noise, order)))
        return sizes[: int(0.9 * len(sizes))].mean() / math.sqrt(math.comb(2 * order, order))

    return size(low) > (1 + 4 / math.sqrt(len(noise))) * size(high)


class Drift:
    """An estimate of a curve's noise and baseline. Each `fit_` method improves one part, and holds the rest.

    Attributes:
        scales: the standard deviations of the noise, the baseline's kicks and the shape's error.
        breaks: variances, nearly all 0, that are added to the filter's.
        stretches: the places where the baseline is rougher.
        sizes: the height of the objects' signal near each row.
        lowest: the lowest of the values, less any background that the signal has of its own.
        rise: the step of the baseline beneath the objects, for each unit of their area.
        stiffness: apart from its breaks and stretches, the baseline is smooth over at least so many steps.
        bin: the noise is measured in the means of so many rows, which an instrument's filter leaves alone.
    """

    def __init__(self, kalman: Bundle, values: np.ndarray, errors: np.ndarray, rounding: float) -> None:
        """The values have a range of 1 or less, and the errors a geometric mean of 1."""
        from scipy.ndimage import median_filter

        self.kalman = kalman
        self._errors = errors
        self._least_noise = max(rounding, FINEST)
        self._steps_before = np.append(1.0, kalman.steps[:-1])
        self._measured = values
        self._set_levels(median_filter(values, SMOOTHING, mode="mirror"))
        self.breaks = np.zeros((len(values), COLUMNS))
        self.stretches: list[Stretch] = []
        self.rise = 0.0
        self.bin = 1
        self.stiffness = 1.0
        self._within_bins = np.zeros(len(values))
        differences = np.abs(np.diff(values, prepend=values[0])) / errors
        self.scales = Scales(max(float(np.median(differences)), FINEST))
        self.follow(np.zeros(len(values)), values, 1.0)

    def follow(self, signal: np.ndarray, residuals: np.ndarray, spread: float) -> None:
        """Take the objects' signal, the residuals that it leaves, and a typical object's spread in steps."""
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        self._spread = spread
        self.lowest = float(np.min(signal + residuals))
        self._median_height = float(np.median(signal + residuals)) - self.lowest
        self._centre = float(np.median(residuals))
        self._residuals = residuals - self._centre
        self._areas = np.cumsum(signal * self._steps_before)
        rows = 2 * round(spread) + 1
        self.sizes = uniform_filter1d(maximum_filter1d(np.abs(signal), rows), rows).clip(FINEST)
        decays = np.exp(-self.kalman.steps / (SHAPE_CORRELATION * spread))
        self.kalman.decays[:] = decays * np.append(self.sizes[1:], 0) / self.sizes
        self._misfits = self.sizes**2 * (1 - np.append(0, decays[:-1]) ** 2)

    def fit_levels(self) -> None:
        """Set the levels, with which the noise grows, from the fit.

        If they came from the values, an object would raise the noise that it hides in.
        """
        self.prepare()
        self._set_levels(self._measured - smoothed(self.kalman, self._values)[:, NOISE])

    def _set_levels(self, levels: np.ndarray) -> None:
        self._levels = (levels - np.quantile(levels, 0.05)).clip(0)

    def baseline(self) -> np.ndarray:
        """Return the baseline's posterior mean. Call `prepare` first."""
        return self.offsets + smoothed(self.kalman, self._values)[:, LEVEL]

    @property
    def offsets(self) -> np.ndarray:
        """The part of the baseline that does not drift."""
        return self._centre + self.rise * self._areas

    @property
    def _values(self) -> np.ndarray:
        return self._residuals - self.rise * self._areas

    def _noise_variances(self, scales: Scales) -> np.ndarray:
        growing = 1 + scales.growth**2 * self._levels
        variances = self._errors**2 * growing * (scales.noise**2 / np.exp(np.log(growing).mean()))
        return np.maximum(variances, self._least_noise**2)

    def _set_variances(self, scales: Scales) -> None:
        variances = self.kalman.variances
        variances[:] = self.breaks
        variances[:, SLOPE] += scales.slope**2 * self._steps_before
        variances[:, CURVATURE] += scales.curvature**2 * self._steps_before
        variances[:, SHAPE] += scales.relative**2 * self._misfits
        variances[:, NOISE] += self._noise_variances(scales)
        for stretch in self.stretches:
            stretch.add_to(variances)
        length = max(self.kalman.steps.sum(), 1.0)
        variances[0, [LEVEL, SLOPE, CURVATURE]] += (10 / length) ** np.array([0, 2, 4])  # a vague start

    def prepare(self) -> None:
        """Make the filter ready for this estimate."""
        self._set_variances(self.scales)
        informations_of(self.kalman)

    def constant(self) -> float:
        """Return minus the log likelihood, less half the chi-square. Call `prepare` first."""
        count = len(self._residuals)
        return cost_of(self.kalman, np.zeros(count)) + count * math.log(math.tau) / 2

    def precisions(self) -> np.ndarray:
        """Return each value's rough precision, for features as broad as the objects. Call `prepare` first."""
        misfits = (self.scales.relative * self.sizes) ** 2 * SHAPE_CORRELATION * self._spread
        return 1 / (self.kalman.variances[:, NOISE] + misfits)

    def slacks(self) -> np.ndarray:
        """Return how far below `lowest` each residual may well lie. Call `prepare` first.

        Wings can lift the whole curve off its baseline, but then most of the curve stands high too.
        """
        errors = np.sqrt(self.kalman.variances[:, NOISE] + (self.scales.relative * self.sizes) ** 2)
        return self._median_height + 3 * errors

    def heights_over_noise(self) -> np.ndarray:
        """Return the height of the objects' signal near each row, in units of the noise."""
        return self.sizes / np.sqrt(self._noise_variances(self.scales) / self.bin)

    def change(self, **scales: float) -> None:
        """Set some of the `scales`."""
        self.scales = replace(self.scales, **scales)

    def fit_bin(self) -> None:
        """Set `bin` to 1 for white noise, and else to a few times its correlation length.

        It is never much longer than an object.
        """
        self.prepare()
        noise = smoothed(self.kalman, self._values)[:, NOISE]
        spreads = np.sqrt(self.kalman.variances[:, NOISE])
        scores = (noise / spreads).clip(-4, 4)
        longest = int(min(max(2 * self._spread, SHORTEST_BIN), len(noise) / FEWEST_BINS))
        self.bin = 1
        # The baseline and faint objects may have taken its slower part, so the residuals are asked too.
        if longest > 1 and (_is_filtered(scores, 0, 4) or _is_filtered(self._values / spreads, 4, 8)):
            products = np.array([scores[lag:] @ scores[:-lag] for lag in range(1, longest)])
            correlations = products / (scores @ scores)
            length = 3 + 6 * correlations[np.logical_and.accumulate(correlations > 0)].sum()
            self.bin = min(max(round(length), SHORTEST_BIN), longest)
        bins = np.arange(len(noise)) // self.bin
        weights = 1 / self.kalman.variances[:, NOISE]
        bin_means = np.bincount(bins, weights * noise) / np.bincount(bins, weights)
        self._within_bins = noise - bin_means[bins]

    def fit_scale(self, name: str, most: float = 1.0) -> None:
        """Fit one of the `scales`. One that the model can do without is 0 unless it gains enough."""
        from scipy.optimize import minimize_scalar

        values = self._values - self._within_bins
        before = self.scales
        starts = np.arange(0, len(values), self.bin)
        middles = np.minimum(starts + self.bin // 2, len(values) - 1)
        low, high = {
            "noise": (FINEST, 1.0),
            "slope": (before.noise * len(values) ** -2.0, before.noise / self.stiffness**2),
            "curvature": (before.noise * len(values) ** -2.5, before.noise / self.stiffness**3),
            "relative": (FINEST / 10, most),
        }[name]

        def cost(log_scale: float) -> float:
            """Return minus the log likelihood of the bins' means."""
            self._set_variances(replace(before, **{name: math.exp(log_scale)}))
            if self.bin > 1:
                variances = self.kalman.variances[:, NOISE]
                of_means = 1 / np.add.reduceat(1 / variances, starts)
                variances[:] = UNSEEN
                variances[middles] = of_means
            return cost_of(self.kalman, values)

        tolerance = 0.01 if name == "noise" else 0.2
        best = minimize_scalar(cost, bounds=np.log([low, max(high, low)]), options={"xatol": tolerance})
        found = best.x
        if name == "curvature":
            # The roughest that is plausible, lest broad objects stand in for the baseline.
            while found < math.log(high) and cost(found + 0.4) < best.fun + 1:
                found += 0.4
        elif name == "noise" and self.bin > 1:  # the bins are few, and their means miss some of it
            found += 1 / math.sqrt(len(starts))
        elif name != "noise" and best.fun > cost(-math.inf) - WORTH:
            found = -math.inf
        self.scales = replace(before, **{name: math.exp(found)})

    def fit_growth(self) -> None:
        """Fit the noise's growth, from differences of so high an order that no error of shape shows."""
        from scipy.optimize import minimize_scalar

        self.prepare()
        states = smoothed(self.kalman, self._values)
        scores = np.where(self.breaks[:, NOISE] > 0, 0.0, states[:, NOISE]) + states[:, SHAPE]
        squares = (np.diff(scores, 4) / self._errors[2:-2]) ** 2 + self._least_noise**2
        levels = self._levels[2:-2]

        def cost(log_growth: float) -> float:
            """Neighbouring differences overlap, so each counts for a third."""
            variances = 1 + math.exp(2 * log_growth) * levels
            return (len(levels) * math.log(np.mean(squares / variances)) + np.log(variances).sum()) / 6

        if len(levels):
            best = minimize_scalar(cost, bounds=np.log(GROWTHS), options={"xatol": 0.05})
            self.change(growth=math.exp(best.x) if best.fun < cost(-math.inf) - WORTH else 0.0)

    def shape_error(self, most: float) -> float:
        """Return the root mean square of the misfit beneath the objects, as a share of their signal, or 0.

        The likelihood only decides whether there is any. Misfit is smoother than its model, so the likeliest
        scale would be far too small.
        """
        self.fit_scale("relative", most)
        if not self.scales.relative:
            return 0.0
        self.change(relative=most)
        self.prepare()
        misfit = smoothed(self.kalman, self._values)[:, SHAPE]
        return float(np.linalg.norm(misfit) / np.linalg.norm(self.sizes))

    def fit_rise(self) -> None:
        """Fit `rise` by generalised least squares."""
        self.prepare()
        pulls = pulls_of(self.kalman, self._areas)[:, NOISE]
        information = pulls @ self._areas
        score = pulls @ self._residuals
        is_worth_it = score**2 > 2 * information * (math.log(len(pulls)) + WORTH)
        self.rise = score / information if is_worth_it else 0.0

    def _as_it_is_and_smoother(self) -> list[Scales]:
        """Return the scales and smoother ones, since one break can make the whole baseline seem rough."""
        return [self.scales, replace(self.scales, slope=0.0, curvature=self.scales.curvature / 30)]

    def fit_breaks(self) -> None:
        """Improve the spikes and steps."""
        costs = []
        found = []
        choices = self._as_it_is_and_smoother()
        for scales in choices:
            self._set_variances(scales)
            breaks, price = improved_breaks(self.kalman, self._values, self.breaks)
            costs.append(cost_of(self.kalman, self._values) + price)
            found.append(breaks)
        best = costs.index(min(costs))
        self.breaks = found[best]
        self.scales = choices[best]

    def fit_stretches(self) -> None:
        """Improve the rough stretches."""
        stretches = self.stretches
        self.stretches = []  # so that the variances leave them out
        choices = self._as_it_is_and_smoother()
        variances = []
        for scales in choices:
            self._set_variances(scales)
            variances.append(self.kalman.variances.copy())
        self.stretches, best = improved_stretches(self.kalman, self._values, stretches, variances)
        self.scales = choices[best]
        if self.stretches:
            self.prepare()
            noise = np.sqrt(self._noise_variances(self.scales))
            self.stretches = without_bumps(self.stretches, self.baseline(), noise)
