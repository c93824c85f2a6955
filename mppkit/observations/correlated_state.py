"""One chain's side of a signal with correlated noise: the filter's weights, the level, and their updates."""

from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Functions
from mppkit.engine.storage import Storage
from mppkit.observations.form import SPREADS_PER_CELL
from mppkit.observations.levels import LEVEL_SIGMA, Levels
from mppkit.observations.signal_state import SignalState
from mppkit.observations.trial import trial_of
from mppkit.observations.whitening import LAGS_AT_ONCE, new_box, squared_scale, whitened_scoring
from mppkit.parts import SceneView
from mppkit.parts.view import sides_of

WEIGHT_SIGMA = 1.0  # of the filter's weights, a priori
# White noise is less easily taken for objects, so only so much of it counts against one: where it is all the
# noise, and where a texture has all of the broad variation.
WHITE_SHARES = 0.38, 0.65
UNKNOWN_SHAPE = 0.1  # a relative error at which the shape tells nothing of blends, however faint
RAYLEIGH = 1.4  # where the shape is in doubt, a dip must be plain
EDGE_POWER = 4.0
POINTS_AT_ONCE = 8192
_evaluate_all = whitened_scoring(True).evaluate_all


def _rescore(move: Any, part: Any) -> float:
    """Compiled: the log densities for another noise, about the same mean."""
    return _evaluate_all(trial_of(move, part), part)


_rescore.vectorises = True  # type: ignore[attr-defined]


def _least_variance(values: np.ndarray) -> float:
    """Sparse counts are mostly equal, and a density could shrink onto them. So it spans half a step."""
    distinct = np.unique(values[np.isfinite(values)])
    if (distinct % 1).any():
        return 0.0
    return float(np.diff(distinct).min() if len(distinct) > 1 else 1.0) ** 2 / 4


class CorrelatedState(SignalState):
    """Its unknowns are the filter's weights, the coefficients of the level, and any spline's.

    Objects are measured against a reference: the noise as it was when `calibrate` was last called. Were it
    the present noise, each faint object would lower the bar for the next.
    """

    may_be_texture = True

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data, noise = scene.data_of(part), part.noise
        self._shape = (1, 1, *data.values.shape)[-3:]
        self._lags = noise.lags(self._shape)
        self._longest_lag = int(noise.order)
        self._is_known = (data.values < part.saturation_in(data)).reshape(self._shape)
        self._levels = Levels(self._shape, noise.spacing, self._missing_past())
        spare = -len(self._lags) % LAGS_AT_ONCE
        gains = tuple(2 * self._longest_lag + 1 if side > 1 else 1 for side in self._shape)
        at_points = ("beneath", "innovations", "levels", "scales", "sums", "reference_precisions")
        super().__init__(
            scene,
            part,
            functions,
            dict.fromkeys(at_points, data.values.size)
            | {"response": 1, "reference_share": 1, "reference_lengths": 3, "reference_gains": gains},
            {
                "weights": len(self._lags) + spare,
                "level_coefficients": self._levels.size,
            },
            sides=self._shape[::-1],
            order=self._longest_lag,
            floor=_least_variance(data.values),
            gaps=np.flatnonzero(~self._is_known),
            gaps_before=np.r_[0, np.cumsum(~self._is_known)],
            lags=np.pad(self._lags, [(0, spare), (0, 0)]),
        )
        self._weights = self.bundle.weights[: len(self._lags)]
        if data.errors is None:
            self.bundle.inverse_errors = self._in_order(np.ones(data.values.size))
        self._latest_levels: tuple[bytes, np.ndarray] = b"", np.zeros(0)
        self.bundle.lengths[:] = self.form.cell_side / SPREADS_PER_CELL  # until it is first recomputed
        self._follow_noise(noise)
        self._follow_unknowns()
        self.calibrate()

    def fields(self, part: Any) -> dict[str, Any]:
        noise = part.noise
        per_photon = 1 / noise.gain if noise.gain else 0.0
        return super().fields(part) | {"per_photon": per_photon, "relative": float(noise.relative)}

    def _new_trial(self, signal: Any, n_points: int, n_rows: int, longest: int) -> Bundle:
        return new_box(self._shape[::-1], self._longest_lag, is_blank=not n_points)

    def _shifted(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values amid zeros, flattened, and how far back in that array each lag lies."""
        margins = [(self._longest_lag, self._longest_lag) if side > 1 else (0, 0) for side in self._shape]
        wide = np.pad(values.reshape(self._shape), margins)
        return wide.ravel(), self._lags @ (np.array(wide.strides) // wide.itemsize)

    def _missing_past(self) -> np.ndarray:
        """For each point, the share of those before it that have no residual. Near ones count most."""
        if not len(self._lags):
            return np.zeros(self._shape)
        known, backs = self._shifted(self._is_known.astype(float))
        points = np.flatnonzero(self._shifted(np.ones(self._shape))[0])
        nearness = 1 / (self._lags**2).sum(axis=1)
        present = sum(near * known[points - back] for near, back in zip(nearness, backs, strict=True))
        return (1 - present / nearness.sum()).reshape(self._shape)

    def _follow_unknowns(self) -> None:
        part = self.bundle
        if (key := part.level_coefficients.tobytes()) != self._latest_levels[0]:
            self._latest_levels = key, self._levels.squares(part.level_coefficients).ravel()
        part.levels[:] = self._latest_levels[1]
        part.response[0] = max(abs(1 - self._weights.sum()), 0.3)

    def _begin_mean(self, storage: Storage) -> float:
        average = super()._begin_mean(storage)
        self.bundle.beneath[:] = self._mean
        self._follow_unknowns()
        return average

    def calibrate(self) -> None:
        from scipy.ndimage import grey_opening, uniform_filter

        part, noise = self.bundle, self.reading.part.noise
        lags, weights = np.vstack([[0, 0, 0], self._lags]), np.r_[1.0, -self._weights]
        gaps = np.minimum(np.abs(lags[:, None] - lags), np.array(part.reference_gains.shape) - 1)
        part.reference_gains[:] = 0.0
        np.add.at(part.reference_gains, tuple(gaps.reshape(-1, 3).T), np.outer(weights, weights).ravel())
        part.reference_share[0] = np.interp(self._weights.sum(), (0, 1), WHITE_SHARES)
        is_seen = ~np.isnan(part.observed).reshape(self.form.data.values.shape)
        # The smoothing that correlates noise has fewer pixels to average at an edge, and leaves more there.
        power = 2 + EDGE_POWER * float(np.clip(self._weights.sum(), 0, 1))
        seen = uniform_filter(is_seen.astype(float), 5, mode="constant").ravel().clip(0) ** power
        # The wings of a bright object are noise to a faint one, but its own light is not.
        lengths = self._lengths_in_points()
        part.reference_lengths[: len(lengths)] = lengths
        sizes = 2 * np.ceil(2.5 * lengths[::-1]).astype(int) + 1
        wings = grey_opening(np.abs(part.mean - part.beneath).reshape(is_seen.shape), sizes).ravel()
        # Student's t tells the mean as well as a normal law whose variance is larger by this.
        variances = self._scales(light=wings) ** 2 * (noise.nu + 3) / (noise.nu + 1)
        part.reference_precisions[:] = seen / variances / (noise.least_snr or 1.0) ** 2

    def noise_figures(self) -> np.ndarray:
        """The weights, the level's rise where the past is missing, and the log of its usual value."""
        part = self.bundle
        level = np.median(part.levels[self._is_known.ravel()])
        return np.r_[part.weights, part.level_coefficients[0], np.log(level) / 2]

    def fit_levels(self) -> None:
        part, nu = self.bundle, self.reading.part.noise.nu
        squares = (part.innovations / self._scales()) ** 2
        excesses = ((nu + 1) * squares / (nu + squares) - 1).reshape(self._shape)
        self._levels.rescale(part.level_coefficients, np.where(self._is_known, excesses, 0.0))
        self._follow_unknowns()

    def take_noise(self, figures: np.ndarray) -> None:
        part = self.bundle
        part.weights[:] = figures[:-2]
        part.level_coefficients[0] = figures[-2]
        part.level_coefficients[1:] = figures[-1]
        self._follow_unknowns()

    def _lengths_in_points(self) -> np.ndarray:
        """How far a typical object spreads along x, y and z."""
        data = self.form.data
        steps = np.divide(sides_of(data.bounds), data.values.shape[::-1])
        return self.bundle.lengths[: len(steps)] / steps

    def _scales(self, points: Any = slice(None), light: np.ndarray | None = None) -> np.ndarray:
        """Of the innovations."""
        part = self.bundle
        precision = (part.inverse_errors[points] / self.reading.part.noise.sigma) ** 2
        if light is None:
            light = np.abs(part.mean[points] - part.beneath[points])
        square = squared_scale(
            part.levels[points], light, precision, part.per_photon, part.relative, part.floor
        )
        return np.sqrt(square / precision)

    def blurs(self, places: np.ndarray) -> np.ndarray:
        part, points = self.bundle, self.form.data.nearest_points(places)
        shares = (part.relative * (part.mean[points] - part.beneath[points]) / self._scales(points)) ** 2
        return RAYLEIGH * np.maximum(shares, min(part.relative / UNKNOWN_SHAPE, 1.0)) ** 2

    def forecast(self) -> tuple[np.ndarray, np.ndarray]:
        part = self.bundle
        centres = np.where(self._is_known.ravel(), part.observed - part.innovations, part.mean)
        return self._as_data(centres), self._as_data(self._scales() / self.reading.part.noise.sigma)

    def summaries(self) -> dict[str, float]:
        correlation = {"correlation": float(self._weights.sum())} if len(self._lags) else {}
        return super().summaries() | correlation

    def log_prior(self) -> float:
        scores = np.r_[self._weights / WEIGHT_SIGMA, self.bundle.level_coefficients / LEVEL_SIGMA]
        return super().log_prior() - 0.5 * float(scores @ scores)

    def _rescore(self, storage: Storage) -> float:
        """Returns the sum of the log densities."""
        self._follow_unknowns()
        move = storage.state.move
        move.workspace = self._workspace_in(storage)
        return storage.program.call(_rescore, move, self.bundle)

    def update_noise(self, storage: Storage, temperature: float) -> float:
        part, power = self.bundle, self.reading.part.weight / temperature
        before = self._rescore(storage)
        if len(self._lags) and not self.stays_white:
            self._weights[:] = self._drawn_weights(storage.random, power)

        def log_densities() -> np.ndarray:
            self._rescore(storage)
            return power * part.log_density.reshape(self._shape)

        self._levels.update(part.level_coefficients, log_densities, storage.random)
        return before - self._rescore(storage)

    def _drawn_weights(self, random: np.random.Generator, power: float) -> np.ndarray:
        """By Gibbs' sampler: Student's t is normal given each point's precision, and that is Gamma."""
        part, nu, is_known = self.bundle, self.reading.part.noise.nu, self._is_known.ravel()
        scales = self._scales()
        precisions = random.standard_gamma(power * (nu + 1) / 2, len(scales))
        precisions *= is_known * 2 / (nu * scales**2 + part.innovations**2)
        residuals, backs = self._shifted(np.where(is_known, part.observed - part.mean, 0.0))
        roots = self._shifted(np.sqrt(precisions))[0]
        products = np.zeros((len(backs) + 1,) * 2)
        for start in range(backs.max(), len(residuals), POINTS_AT_ONCE):
            end = min(start + POINTS_AT_ONCE, len(residuals))
            rows = np.array([residuals[start - back : end - back] for back in (0, *backs)]) * roots[start:end]
            products += rows @ rows.T
        precision = products[1:, 1:] + np.eye(len(backs)) / WEIGHT_SIGMA**2
        noise = np.linalg.cholesky(precision) @ random.standard_normal(len(backs))
        return np.linalg.solve(precision, products[1:, 0] + noise)
