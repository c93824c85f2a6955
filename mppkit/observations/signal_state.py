"""One chain's side of a signal: the mean at each point, and the smooth background beneath it."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Bound, Functions
from mppkit.engine.observing import ObservationState
from mppkit.engine.storage import Storage
from mppkit.errors import InputError
from mppkit.observations.backgrounds import Background
from mppkit.observations.base import columns_for
from mppkit.observations.data import Data
from mppkit.observations.form import Form
from mppkit.observations.layouts import corners_of, lay_out
from mppkit.observations.noise import ABOVE_ROUNDING, Events
from mppkit.observations.owners import chosen_points
from mppkit.observations.smooth import Smooth, at_knots, spline_entry
from mppkit.observations.traits import some_object
from mppkit.observations.trial import LANES, new_trial
from mppkit.parts import SceneView
from mppkit.parts.view import area_of, side_of
from mppkit.space.maps import map_values

_NO_STEPS = np.zeros((0, 0, 0))
Shapes = Mapping[str, int | tuple[int, ...]]
NO_ARRAYS: Shapes = MappingProxyType({})
POINTS_PER_OBJECT = 20  # that take as long to recompute as one object does to count


class Arguments(Bound):
    """The bundle that a signal's own functions take, with no observed values."""

    def __init__(
        self,
        scene: SceneView,
        part: Any,
        functions: Functions,
        columns: Mapping[str, np.ndarray] | None = None,
        **place: Any,
    ) -> None:
        data = scene.data_of(part)
        low, high = corners_of(data)
        self._has_own_reach = part.own_reach_for(scene) is not None
        self._reach = math.inf if self._has_own_reach and not place else scene.reach_of(part)
        given = columns_for(part, data) if columns is None else columns
        super().__init__(scene, part, functions, {"low": low, "high": high, **place}, given)

    def fields(self, part: Any) -> dict[str, Any]:
        follows = self.parameters and not self._has_own_reach
        return super().fields(part) | {"reach": float(part.reach(self.scene)) if follows else self._reach}


class SignalState(Arguments, ObservationState):
    """Arrays of points are held in the order of the layout. The unknowns are a spline's coefficients."""

    def __init__(
        self,
        scene: SceneView,
        part: Any,
        functions: Functions,
        kept: Shapes = NO_ARRAYS,
        unknown: Shapes = NO_ARRAYS,
        calibrated: Shapes = NO_ARRAYS,
        **place: Any,
    ) -> None:
        """A subclass may add fields, and arrays to its memory: `kept`, `unknown` or `calibrated`."""
        self.form = form = Form.of(part, scene)
        data, count = form.data, form.data.values.size
        points, self._order = lay_out(data, form.cell_side)
        self._columns = columns_for(part, data)
        self._area = area_of(data.bounds) if form.integration == "by object" else 0.0
        self._trial_sizes = count, points.shape[1] * points.shape[2], max(points.shape)
        self.work = count / POINTS_PER_OBJECT
        is_smooth = isinstance(part.background, Smooth)
        knots = part.background.knots(data.bounds) if is_smooth else {"shares": _NO_STEPS}
        if part.combine != "sum":
            kept = {"claims": count, "values": count, "expected": 1, **kept}
        place |= self._allocate(count, kept, calibrated, {**unknown, "coefficients": knots["shares"].shape})
        self._coefficients = place.pop("coefficients")
        self.lengths = place["lengths"] if part.has_bumps(scene) else None
        if (
            self.lengths is not None
            and scene.dimensions > 1
            and getattr(scene.model.solver, "focuses", False)
        ):
            self.effort_cell = max(form.cell_side, side_of(area_of(scene.region) / count, scene.dimensions))
        self._mean = place["mean"]
        self.has_baseline = (
            data.axes == "x" and not (form.is_transformed or form.is_rate) and part.combine == "sum"
        )
        if part.combine == "nearest":  # many arrangements of the centres give one map
            self.probed = place["values"]
        self._prepare_values(part.saturation_in(data))
        super().__init__(
            scene,
            part,
            functions,
            {name: column[self._order] for name, column in self._columns.items()},
            points=points,
            saturation=self._saturation,
            observed=self._observed,
            exposures=self._in_order(form.exposures),
            inverse_errors=self._in_order(data.errors),
            predicted=np.zeros(count if form.is_transformed else 0),
            typical=np.array(
                [scene.model.object.record_layout.row_of(some_object(scene))],
                scene.model.object.record_layout.dtype,
            ),
            blank_trial=self._new_trial(part, 0, 0, 0),
            **place,
        )
        self._spline: Bundle | None = None
        if is_smooth:
            self._prepare_spline(knots)

    def _allocate(
        self, count: int, kept: Shapes, calibrated: Shapes, unknown: Shapes
    ) -> dict[str, np.ndarray]:
        shapes: Shapes = {"mean": count, "": LANES, "log_density": count, " ": LANES, "lengths": 3}
        shapes = {**shapes, **kept, **calibrated, **unknown}
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])
        self.memory = np.zeros(ends[-1] + LANES)[: ends[-1]]
        self.unknowns = self.memory[ends[-len(unknown) - 1] :]
        self.calibration = self.memory[ends[-len(unknown) - len(calibrated) - 1] : ends[-len(unknown) - 1]]
        pieces = zip(shapes.items(), np.split(self.memory, ends[:-1]), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces if name.strip()}

    def _in_order(self, values: np.ndarray | None) -> np.ndarray:
        """With room for a padded loop to run over."""
        if values is None:
            return np.zeros(0)
        return np.pad(np.ravel(values)[self._order].astype(float), (0, LANES))[: np.size(values)]

    def _prepare_values(self, saturation: float) -> None:
        values = self.form.data.values
        self._saturation = saturation
        self._observed = self._in_order(np.where(values >= saturation, math.inf, values))
        self._distinct, self._repeats = np.unique(values[values < saturation], return_counts=True)
        self._log_scales: Any = 0.0
        self._constant: tuple[Any, float] = None, 0.0

    def _prepare_spline(self, knots: dict[str, Any]) -> None:
        signal, form = self.part, self.form
        if form.is_rate and signal.background.roughness:
            raise InputError("the background of events cannot have a roughness")
        first = signal.first_background(self.scene)
        self.is_guessed = first is not None
        self._coefficients[:] = (
            signal.background.mu if first is None else at_knots(first, form.data.placement, knots)
        )
        self._spline = Bundle(
            part=self.bundle,
            coefficients=self._coefficients,
            steps=_NO_STEPS,
            workspace=0,
            area=self._area,
            positive=form.is_rate,
            **knots,
            **dict.fromkeys(("mu", "sigma", "stiffness", "weight", "tuning", "stride"), 0.0),
        )
        self.update_cost = (signal.background.degree + 1) ** len(form.data.axes) * self._mean.size
        self._spline_entry = spline_entry(form.background_scoring, form.layout, len(form.data.axes))
        self._latest_spline: tuple[Any, Any] = None, None

    def fields(self, part: Any) -> dict[str, Any]:
        noise = part.noise
        is_number = isinstance(part.background, float)
        return super().fields(part) | {
            "noise_arguments": self.arguments("noise", vars(noise), noise.log_density, 2),
            "survival_arguments": self.arguments("survival", vars(noise), noise.log_survival, 2),
            "pedestal": float(noise.pedestal()),
            "otherwise": float(part.otherwise or 0.0),
            "background": part.background if is_number else 0.0,
        }

    def _new_trial(self, signal: Any, n_points: int, n_rows: int, longest: int) -> Bundle:
        more = {} if signal.combine == "sum" else chosen_points(n_points)
        return new_trial(n_points, n_rows, longest, **more)

    def new_workspace(self) -> Bundle:
        return self._new_trial(self.part, *self._trial_sizes)

    def _as_data(self, held: np.ndarray) -> np.ndarray:
        """A copy in the order and the shape of the data's values."""
        values = np.empty(len(held))
        values[self._order] = held
        return values[self.form.own_points].reshape(self.scene.data_of(self.part).values.shape)

    @property
    def mean(self) -> np.ndarray:
        """The background and the objects at each point, before any link or exposure."""
        return self._as_data(self._mean)

    def predicted(self) -> np.ndarray:
        """What each observed value is on average. Ask straight after `recompute`."""
        return self._as_data(self.bundle.predicted if self.form.is_transformed else self._mean)

    def baseline(self) -> np.ndarray:
        """If it `has_baseline`, as a curve of objects that add up does: `predicted` without the objects."""
        return self._as_data(self._baseline)

    def forecast(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If the noise is correlated: each value's centre given those before it, and its scale over sigma."""
        return None

    def blurs(self, places: np.ndarray) -> np.ndarray:
        """At some (places, axes): how far apart two objects must be for no error of shape to fake them.

        It is a share of the distance at which their sum has a dip.
        """
        return np.zeros(len(places))

    def draw_unknowns(self, random: np.random.Generator) -> None:
        if self._spline:
            background = self.reading.part.background
            self._coefficients[:] = background.draw(random, self._coefficients.shape, self.form.is_rate)

    def summaries(self) -> dict[str, float]:
        return {"background": self._spline_average()} if self._spline else {}

    def _spline_average(self) -> float:
        return float(np.vdot(self._spline.shares, self._coefficients)) if self._spline else 0.0

    def draw_background(self, random: np.random.Generator, given_data: bool) -> None:
        """For predictions: add to the mean a draw of whatever is integrated out. It spoils the chain."""

    def log_likelihoods(self) -> np.ndarray:
        """Of each value, in their shape."""
        with np.errstate(invalid="ignore"):
            constants = self.reading.part.noise.log_constant(self._observed) - self._log_scales
        return self._as_data(self.bundle.log_density + np.where(self._observed < math.inf, constants, 0.0))

    def log_prior(self) -> float:
        if not self._spline:
            return 0.0
        return self.reading.part.background.log_prior(self._coefficients, self.form.is_rate)

    def recompute(self, storage: Storage) -> float:
        """Returns minus the log likelihood."""
        average = self._begin_mean(storage)
        if self.has_baseline:
            self._baseline = self._mean.copy()
        self._follow_noise(self.reading.part.noise)
        return super().recompute(storage) + self._area * average - self._constant[1]

    def _begin_mean(self, storage: Storage) -> float:
        """Set it to the background, whose average is returned."""
        signal = self.reading.part
        floor = 0.0 if self.form.is_transformed else signal.noise.pedestal()
        if self._area:
            floor += ABOVE_ROUNDING * max(self._mean.size, 1) / self._area
        at_points, average = self._background(signal)
        self._mean[:] = at_points + floor
        if self._spline:
            self._add_spline(storage, floor)
        return average

    def _follow_noise(self, noise: Any) -> None:
        """Set each point's scale, and the part of the log likelihood that is free of the mean."""
        if noise is self._constant[0]:
            return
        if (errors := self.form.data.errors) is not None:
            scales = noise.relative_scales(errors.ravel()[self._order])
            self.bundle.inverse_errors[:] = 1 / scales
            self._log_scales = np.log(scales) * (self._observed < math.inf)
        constants = np.broadcast_to(noise.log_constant(self._distinct), self._distinct.shape)
        self._constant = noise, float(constants @ self._repeats - np.sum(self._log_scales))

    def show(self, reading: Any) -> bool:
        """The scales of the points are no part of `memory`, so they follow the noise at once."""
        if self.form.data.errors is not None:
            self._follow_noise(reading.part.noise)
        return super().show(reading)

    def _workspace_in(self, storage: Storage) -> int:
        return storage.workspaces[storage.program.observations.index(self)].address

    def _call_spline(self, storage: Storage, steps: np.ndarray) -> float:
        assert self._spline
        self._spline.steps = steps
        self._spline.workspace = self._workspace_in(storage)
        return storage.program.call(self._spline_entry, storage.state.move, self._spline)

    def _add_spline(self, storage: Storage, floor: float) -> None:
        """Most recomputing is for another parameter's sake, and finds the spline as it was."""
        if (key := (floor, self._coefficients.tobytes())) != self._latest_spline[0]:
            self._call_spline(storage, _NO_STEPS)
            self._latest_spline = key, self._mean.copy()
        self._mean[:] = self._latest_spline[1]

    def _background(self, signal: Any) -> tuple[Any, float]:
        """What is not smooth of it at each point, and the average of it all."""
        background, data = signal.background, self.form.data
        if isinstance(background, float):
            return background, background
        if isinstance(background, Background):
            values, average = background.at(vars(signal) | self._columns), self._spline_average()
            if np.ndim(values) == 0 and math.isfinite(values):
                return values, average
            if np.ndim(values) and np.shape(values) != (data.values.size,):
                raise InputError(
                    f"the background gives {np.shape(values)} values for {data.values.size} points"
                )
        else:
            values, average = _at_points(background, data, signal), float(np.nanmean(background))
            if not np.isfinite(values[np.isfinite(data.values.ravel())]).all():
                raise InputError("the background must be finite wherever there are data")
            values = np.nan_to_num(values)
        return np.broadcast_to(values, data.values.size)[self._order], average

    def first_steps(self) -> np.ndarray:
        return np.full(self._coefficients.shape, self.part.background.sigma / 50 if self._spline else 0.0)

    def update(self, storage: Storage, steps: np.ndarray, temperature: float, tuning: float) -> float:
        spline, signal = self._spline, self.reading.part
        assert spline
        spline.mu, spline.sigma = signal.background.mu, signal.background.sigma
        spline.stiffness, spline.weight = signal.background.stiffness, signal.weight / temperature
        spline.stride, spline.tuning = math.sqrt(temperature), tuning
        return self._call_spline(storage, steps)


def _at_points(background: np.ndarray, data: Data, signal: Any) -> np.ndarray:
    if isinstance(signal.noise, Events):
        return map_values(background, data.bounds, data.places(), "background")
    return data.at_points(background, "background")
