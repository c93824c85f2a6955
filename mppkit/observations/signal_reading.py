"""Reading the data of a signal: an image, a table or events, with any errors and exposures."""

from dataclasses import replace

import numpy as np

from mppkit.errors import InputError
from mppkit.observations.copies import are_copies
from mppkit.observations.data import Data
from mppkit.observations.event_reading import read_events
from mppkit.observations.footprint import coordinates_of
from mppkit.observations.noise import Events, ScaledNoise
from mppkit.observations.reading import read_pixels, read_points, refuse_huge_values
from mppkit.observations.view import SignalView
from mppkit.space import Window


def read_signal(signal: SignalView, source: object, window: Window, dimensions: int | None) -> Data:
    """Read a file, an array or a table as the data of this signal."""
    if isinstance(signal.noise, Events):
        return _read_events(signal, source, window, dimensions)
    if signal.takes_table(source):
        data = _read_table(signal, source, dimensions)
    else:
        data = _read_image(signal, source, dimensions)
    data = _with_scales(data, "errors", signal.errors)
    data = _with_scales(data, "exposures", signal.exposures)
    refuse_huge_values(data)
    return data


def _read_events(signal: SignalView, source: object, window: Window, dimensions: int | None) -> Data:
    data = read_events(source, window, dimensions, signal.columns or {}, signal.wanted_columns())
    refuse_huge_values(data)
    if signal.drops_copies:
        return data.without(are_copies(data.places()), "repeat another")
    return data


def _read_table(signal: SignalView, source: object, dimensions: int | None) -> Data:
    axes = None  # the table decides
    if coordinates_of(signal.statistic) == 0:
        axes = ""
    elif dimensions:
        axes = "xyz"[:dimensions]
    # A subclass may leave its noise open until it has seen the data.
    takes_errors = signal.noise is None or isinstance(signal.noise, ScaledNoise)
    extras = []
    if takes_errors and signal.errors is None:
        extras.append("error")
    if signal.exposures is None:
        extras.append("exposure")
    return read_points(source, axes, signal.wanted_columns(), extras, signal.columns or {})


def _read_image(signal: SignalView, source: object, dimensions: int | None) -> Data:
    data = read_pixels(source, dimensions)
    if signal.pixels is None:
        return data
    placement = signal.pixels.placement(data.values.ndim)
    return replace(data, placement=placement, bounds=placement.bounds(data.values.shape))


def _with_scales(data: Data, name: str, given: np.ndarray | None) -> Data:
    """Set the data's `errors` or `exposures`, from the array that is given or else from their column.

    A data point is missing if its error or exposure is not finite, or if its exposure is 0.
    """
    scales = getattr(data, name) if given is None else data.at_points(given, f"map of {name}")
    if scales is None:
        return data
    scales = scales.reshape(data.values.shape).astype(float)
    is_missing = np.isnan(data.values) | ~np.isfinite(scales)
    if name == "exposures":
        is_missing |= scales == 0
    if (scales[~is_missing] <= 0).any():
        advice = f"; --column {name.removesuffix('s')}= leaves them unread" if given is None else ""
        raise InputError(f"{name} must be above 0, but one is {scales[~is_missing].min():g}{advice}")
    values = np.where(is_missing, np.nan, data.values)
    scales = np.where(is_missing, 1.0, scales)
    if name == "errors":
        return replace(data, values=values, errors=scales)
    return replace(data, values=values, exposures=scales)
