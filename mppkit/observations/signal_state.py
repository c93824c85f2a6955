"""The running state of a signal in one chain: the mean at each data point, and any smooth background."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Functions, Reading
from mppkit.engine.observing import ObservationState
from mppkit.engine.storage import Storage
from mppkit.errors import InputError
from mppkit.observations.backgrounds import Background
from mppkit.observations.base import columns_for
from mppkit.observations.data import Data
from mppkit.observations.form import Form
from mppkit.observations.layouts import lay_out
from mppkit.observations.noise import ABOVE_ROUNDING, Events, Noise, ScaledNoise
from mppkit.observations.owners import chosen_points
from mppkit.observations.signal_functions import Arguments
from mppkit.observations.signal_traits import saturation_in
from mppkit.observations.smooth import Knots, Smooth, at_knots
from mppkit.observations.spline import spline_entry
from mppkit.observations.traits import some_object
from mppkit.observations.trial import LANES, new_trial
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView
from mppkit.parts.view import area_of, side_of
from mppkit.space.maps import map_values

_NO_STEPS = np.zeros((0, 0, 0))
Shapes = Mapping[str, int | tuple[int, ...]]
"""The shape of each of some arrays, by name."""
NO_ARRAYS: Shapes = MappingProxyType({})
POINTS_PER_OBJECT = 20  # recomputing so many data points takes as long as counting one object


class SignalState(Arguments, ObservationState):
    """The running state of a signal under independent noise. Other noises subclass it.

    Its arrays hold the data points in the order of their layout. Its unknowns are the coefficients of a
    smooth background, if it has one.
    """

    def __init__(
        self,
        scene: SceneView,
        part: Any,
        functions: Functions,
        kept: Shapes = NO_ARRAYS,
        unknown: Shapes = NO_ARRAYS,
        calibrated: Shapes = NO_ARRAYS,
        **place: object,
    ) -> None:
        """A subclass may add arrays to the memory and fields to the bundle.

        Args:
            scene: the scene.
            part: the signal.
            functions: the signal's functions, whose arguments go into the bundle.
            kept: arrays that follow from the objects.
            unknown: arrays that the state samples by itself.
            calibrated: arrays that a pilot run fixes.
            **place: further fields of the bundle.
        """
        self.form = form = Form.of(part, scene)
        data = form.data
        count = data.values.size
        points, self._order = lay_out(data, form.cell_side)
        self._columns = columns_for(part, data)
        self._area = area_of(data.bounds) if form.integration == "by object" else 0.0
        n_rows = points.shape[1] * points.shape[2]
        self._trial_sizes = count, n_rows, max(points.shape)
        self.work = count / POINTS_PER_OBJECT

        knots = part.background.knots(data.bounds) if isinstance(part.background, Smooth) else None
        unknown = {**unknown, "coefficients": knots.shares.shape if knots else (0, 0, 0)}
        if part.combine != "sum":
            kept = {"claims": count, "values": count, "expected": 1, **kept}
        arrays = self._allocate(count, kept, calibrated, unknown)
        self._coefficients = arrays.pop("coefficients")
        self._mean = arrays["mean"]
        if part.has_bumps(scene):
            self.lengths = arrays["lengths"]
            if scene.dimensions > 1 and getattr(scene.model.solver, "focuses", False):
                point_spacing = side_of(area_of(scene.region) / count, scene.dimensions)
                self.effort_cell = max(form.cell_side, point_spacing)
        if part.combine == "nearest":  # many arrangements of the centres give one map
            self.probed = arrays["values"]
        is_plain_sum = part.combine == "sum" and not (form.is_transformed or form.is_rate)
        self.has_baseline = data.axes == "x" and is_plain_sum

        self._prepare_values(saturation_in(part, data))
        layout = scene.model.object.record_layout
        fields: dict[str, Any] = {**place, **arrays}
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
            typical=np.array([layout.row_of(some_object(scene))], layout.dtype),
            blank_trial=self._new_trial(part, 0, 0, 0),
            **fields,
        )
        self._spline: Bundle | None = None
        if knots:
            self._prepare_spline(knots)

    def _allocate(
        self, count: int, kept: Shapes, calibrated: Shapes, unknown: Shapes
    ) -> dict[str, np.ndarray]:
        """Make `memory`, and return the arrays that lie in it. Checkpoints depend on their order."""
        # The padding lets a vectorised loop run past the last data point.
        shapes: Shapes = {
            "mean": count,
            "mean_padding": LANES,
            "log_density": count,
            "log_density_padding": LANES,
            "lengths": 3,
            **kept,
            **calibrated,
            **unknown,
        }
        ends = np.cumsum(_sizes(shapes))
        size = ends[-1]
        self.memory = np.zeros(size + LANES)[:size]
        first_unknown = size - sum(_sizes(unknown))
        first_calibrated = first_unknown - sum(_sizes(calibrated))
        self.unknowns = self.memory[first_unknown:]
        self.calibration = self.memory[first_calibrated:first_unknown]
        arrays = {}
        for name, piece in zip(shapes, np.split(self.memory, ends[:-1]), strict=True):
            if not name.endswith("_padding"):
                arrays[name] = piece.reshape(shapes[name])
        return arrays

    def _in_order(self, values: np.ndarray | None) -> np.ndarray:
        """Return a copy in the order of the layout, with room after it for a vectorised loop to run over."""
        if values is None:
            return np.zeros(0)
        ordered = np.ravel(values)[self._order].astype(float)
        return np.pad(ordered, (0, LANES))[: len(ordered)]

    def _prepare_values(self, saturation: float) -> None:
        values = self.form.data.values
        self._saturation = saturation
        self._observed = self._in_order(np.where(values >= saturation, math.inf, values))
        self._distinct, self._repeats = np.unique(values[values < saturation], return_counts=True)
        self._log_scales: np.ndarray | float = 0.0
        self._followed_noise: Noise | None = None
        self._log_constant = 0.0

    def _prepare_spline(self, knots: Knots) -> None:
        form = self.form
        background = self.part.background
        dimensions = len(form.data.axes)
        if form.is_rate and background.roughness:
            raise InputError("the background of events cannot have a roughness")
        guess = self.part.first_background(self.scene)
        self.is_guessed = guess is not None
        self._coefficients[:] = (
            background.mu if guess is None else at_knots(guess, form.data.placement, knots)
        )
        self._spline = Bundle(
            part=self.bundle,
            coefficients=self._coefficients,
            steps=_NO_STEPS,
            workspace=0,
            area=self._area,
            positive=form.is_rate,
            **knots._asdict(),
            **dict.fromkeys(("mu", "sigma", "stiffness", "weight", "tuning", "stride"), 0.0),
        )
        self.update_cost = (background.degree + 1) ** dimensions * self._mean.size
        self._spline_entry = spline_entry(form.background_scoring, form.layout, dimensions)
        self._latest_spline_key: tuple[float, bytes] | None = None
        self._latest_spline = np.zeros(0)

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

    def _new_trial(self, signal: SignalView, n_points: int, n_rows: int, longest: int) -> Bundle:
        more = {} if signal.combine == "sum" else chosen_points(n_points)
        return new_trial(n_points, n_rows, longest, **more)

    def new_workspace(self) -> Bundle:
        return self._new_trial(self.part, *self._trial_sizes)

    def _as_data(self, held: np.ndarray) -> np.ndarray:
        """Return a copy in the order and the shape of the data's values."""
        values = np.empty(len(held))
        values[self._order] = held
        return values[self.form.own_points].reshape(self.scene.data_of(self.part).values.shape)

    @property
    def mean(self) -> np.ndarray:
        """The background and the objects at each point, before any link or exposure."""
        return self._as_data(self._mean)

    def predicted(self) -> np.ndarray:
        """Return the predicted mean of each observed value. Call it straight after `recompute`."""
        return self._as_data(self.bundle.predicted if self.form.is_transformed else self._mean)

    def baseline(self) -> np.ndarray:
        """Return the predicted mean without the objects. It exists only if `has_baseline`."""
        return self._as_data(self._baseline)

    def forecast(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each value's centre given the earlier values, and its scale in units of sigma.

        It returns None if the noise is independent.
        """
        return None

    def blurs(self, places: np.ndarray) -> np.ndarray:
        """Return how far apart two objects must be for no error of shape to explain them.

        There is a distance for each of some (places, axes). It is a share of the distance at which the
        objects' sum has a dip.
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
        """Add to the mean a draw of any baseline that is integrated out.

        This is for predictions. The chain cannot go on afterwards.
        """

    def log_likelihoods(self) -> np.ndarray:
        """Return the log likelihood of each value, in the shape of the data."""
        with np.errstate(invalid="ignore"):
            constants = self.reading.part.noise.log_constant(self._observed) - self._log_scales
        return self._as_data(self.bundle.log_density + np.where(self._observed < math.inf, constants, 0.0))

    def log_prior(self) -> float:
        if not self._spline:
            return 0.0
        return self.reading.part.background.log_prior(self._coefficients, self.form.is_rate)

    def recompute(self, storage: Storage) -> float:
        """Compute the mean from scratch, and return minus the log likelihood."""
        average = self._begin_mean(storage)
        if self.has_baseline:
            self._baseline = self._mean.copy()
        self._follow_noise(self.reading.part.noise)
        return super().recompute(storage) + self._area * average - self._log_constant

    def _begin_mean(self, storage: Storage) -> float:
        """Set the mean to the background, and return the background's average."""
        signal = self.reading.part
        floor = 0.0 if self.form.is_transformed else signal.noise.pedestal()
        if self._area:
            floor += ABOVE_ROUNDING * max(self._mean.size, 1) / self._area
        at_points, average = self._background(signal)
        self._mean[:] = at_points + floor
        if self._spline:
            self._add_spline(storage, floor)
        return average

    def _follow_noise(self, noise: Noise) -> None:
        """Set each point's scale, and the part of the log likelihood that does not depend on the mean."""
        if noise is self._followed_noise:
            return
        errors = self.form.data.errors
        if errors is not None and isinstance(noise, ScaledNoise):
            scales = noise.relative_scales(errors.ravel()[self._order])
            self.bundle.inverse_errors[:] = 1 / scales
            self._log_scales = np.where(self._observed < math.inf, np.log(scales), 0.0)
        constants = np.broadcast_to(noise.log_constant(self._distinct), self._distinct.shape)
        self._log_constant = float(constants @ self._repeats - np.sum(self._log_scales))
        self._followed_noise = noise

    def show(self, reading: Reading) -> bool:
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
        """Add the spline to the mean. It is cached, since most parameters leave it as it was."""
        key = floor, self._coefficients.tobytes()
        if key != self._latest_spline_key:
            self._call_spline(storage, _NO_STEPS)
            self._latest_spline_key = key
            self._latest_spline = self._mean.copy()
        self._mean[:] = self._latest_spline

    def _background(self, signal: Any) -> tuple[np.ndarray | float, float]:
        """Return the background at each point without any spline, and its average with the spline."""
        background = signal.background
        data = self.form.data
        if isinstance(background, float):
            return background, background
        if isinstance(background, Background):
            values = background.at(vars(signal) | self._columns)
            average = self._spline_average()
            if np.ndim(values) == 0 and math.isfinite(values):
                return values, average
            if np.ndim(values) and np.shape(values) != (data.values.size,):
                raise InputError(
                    f"the background gives {np.shape(values)} values for {data.values.size} points"
                )
        else:
            values = _map_at_points(background, data, signal.noise)
            average = float(np.nanmean(background))
        return np.broadcast_to(values, data.values.size)[self._order], average

    def first_steps(self) -> np.ndarray:
        return np.full(self._coefficients.shape, self.part.background.sigma / 50 if self._spline else 0.0)

    def update(self, storage: Storage, steps: np.ndarray, temperature: float, tuning: float) -> float:
        spline = self._spline
        signal = self.reading.part
        assert spline
        spline.mu = signal.background.mu
        spline.sigma = signal.background.sigma
        spline.stiffness = signal.background.stiffness
        spline.weight = signal.weight / temperature
        spline.stride = math.sqrt(temperature)
        spline.tuning = tuning
        return self._call_spline(storage, steps)


def _sizes(shapes: Shapes) -> list[int]:
    return [int(np.prod(shape)) for shape in shapes.values()]


def _map_at_points(background: np.ndarray, data: Data, noise: Noise) -> np.ndarray:
    """Return a background that is an array at each data point. For events it is a map over the window."""
    if isinstance(noise, Events):
        values = map_values(background, data.bounds, data.places(), "background")
    else:
        values = data.at_points(background, "background")
    has_value = np.isfinite(data.values.ravel())
    if not np.isfinite(values[has_value]).all():
        raise InputError("the background must be finite wherever there are data")
    return np.nan_to_num(values)
