"""The order in which a pilot run estimates drifting noise, between its sweeps.

The objects and the baseline are rivals for whatever is unexplained, and the first to take it keeps it. So the
error of shape starts loose, and the baseline takes what lies away from the objects. As that error tightens,
what lies beneath them becomes further objects, the plainest first.
"""

from collections import deque

import numpy as np

from mppkit.observations.drift.estimate import Drift, Scales
from mppkit.observations.drift.noise import DriftingNoise

ROUNDS = 48
# The errors of shape against which the baseline and the noise are judged. In the first rounds the objects are
# guesses, which may lack a whole shoulder, and so that error also reaches further.
GUESSED_ROUNDS = 4
GUESSED_ERROR = 0.5
GUESSED_REACH = 2.5
LOOSE_ROUNDS = 24
LOOSE_ERROR = 0.1
TIGHTENING = 0.85  # in each round
# A crowd would pass for filtered noise, so that is first taken for white. Faint objects then stand in for it,
# and broad ones for the baseline. So after these rounds both scales are raised, to shake those off, and fall
# slowly.
WHITE_ROUNDS = 10
SHAKE = 4.0
THICKEST_CARPET = 0.02  # of the values' range: objects that lie everywhere and are no higher may be the noise
FIRST_STIFFNESS = 1.5  # in spreads of an object, during the white rounds
STIFFNESS = 0.6  # in spreads of an object, after them
SPIKY = 1.3  # steps: objects that spread less look like spikes, and so get the first pick of them
STIFFEST = 0.04  # of the curve
AVERAGED_ROUNDS = 8
CAUTION = 2.0  # the objects have been fitted to some of their shape's error, so the rest understates it
# At this height over the noise, any real shape shows as wrong, and each fragment only uncovers the next.
SHAPE_LIMITED = 3000.0
LIMITED_ERROR = 3.0  # the error of shape at that height, in units of the noise's `relative`


class Rounds:
    """Improves an estimate of the drift, one round at a time."""

    def __init__(self, drift: Drift, noise: DriftingNoise) -> None:
        self._drift = drift
        self._noise = noise
        self._round = 0
        # One draw's own errors would pass for errors of shape, so several are averaged.
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=AVERAGED_ROUNDS)

    def improve(self, signal: np.ndarray, residuals: np.ndarray, spread: float) -> None:
        """Make one round. The arguments are those of `Drift.follow`."""
        drift = self._drift
        self._recent.append((signal, residuals))
        later_half = list(self._recent)[-1 - self._round // 2 :]
        signal, residuals = np.mean(later_half, axis=0)
        before = drift.scales
        stiffness = spread * (FIRST_STIFFNESS if self._round < WHITE_ROUNDS else STIFFNESS)
        drift.stiffness = max(min(stiffness, STIFFEST * len(signal)), 1.0)
        if self._round < GUESSED_ROUNDS:
            drift.follow(signal, residuals, GUESSED_REACH * spread)
            self._fit_departures(GUESSED_ERROR, with_breaks=spread > SPIKY)
        drift.follow(signal, residuals, spread)
        if self._round >= GUESSED_ROUNDS:
            self._fit_departures(LOOSE_ERROR)
        is_loose = self._round < LOOSE_ROUNDS
        drift.change(relative=LOOSE_ERROR if is_loose else max(self._noise.relative, self._least_error()))
        self._fit_noise_and_roughness(before, signal)
        drift.fit_levels()
        drift.fit_rise()
        seen = min(CAUTION * drift.shape_error(self._noise.relative), self._noise.relative)
        # Were it to drop at once, passing fragments that had hidden it would stay for good.
        drift.change(relative=max(seen, LOOSE_ERROR * TIGHTENING**self._round, self._least_error()))
        self._round += 1

    def _fit_departures(self, shape_error: float, with_breaks: bool = True) -> None:
        """Fit the breaks and the rough stretches. In the first round they take turns with the scales."""
        is_first = self._round == 0
        self._drift.change(relative=shape_error)
        for _ in range(3 if is_first else 1):
            if is_first:
                self._fit_scales()
            if with_breaks:
                self._drift.fit_breaks()
            self._drift.fit_stretches()

    def _fit_noise_and_roughness(self, before: Scales, signal: np.ndarray) -> None:
        drift = self._drift
        was_white = self._drift.bin == 1
        if self._round >= WHITE_ROUNDS:
            drift.fit_bin()
        if was_white and drift.bin > 1:  # the baseline has been following the noise
            drift.change(slope=0.0, curvature=0.0)
            self._fit_scales()
        self._fit_scales()
        noise = drift.scales.noise
        curvature = drift.scales.curvature
        if self._round == WHITE_ROUNDS:
            drift.change(curvature=curvature * SHAKE)
            if drift.bin > 1:
                carpet = min(float(np.median(np.abs(signal))), THICKEST_CARPET)
                drift.change(noise=max(noise * SHAKE, carpet))
        elif self._round > WHITE_ROUNDS:
            drift.change(
                noise=max(noise, TIGHTENING * before.noise),
                curvature=max(curvature, TIGHTENING * before.curvature),
            )

    def _fit_scales(self) -> None:
        if self._noise.grows:
            self._drift.fit_growth()
        for name in "noise", "curvature", "slope":
            self._drift.fit_scale(name)

    def _least_error(self) -> float:
        share = min(self._drift.heights_over_noise().max() / SHAPE_LIMITED, 1.0)
        return LIMITED_ERROR * self._noise.relative * share**2
