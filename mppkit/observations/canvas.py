"""One chain's mean of the data, and the smooth background beneath it."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine import queries
from mppkit.engine.bound import Bound, Functions, Reading
from mppkit.engine.bundles import LANES
from mppkit.engine.entries import REPAINT
from mppkit.engine.storage import Storage
from mppkit.errors import InputError
from mppkit.observations.noise import ABOVE_ROUNDING, Events
from mppkit.observations.sites import kind_of, lay_out
from mppkit.observations.smooth import Smooth, at_knots, field_entry
from mppkit.observations.traits import some_object
from mppkit.parts import SceneView
from mppkit.parts.view import area_of
from mppkit.space.maps import MapGrid, map_cell

_NO_STEPS = np.zeros((0, 0, 0))


class Arguments(Bound):
    """The bundle that a signal's own functions take, with no data."""

    def __init__(self, scene: SceneView, part: Any, functions: Functions, **place: Any) -> None:
        low, high = ((*ends, 0.0, 0.0)[:3] for ends in (scene.data.bounds[::2], scene.data.bounds[1::2]))
        self._has_own_reach = part.own_reach_for(scene) is not None
        self._reach = math.inf if self._has_own_reach and not place else scene.reach_of(part)
        super().__init__(scene, part, functions, {"low": low, "high": high, **place})

    def fields(self, part: Any) -> dict[str, Any]:
        follows = self.parameters and not self._has_own_reach
        return super().fields(part) | {"reach": float(part.reach(self.scene)) if follows else self._reach}


class Canvas(Arguments):
    """All that changes is in the one array `memory`, so that it is easily saved or put back."""

    def __init__(
        self, scene: SceneView, part: Any, functions: Functions, kept: int = 0, **place: Any
    ) -> None:
        """A subclass may have `kept` more numbers of memory, and further fields in its bundle."""
        data, a = scene.data, some_object(scene)
        sites, self._order = lay_out(data, 4 * part.typical_spread(scene))
        self._exposure = area_of(data.bounds) * isinstance(part.noise, Events)
        saturation, values = part.saturation_in(data), data.values.ravel()[self._order]
        self._distinct, self._repeats = np.unique(values[values < saturation], return_counts=True)
        self._constant: tuple[Any, float] = None, 0.0
        smooth = isinstance(part.background, Smooth)
        knots = part.background.knots(data.bounds) if smooth else {"shares": _NO_STEPS}
        self.memory = np.zeros(2 * (values.size + LANES) + 3 + kept + knots["shares"].size)
        self._mean, _, fit, _, self.lengths, place["kept"], rest = np.split(
            self.memory, np.cumsum([values.size, LANES] * 2 + [3, kept])
        )
        self.coefficients = rest.reshape(knots["shares"].shape)
        self.sizes = values.size, sites.shape[1] * sites.shape[2], max(sites.shape)
        observed = np.pad(np.where(values >= saturation, math.inf, values), (0, LANES))[: values.size]
        held = {"observed": observed, "mean": self._mean, "fit": fit}
        errors = np.ones(0) if data.errors is None else data.errors[self._order]
        held["sharpness"] = np.pad(1 / errors, (0, LANES))[: errors.size]
        self._log_errors = 0.0 if data.errors is None else np.log(errors) * np.isfinite(values)
        typical = np.array([tuple(vars(a).values())], scene.model.object.dtype)
        super().__init__(
            scene, part, functions, sites=sites, saturation=saturation, typical=typical, **held, **place
        )
        self._field, self.is_guessed = None, False
        self._painted: tuple[Any, Any] = None, None
        if smooth:
            if self._exposure and part.background.roughness:
                raise InputError("the background of events cannot have a roughness")
            first = part.first_background(scene)
            self.is_guessed = first is not None
            self.coefficients[:] = part.background.mu if first is None else at_knots(first, knots)
            numbers = dict.fromkeys(("mu", "sigma", "stiffness", "weight", "tuning", "stride"), 0.0) | {
                "exposure": self._exposure
            }
            self._field = Bundle(
                part=self.bundle, coefficients=self.coefficients, steps=_NO_STEPS, **knots, **numbers
            )
            self._field_entry = field_entry(part.noise, kind_of(data), scene.dimensions)

    def fields(self, part: Any) -> dict[str, Any]:
        noise, known = part.noise, vars(part.noise)
        functions = {"noise_arguments": noise.log_density, "survival_arguments": noise.log_survival}
        return super().fields(part) | {k: self.arguments(k, known, f, 2) for k, f in functions.items()}

    def show(self, reading: Reading) -> bool:
        super().show(reading)
        return True  # the background is not among the bundle's fields

    @property
    def mean(self) -> np.ndarray:
        """A copy, in the shape of the data's values."""
        mean = np.empty_like(self._mean)
        mean[self._order] = self._mean
        return mean.reshape(self.scene.data.values.shape)

    @property
    def level(self) -> float:
        """The mean of a smooth background."""
        return float(np.vdot(self._field.shares, self.coefficients)) if self._field else 0.0

    def draw_background(self, random: np.random.Generator, given_data: bool) -> None:
        """For predictions: add to the mean a draw of whatever is integrated out. It spoils the chain."""

    def log_likelihoods(self) -> np.ndarray:
        """Of each value, in their shape."""
        observed, each = self.bundle.observed, np.empty_like(self._mean)
        with np.errstate(invalid="ignore"):
            constants = self.reading.part.noise.log_constant(observed) - self._log_errors
        each[self._order] = self.bundle.fit + np.where(observed < math.inf, constants, 0.0)
        return each.reshape(self.scene.data.values.shape)

    def log_prior(self) -> float:
        smooth = self.reading.part.background
        return smooth.log_prior(self.coefficients, bool(self._exposure)) if self._field else 0.0

    def repaint(self, storage: Storage) -> float:
        """Returns minus the log likelihood."""
        signal, move = self.reading.part, storage.state.move
        least = ABOVE_ROUNDING * max(self._mean.size, 1) / self._exposure if self._exposure else 0.0
        at_sites, average = self._background(signal.background)
        self._mean[:] = at_sites + (signal.noise.pedestal() + least)
        if self._field:
            self._add_field(storage, signal.noise.pedestal() + least)
        if self._constant[0] is not signal.noise:
            constants = np.broadcast_to(signal.noise.log_constant(self._distinct), self._distinct.shape)
            self._constant = signal.noise, float(constants @ self._repeats - np.sum(self._log_errors))
        move.request = REPAINT
        return storage.call(queries.ask_signal) + self._exposure * average - self._constant[1]

    def _add_field(self, storage: Storage, pedestal: float) -> None:
        """Most repaints are for another parameter's sake, and find the spline as it was."""
        assert self._field
        if (key := (pedestal, self.coefficients.tobytes())) != self._painted[0]:
            self._field.steps = _NO_STEPS
            storage.program.call(self._field_entry, storage.state.move, self._field)
            self._painted = key, self._mean.copy()
        self._mean[:] = self._painted[1]

    def _background(self, background: Any) -> tuple[Any, float]:
        """What is not smooth of it at each site, and its average."""
        if not isinstance(background, np.ndarray):
            return (0.0, self.level) if self._field else (background, background)
        data = self.scene.data
        if self._exposure:
            if background.ndim != self.scene.dimensions:
                raise InputError(f"the background should be a map with {self.scene.dimensions} axes")
            grid, cells = MapGrid.of(background, data.bounds), np.asarray(background)
            at_sites = np.array([cells[map_cell(grid, cells, tuple(at))] for at in data.positions.tolist()])
        elif background.shape != data.values.shape:
            raise InputError(f"the background has shape {background.shape}, the data {data.values.shape}")
        else:
            at_sites = background.ravel() if data.rows is None else background[data.rows]
        if not np.isfinite(at_sites[np.isfinite(data.values.ravel())]).all():
            raise InputError("the background must be finite wherever there are data")
        return np.nan_to_num(at_sites[self._order]), float(np.nanmean(background))

    def stir(self, storage: Storage, steps: np.ndarray, temperature: float, tuning: float) -> None:
        """Update each coefficient of a smooth background once. Its step adapts at the rate `tuning`."""
        field, signal, state = self._field, self.reading.part, storage.state
        assert field
        field.mu, field.sigma, field.steps = signal.background.mu, signal.background.sigma, steps
        field.weight, field.tuning = signal.weight / temperature, tuning
        field.stride, field.stiffness = math.sqrt(temperature), signal.background.stiffness
        state.statistics[state.signal_column] += storage.program.call(self._field_entry, state.move, field)
