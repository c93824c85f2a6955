"""The running state of a signal with drifting noise."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Functions
from mppkit.loops import filling_loop
from mppkit.observations.drift.estimate import Drift
from mppkit.observations.drift.kalman import COLUMNS, LEVEL, NOISE, SHAPE
from mppkit.observations.drift.rounds import ROUNDS, Rounds
from mppkit.observations.drift.significance import count_of_spreads, set_informations
from mppkit.observations.drift.smoother import simulated, smoothed, values_of
from mppkit.observations.signal_state import Shapes, SignalState
from mppkit.observations.signal_traits import saturation_in
from mppkit.parts import SceneView

# If the error of shape is MISFITS times the noise, two objects are resolved from BLURS times the distance at
# which their sum has a plain dip.
MISFITS = (5.0, 50.0)
BLURS = (0.35, 1.0)
MOST_LAGS = 8
_set_informations = filling_loop(set_informations)


def _rounding(values: np.ndarray) -> float:
    """Return the standard deviation of rounding if the values are whole numbers, or else 0."""
    distinct = np.unique(values)
    if len(distinct) < 2 or (distinct % 1).any():
        return 0.0
    return float(np.diff(distinct).min()) / math.sqrt(12)


def _foreseen(scores: np.ndarray, lags: int) -> np.ndarray:
    """Predict each score from those before it, by an autoregression."""
    past = np.lib.stride_tricks.sliding_window_view(np.pad(scores, (lags, 0)), lags)[:-1]
    return past @ np.linalg.lstsq(past, scores)[0]


class DriftState(SignalState):
    """The running state of a signal with drifting noise. Its mean leaves the baseline out.

    The filter works on the known points, which are neither missing nor saturated, in units of their range.
    """

    calibration_rounds = ROUNDS
    is_guessed = True

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data = scene.data_of(part)
        is_known = data.values < saturation_in(part, data)
        self._points = points = np.flatnonzero(is_known)
        self._places = data.places()[:, 0]
        self._values = data.values[points]
        self._unit = float(np.ptp(self._values)) or 1.0
        count = len(points)
        steps = np.diff(self._places[points], append=self._places[points[-1]])
        self._step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
        tables = {
            "decays": (count,),
            "variances": (count, COLUMNS),
            "gains": (count, COLUMNS),
            "tails": (count, 4, 4),
        }
        kalman = Bundle(steps=steps / self._step, **{name: np.zeros(shape) for name, shape in tables.items()})
        at_points = "offsets", "floors", "per_slack", "baseline", "precisions", "misfits"
        calibrated: Shapes = {
            **tables,
            **dict.fromkeys(at_points, count),
            "informations": (count_of_spreads(count), count),
            **dict.fromkeys(("constant", "noise", "shape_error", "bin"), 1),
        }
        super().__init__(
            scene,
            part,
            functions,
            kept={"pulls": count, "residuals": count},
            calibrated=calibrated,
            kalman=kalman,
            known=points,
            known_before=np.r_[0, np.cumsum(is_known)],
            least_snr=float(part.noise.least_snr),
            per_unit=1 / self._unit,
        )
        for name in tables:  # the filter is to work in the chain's memory
            setattr(kalman, name, getattr(self.bundle, name))
        errors = np.ones(count) if data.errors is None else data.errors[points]
        errors = errors / np.exp(np.log(errors).mean())
        self._drift = Drift(kalman, self._values / self._unit, errors, _rounding(self._values) / self._unit)
        self._rounds = Rounds(self._drift, part.noise)
        self._publish()

    def _residuals(self) -> np.ndarray:
        return (self._values - self._mean[self._points]) / self._unit

    def calibrate(self) -> None:
        signal = (self._mean - self._baseline)[self._points] / self._unit
        self._rounds.improve(signal, self._residuals(), self.bundle.lengths[0] / self._step)
        self._publish()

    def _publish(self) -> None:
        """Hand the estimate to the compiled side."""
        part = self.bundle
        drift = self._drift
        drift.prepare()
        part.constant[0] = drift.constant() + len(self._points) * math.log(self._unit)
        _set_informations(part.kalman, np.zeros(len(self._points)), part.informations)
        part.offsets[:] = drift.offsets
        slacks = drift.slacks()
        part.floors[:] = drift.lowest - slacks - drift.offsets
        part.per_slack[:] = 1 / slacks
        part.baseline[:] = drift.baseline()
        part.precisions[:] = drift.precisions()
        part.misfits[:] = drift.scales.relative * drift.heights_over_noise()
        part.noise[0] = drift.scales.noise * self._unit
        part.shape_error[0] = drift.scales.relative
        part.bin[0] = drift.bin

    def _follow_noise(self, noise: object) -> None:
        """The compiled side has the whole likelihood."""

    def summaries(self) -> dict[str, float]:
        return {"noise": self.bundle.noise[0], "shape_error": self.bundle.shape_error[0]}

    def blurs(self, places: np.ndarray) -> np.ndarray:
        misfits = np.interp(places[:, 0], self._places[self._points], self.bundle.misfits)
        return np.interp(np.log(misfits.clip(1)), np.log(MISFITS), BLURS)

    def _at_all_points(self, values: np.ndarray) -> np.ndarray:
        """Return values of the known points in the data's units, interpolated at the other points."""
        filled = np.interp(self._places, self._places[self._points], values)
        filled[self._points] = values
        return filled * self._unit

    def draw_background(self, random: np.random.Generator, given_data: bool) -> None:
        """Draw the baseline by Durbin and Koopman's simulation smoother (Biometrika 89, 2002)."""
        part = self.bundle
        states = simulated(part.kalman, random)
        if given_data:
            states += smoothed(part.kalman, self._residuals() - part.offsets - values_of(states))
        baseline = self._at_all_points(states[:, LEVEL] + part.offsets)
        self._baseline += baseline
        self._mean += baseline + self._at_all_points(states[:, SHAPE])
        spreads = np.sqrt(part.variances[:, NOISE])
        scores = states[:, NOISE] / spreads
        foreseen = np.zeros(len(scores))
        if part.bin[0] > 1:
            # The noise was filtered, so it is judged by what the values before could not tell.
            foreseen = _foreseen(scores, MOST_LAGS) * spreads
            spreads = spreads * np.std(scores - foreseen / spreads)
        self._centres = self._mean + self._at_all_points(foreseen)
        self._spreads = self._at_all_points(spreads)

    def forecast(self) -> tuple[np.ndarray, np.ndarray]:
        return self._centres, self._spreads

    def log_likelihoods(self) -> np.ndarray:
        """Return each value's log likelihood, given the drawn baseline and the earlier values."""
        from scipy.stats import norm

        log_densities = norm.logpdf(self._observed, self._centres, self._spreads)
        return np.where(self._observed < math.inf, log_densities, 0.0)
