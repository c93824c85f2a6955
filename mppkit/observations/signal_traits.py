"""What the library asks about a signal. Most answers come from calling its function on trial objects."""

import math

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.image import saturation_level
from mppkit.observations import traits
from mppkit.observations.base import Observation
from mppkit.observations.data import Data
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.footprint import further_arguments
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.signal_functions import Arguments, as_python, footprint_of, functions_of
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView
from mppkit.parts.unknowns import corners
from mppkit.parts.view import area_of, side_of
from mppkit.space import Distribution
from mppkit.terms import CountBounds

SPREADS_APART = 4  # the distance between objects that lie side by side


def given_maps(signal: SignalView) -> dict[str, np.ndarray]:
    """Return the fields that hold an array with a value for each pixel."""
    fields = {name: getattr(signal, name) for name in signal.pixel_maps}
    return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}


def integrates_baseline(signal: SignalView) -> bool:
    """Return whether a baseline is integrated out, which ties all the data points together."""
    return isinstance(signal.background, Polynomial) or isinstance(signal.noise, DriftingNoise)


def saturation_in(signal: SignalView, data: Data) -> float:
    """Return the value from which the data are only lower bounds, or infinity if there is none."""
    if signal.saturation is not None:
        return signal.saturation
    if integrates_baseline(signal):
        return math.inf
    return saturation_level(data.values)


def can_be_negative(signal: SignalView, scene: SceneView) -> bool:
    """Return whether some trial object gives a negative value."""
    footprint, bundle = as_python(signal, scene)
    return bool((traits.trial_values(scene, footprint, bundle) < 0).any())


def typical_spread(signal: SignalView, scene: SceneView) -> float:
    """Return about the sigma of a typical object's signal.

    For objects that make no bumps and have no reach, it comes from each one's share of the data's box.
    """
    bounds = scene.data_of(signal).bounds
    dimensions = len(bounds) // 2
    if scene.reach_of(signal) == math.inf and not signal.has_bumps(scene):
        area_per_object = area_of(bounds) / max(scene.size, 1)
        return side_of(area_per_object, dimensions) / SPREADS_APART
    footprint, bundle = as_python(signal, scene)
    spreads = [footprint.spread(bundle, traits.some_object(scene), axis) for axis in range(dimensions)]
    volume = float(np.nan_to_num(np.prod(spreads)) or 1.0)
    return volume ** (1 / dimensions)


def roles_of(signal: SignalView, scene: SceneView, kind: int | None = None) -> traits.Roles:
    """Return which marks are the amplitude and the width, for one kind of object or for all kinds."""
    # The chain's table of observations also holds the priors on the count.
    table: list[object] = [term for term in scene.model.energy if isinstance(term, Observation | CountBounds)]
    row = next(k for k, term in enumerate(table) if term is signal)
    footprint, bundle = as_python(signal, scene)
    return traits.find_roles(scene, footprint, bundle, row, kind)


def is_separable(signal: SignalView, scene: SceneView) -> bool:
    """Return whether an object's signal is a product over the axes, for all likely parameter values."""
    if signal.separable is not None:
        return signal.separable
    if scene.dimensions == 1 or not signal.has_bumps(scene):
        return False
    functions = functions_of(signal, scene)
    arguments = Arguments(scene, signal, functions)
    columns = signal.wanted_columns()
    takes_column = any(name in columns for name in further_arguments(signal.statistic_for(scene)))
    takes_map = any(np.ndim(value) > 1 for value in unpack(arguments.bundle.arguments))
    if takes_column or takes_map:
        return False  # they may differ where no trial looks
    bundles = [arguments.bundle] * traits.TRIALS
    for extreme in corners(signal.parameter_priors(), Distribution.likely_ends):
        other = Arguments(scene, signal, functions)
        fields = other.fields(signal.with_values(extreme, checked=False))
        other.show(arguments.reading._replace(fields=fields))
        bundles.append(other.bundle)
    footprint = traits.tolerant(footprint_of(signal, scene))
    return traits.is_separable(scene, footprint, bundles, np.random.default_rng(0))
