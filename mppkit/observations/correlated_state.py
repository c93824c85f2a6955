"""The running state of a signal with correlated noise: the filter's weights, the level, and their updates."""

from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Functions
from mppkit.engine.move import Move
from mppkit.engine.storage import Storage
from mppkit.observations.form import SPREADS_PER_CELL
from mppkit.observations.levels import LEVEL_SIGMA, Levels
from mppkit.observations.signal_state import Shapes, SignalState
from mppkit.observations.signal_traits import saturation_in
from mppkit.observations.trial import trial_of
from mppkit.observations.view import SignalView
from mppkit.observations.whitening import LAGS_AT_ONCE, new_box, squared_scale, whitened_scoring
from mppkit.parts import SceneView
from mppkit.parts.view import sides_of

WEIGHT_SIGMA = 1.0  # of the filter's weights, a priori
# White noise is less easily taken for objects than a texture is, so only a share of it counts against one.
# These are the shares where all the noise is white, and where a texture makes all of its broad variation.
WHITE_SHARES = 0.38, 0.65
UNKNOWN_SHAPE = 0.1  # a relative error at which the shape tells nothing of blends, however faint
RAYLEIGH = 1.4  # where the shape is in doubt, a dip must be plain
EDGE_POWER = 4.0
POINTS_AT_ONCE = 8192
_evaluate_all = whitened_scoring(True).evaluate_all


def _rescore(move: Move, part: Bundle) -> float:
    """Compiled: the log densities for another noise, about the same mean."""
    return _evaluate_all(trial_of(move, part), part)


_rescore.vectorises = True  # type: ignore[attr-defined]


def _least_variance(values: np.ndarray) -> float:
    """Return the variance of half a step between values if they are whole numbers, or else 0.

    Sparse counts are mostly equal, and without this floor a density could shrink onto them.
    """
    distinct = np.unique(values[np.isfinite(values)])
    if (distinct % 1).any():
        return 0.0
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else 1.0
    return step**2 / 4


class CorrelatedState(SignalState):
    """The running state of a signal with correlated noise.

    Its unknowns are the filter's weights, the coefficients of the level, and those of any spline. The array
    `beneath` holds the background, so that the objects' light is the mean minus that.

    Objects are measured against a reference: the noise as it was when `calibrate` was last called. If the
    present noise were used, each faint object would lower the bar for the next.
    """

    may_be_texture = True

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data = scene.data_of(part)
        noise = part.noise
        self._shape = (1, 1, *data.values.shape)[-3:]
        self._lags = noise.lags(self._shape)
        self._longest_lag = int(noise.order)
        self._is_known = (data.values < saturation_in(part, data)).reshape(self._shape)
        self._levels = Levels(self._shape, noise.spacing, self._missing_past())
        spare = -len(self._lags) % LAGS_AT_ONCE
        at_points = "beneath", "innovations", "levels", "scales", "sums", "reference_precisions"
        kept: Shapes = {
            **dict.fromkeys(at_points, data.values.size),
            "response": 1,
            "reference_share": 1,
            "reference_lengths": 3,
            "reference_gains": tuple(2 * self._longest_lag + 1 if side > 1 else 1 for side in self._shape),
        }
        super().__init__(
            scene,
            part,
            functions,
            kept=kept,
            unknown={"weights": len(self._lags) + spare, "level_coefficients": self._levels.size},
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
        self._latest_levels_key = b""
        self._latest_levels = np.zeros(0)
        self.bundle.lengths[:] = self.form.cell_side / SPREADS_PER_CELL  # until it is first recomputed
        self._follow_noise(noise)
        self._follow_unknowns()
        self.calibrate()

    def fields(self, part: Any) -> dict[str, Any]:
        noise = part.noise
        per_photon = 1 / noise.gain if noise.gain else 0.0
        return super().fields(part) | {"per_photon": per_photon, "relative": float(noise.relative)}

    def _new_trial(self, signal: SignalView, n_points: int, n_rows: int, longest: int) -> Bundle:
        return new_box(self._shape[::-1], self._longest_lag, is_blank=not n_points)

    def _padded(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values padded with zeros and flattened, and how far back each lag lies there."""
        margins = [(self._longest_lag, self._longest_lag) if side > 1 else (0, 0) for side in self._shape]
        wide = np.pad(values.reshape(self._shape), margins)
        return wide.ravel(), self._lags @ (np.array(wide.strides) // wide.itemsize)

    def _missing_past(self) -> np.ndarray:
        """Return, for each point, the share of its earlier points that are missing. Near ones count most."""
        if not len(self._lags):
            return np.zeros(self._shape)
        known, backs = self._padded(self._is_known.astype(float))
        points = np.flatnonzero(self._padded(np.ones(self._shape))[0])
        nearness = 1 / (self._lags**2).sum(axis=1)
        present = sum(near * known[points - back] for near, back in zip(nearness, backs, strict=True))
        return (1 - present / nearness.sum()).reshape(self._shape)

    def _follow_unknowns(self) -> None:
        """Set what follows from the filter's weights and the level's coefficients."""
        part = self.bundle
        key = part.level_coefficients.tobytes()
        if key != self._latest_levels_key:
            self._latest_levels_key = key
            self._latest_levels = self._levels.squares(part.level_coefficients).ravel()
        part.levels[:] = self._latest_levels
        part.response[0] = max(abs(1 - self._weights.sum()), 0.3)

    def _begin_mean(self, storage: Storage) -> float:
        average = super()._begin_mean(storage)
        self.bundle.beneath[:] = self._mean
        self._follow_unknowns()
        return average

    def calibrate(self) -> None:
        """Take the present noise as the reference against which objects are measured."""
        part = self.bundle
        self._set_reference_gains()
        part.reference_share[0] = np.interp(self._weights.sum(), (0, 1), WHITE_SHARES)
        lengths = self._lengths_in_points()
        part.reference_lengths[: len(lengths)] = lengths
        part.reference_precisions[:] = self._reference_precisions(lengths)

    def _set_reference_gains(self) -> None:
        """Set the filter's autocorrelation at each absolute lag."""
        gains = self.bundle.reference_gains
        lags = np.vstack([[0, 0, 0], self._lags])
        weights = np.r_[1.0, -self._weights]
        gaps = np.minimum(np.abs(lags[:, None] - lags), np.array(gains.shape) - 1)
        gains[:] = 0.0
        np.add.at(gains, tuple(gaps.reshape(-1, 3).T), np.outer(weights, weights).ravel())

    def _reference_precisions(self, lengths: np.ndarray) -> np.ndarray:
        """Return the precision at each point, over the square of the least signal-to-noise ratio."""
        from scipy.ndimage import grey_opening, uniform_filter

        part = self.bundle
        noise = self.reading.part.noise
        is_seen = ~np.isnan(part.observed).reshape(self.form.data.values.shape)
        # The smoothing that correlates noise has fewer pixels to average at an edge, and leaves more there.
        power = 2 + EDGE_POWER * float(np.clip(self._weights.sum(), 0, 1))
        edge_factors = uniform_filter(is_seen.astype(float), 5, mode="constant").ravel().clip(0) ** power
        # The wings of a bright object are noise to a faint one, but its own light is not.
        sizes = 2 * np.ceil(2.5 * lengths[::-1]).astype(int) + 1
        light = np.abs(part.mean - part.beneath).reshape(is_seen.shape)
        wings = grey_opening(light, sizes).ravel()
        # Student's t measures the mean as well as a normal distribution whose variance is larger by this.
        variances = self._scales(light=wings) ** 2 * (noise.nu + 3) / (noise.nu + 1)
        return edge_factors / variances / (noise.least_snr or 1.0) ** 2

    def noise_figures(self) -> np.ndarray:
        """Return the weights, the level's rise where the past is missing, and its log median."""
        part = self.bundle
        level = np.median(part.levels[self._is_known.ravel()])
        return np.r_[part.weights, part.level_coefficients[0], np.log(level) / 2]

    def fit_levels(self) -> None:
        part = self.bundle
        nu = self.reading.part.noise.nu
        squares = (part.innovations / self._scales()) ** 2
        excesses = ((nu + 1) * squares / (nu + squares) - 1).reshape(self._shape)
        self._levels.rescale(part.level_coefficients, np.where(self._is_known, excesses, 0.0))
        self._follow_unknowns()

    def simplify_noise(self, storage: Storage) -> None:
        """Keep the noise white, unless the filter's weights are worth having by Akaike's criterion."""
        weights = self._weights.copy()
        with_weights = self._rescore(storage)
        self._weights[:] = 0.0
        self.stays_white = with_weights - self._rescore(storage) < len(weights)
        if not self.stays_white:
            self._weights[:] = weights

    def take_noise(self, figures: np.ndarray) -> None:
        part = self.bundle
        part.weights[:] = figures[:-2]
        part.level_coefficients[0] = figures[-2]
        part.level_coefficients[1:] = figures[-1]
        self._follow_unknowns()

    def _lengths_in_points(self) -> np.ndarray:
        """Return a typical object's spread along each axis, in pixels or rows."""
        data = self.form.data
        steps = np.divide(sides_of(data.bounds), data.values.shape[::-1])
        return self.bundle.lengths[: len(steps)] / steps

    def _scales(
        self, points: slice | np.ndarray = slice(None), light: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the scales of the innovations at some points."""
        part = self.bundle
        precision = (part.inverse_errors[points] / self.reading.part.noise.sigma) ** 2
        if light is None:
            light = np.abs(part.mean[points] - part.beneath[points])
        square = squared_scale(
            part.levels[points], light, precision, part.per_photon, part.relative, part.floor
        )
        return np.sqrt(square / precision)

    def blurs(self, places: np.ndarray) -> np.ndarray:
        part = self.bundle
        points = self.form.data.nearest_points(places)
        shares = (part.relative * (part.mean[points] - part.beneath[points]) / self._scales(points)) ** 2
        return RAYLEIGH * np.maximum(shares, min(part.relative / UNKNOWN_SHAPE, 1.0)) ** 2

    def forecast(self) -> tuple[np.ndarray, np.ndarray]:
        part = self.bundle
        centres = np.where(self._is_known.ravel(), part.observed - part.innovations, part.mean)
        return self._as_data(centres), self._as_data(self._scales() / self.reading.part.noise.sigma)

    def summaries(self) -> dict[str, float]:
        summaries = super().summaries()
        if len(self._lags):
            summaries["correlation"] = float(self._weights.sum())
        return summaries

    def log_prior(self) -> float:
        scores = np.r_[self._weights / WEIGHT_SIGMA, self.bundle.level_coefficients / LEVEL_SIGMA]
        return super().log_prior() - 0.5 * float(scores @ scores)

    def _rescore(self, storage: Storage) -> float:
        """Compute the log densities for the present noise, and return their sum."""
        self._follow_unknowns()
        move = storage.state.move
        move.workspace = self._workspace_in(storage)
        return storage.program.call(_rescore, move, self.bundle)

    def update_noise(self, storage: Storage, temperature: float) -> float:
        part = self.bundle
        power = self.reading.part.weight / temperature
        before = self._rescore(storage)
        if len(self._lags) and not self.stays_white:
            self._weights[:] = self._drawn_weights(storage.random, power)

        def log_densities() -> np.ndarray:
            self._rescore(storage)
            return power * part.log_density.reshape(self._shape)

        self._levels.update(part.level_coefficients, log_densities, storage.random)
        return before - self._rescore(storage)

    def _drawn_weights(self, random: np.random.Generator, power: float) -> np.ndarray:
        """Draw the filter's weights by a Gibbs step.

        Student's t is normal given each point's precision, and that precision has a gamma distribution.
        """
        part = self.bundle
        nu = self.reading.part.noise.nu
        is_known = self._is_known.ravel()
        scales = self._scales()
        precisions = random.standard_gamma(power * (nu + 1) / 2, len(scales))
        precisions *= np.where(is_known, 2 / (nu * scales**2 + part.innovations**2), 0.0)
        residuals, backs = self._padded(np.where(is_known, part.observed - part.mean, 0.0))
        roots = self._padded(np.sqrt(precisions))[0]
        products = np.zeros((len(backs) + 1,) * 2)
        for start in range(backs.max(), len(residuals), POINTS_AT_ONCE):
            end = min(start + POINTS_AT_ONCE, len(residuals))
            rows = np.array([residuals[start - back : end - back] for back in (0, *backs)]) * roots[start:end]
            products += rows @ rows.T
        precision = products[1:, 1:] + np.eye(len(backs)) / WEIGHT_SIGMA**2
        noise = np.linalg.cholesky(precision) @ random.standard_normal(len(backs))
        return np.linalg.solve(precision, products[1:, 0] + noise)
