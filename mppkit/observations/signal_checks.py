"""Checks that a signal's settings suit one another, its data and the model."""

import math

import numpy as np

from mppkit.errors import InputError
from mppkit.observations.base import has_objects_among
from mppkit.observations.correlated import MOST_LAGS, CorrelatedNoise
from mppkit.observations.data import Data
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.noise import Events, NormalNoise, ScaledNoise
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.signal_functions import link_function
from mppkit.observations.trial import identity
from mppkit.observations.view import SignalView
from mppkit.parts import Part, SceneView


def check_rate(signal: SignalView) -> None:
    """Raise `ValueError` if the background is a rate of events and is negative."""
    if not isinstance(signal.noise, Events) or link_function(signal) is not identity:
        return
    level = signal.background
    if isinstance(level, Part):
        level = getattr(level, "mu", 0)
    if level is not None and (np.asarray(level) < 0).any():
        raise ValueError("the background of events is a rate, and cannot be negative")


def check_signal(signal: SignalView, scene: SceneView) -> None:
    """Raise `InputError` if the signal makes no sense in this scene."""
    window = scene.model.window
    data = scene.data_of(signal)
    if window.periodic and scene.model.object.position is None:
        raise InputError("its window cannot be periodic")
    if signal.margin and not window.is_box and data.coverage is None:
        raise InputError("a margin needs a window that is a box")
    if fixed := signal._unknown.keys() & {"margin", "saturation", "errors", "exposures"}:
        raise InputError(f"its {min(fixed)} cannot have a prior")
    if data.values.size and np.isnan(data.values).all():
        raise InputError("the window holds no data")
    if signal.pixels and data.image is None:
        raise InputError("`pixels` places an image, but its data are a table")
    _check_combining(signal, scene, data)
    _check_noise(signal, data)
    if isinstance(signal.noise, CorrelatedNoise):
        _check_correlated_noise(signal, signal.noise, data)
    if isinstance(signal.noise, DriftingNoise):
        _check_drifting_noise(signal, signal.noise, data)
    if isinstance(signal.background, Polynomial):
        _check_polynomial(signal, data)


def _check_combining(signal: SignalView, scene: SceneView, data: Data) -> None:
    combine = signal.combine
    is_among_data = has_objects_among(signal, data, scene.model.object)
    has_reach = scene.reach_of(signal) < math.inf or signal.own_reach_for(scene) is not None
    is_by_position = combine in ("nearest", "previous")
    if (has_reach or is_by_position) and not is_among_data:
        what = "a reach" if has_reach else f"`combine: {combine}`"
        raise InputError(f"{what} needs objects that lie in the data, and a function that takes x or `at`")
    if has_reach and is_by_position:
        raise InputError(f"with `combine: {combine}` an object reaches to its neighbours: give no reach")
    if combine == "previous" and scene.dimensions > 1:
        raise InputError("`combine: previous` needs a line")
    if combine == "sum" and signal.otherwise is not None:
        raise InputError("`otherwise` is for objects that do not add up; for a sum, give a `background`")


def _check_noise(signal: SignalView, data: Data) -> None:
    noise = signal.noise
    if isinstance(noise, Events) and signal.errors is not None:
        raise InputError("events have no errors")
    if data.errors is not None and not isinstance(noise, ScaledNoise):
        raise InputError("errors need `normal`, `student_t`, `correlated` or `drifting` noise")
    if data.errors is None and isinstance(noise, ScaledNoise) and noise.needs_errors:
        raise InputError("the data have no column `error`, so its noise needs a `sigma` and no `jitter`")
    noise.validate_data(data.values[np.isfinite(data.values)])


def _check_correlated_noise(signal: SignalView, noise: CorrelatedNoise, data: Data) -> None:
    if fixed := noise._unknown.keys() & {"order", "spacing", "least_snr"}:
        raise InputError(f"the {min(fixed)} of `correlated` noise cannot have a prior")
    if data.positions is not None and data.axes != "x":
        raise InputError("`correlated` noise needs pixels, or a table along x alone")
    _require_plain_sum(signal, data)
    if len(noise.lags(data.values.shape)) > MOST_LAGS:
        raise InputError(f"`correlated` noise would have over {MOST_LAGS} weights: lower its order")


def _check_drifting_noise(signal: SignalView, noise: DriftingNoise, data: Data) -> None:
    if noise.sigma != 1 or noise.jitter is not None or noise._unknown:
        raise InputError("`drifting` noise finds its own scale: give it no sigma, jitter or prior")
    if data.axes != "x":
        raise InputError("`drifting` noise needs a curve: a table along x alone")
    _require_plain_sum(signal, data)


def _require_plain_sum(signal: SignalView, data: Data) -> None:
    """A noise that filters the residuals needs the mean to be linear in the objects."""
    if signal.combine != "sum" or _is_transformed(signal, data):
        name = signal.noise.type_name
        raise InputError(f"`{name}` noise needs objects that add up, with no link or exposure")


def _check_polynomial(signal: SignalView, data: Data) -> None:
    noise = signal.noise
    is_plain_noise = type(noise) is NormalNoise and noise.jitter is None
    if data.axes != "x" or not is_plain_noise or _is_transformed(signal, data):
        raise InputError(
            "a polynomial background needs data on a line, with `normal` noise and no jitter, link or "
            "exposure; try `smooth`"
        )
    if signal.saturation is not None and (data.values >= signal.saturation).any():
        raise InputError("a polynomial background cannot lie beneath saturated values; try `smooth`")


def _is_transformed(signal: SignalView, data: Data) -> bool:
    return link_function(signal) is not identity or data.exposures is not None
