"""Reading a table of events as `Data`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mppkit.columns import position_error_heading
from mppkit.errors import InputError
from mppkit.observations.data import Data
from mppkit.observations.reading import Headings, as_table, data_of_table, given_headings, has_column
from mppkit.parts import Bounds
from mppkit.parts.data_arguments import Column
from mppkit.space import Window

EVENT_ERRORS = {"error": "", "x_error": "x", "y_error": "y", "z_error": "z"}
"""The columns for the errors of events' positions, and the axis of each."""


def read_events(
    source: object,
    window: Window,
    dimensions: int | None,
    headings: Headings,
    wanted: Mapping[str, Column] = {},
) -> Data:
    """Read events from the columns `x`, `y` and `z`, with the `wanted` columns that the table has.

    With `dimensions` None, the table decides how many coordinates there are. Along an axis for which the
    window has no range, the outermost events set it.
    """
    from mppkit.tables import read_header, read_table

    axes = list("xyz"[: dimensions or 1])
    optional_axes = [] if dimensions else ["y", "z"]
    readable = as_table(source, [*axes, *optional_axes])
    header = read_header(readable, axes, given_headings(headings))
    axes += [axis for axis in optional_axes if has_column(header, headings, axis)]

    unused_errors = [f"{axis}_error" for axis in "xyz" if axis not in axes]
    wanted = {name: how for name, how in wanted.items() if name not in axes + unused_errors}
    headings = _with_error_headings(header, headings, wanted)
    others = [
        name for name, how in wanted.items() if how.default is None or has_column(header, headings, name)
    ]
    columns = axes + others
    names = {name: heading for name, heading in given_headings(headings).items() if name in columns}
    table = read_table(readable, columns, names=names)
    table.attrs["header"] = header
    for name in others:
        if name in EVENT_ERRORS and (table[name] < 0).any():
            raise InputError(f"errors cannot be negative, but one is {table[name].min():g}")

    positions = table[axes].to_numpy(float)
    bounds, is_own_box = _box_of_events(positions, window)
    data = data_of_table(readable, table, {}, positions, bounds, rows=np.lexsort(positions.T[::-1]))
    return replace(data, is_own_box=is_own_box)


def _with_error_headings(header: Sequence[str], headings: Headings, wanted: Mapping[str, Column]) -> Headings:
    """Add headings for the errors of positions. One given for `error` serves each axis that has none."""
    found = dict(headings)
    taken = [heading for name, heading in headings.items() if name not in EVENT_ERRORS]
    for name, axis in EVENT_ERRORS.items():
        if name not in wanted or name in headings:
            continue
        if "error" in headings:
            found[name] = headings["error"]
        elif heading := position_error_heading(header, axis, taken):
            found[name] = heading
    return found


def _box_of_events(positions: np.ndarray, window: Window) -> tuple[Bounds, bool]:
    """Return the events' box, and whether they set any of it themselves.

    A window that is a polygon or a mask is left for the scene to apply.
    """
    dimensions = positions.shape[1]
    ranges = [window.x, window.y, window.z]
    if any(ranges[dimensions:]):
        raise InputError(f"the window has a range of {'z' if window.z else 'y'}, but the events have none")
    bounds: list[float] = []
    is_outside = np.zeros(len(positions), bool)
    for coordinates, given in zip(positions.T, ranges, strict=False):
        low, high = given or _range_of(coordinates, window)
        if window.is_box:
            is_outside |= (coordinates < low) | (coordinates > high)
        bounds += [low, high]
    if is_outside.any():
        raise InputError(f"{is_outside.sum():,} of the {len(positions):,} events lie outside the window")
    return tuple(bounds), window.is_box and not all(ranges[:dimensions])


def _range_of(coordinates: np.ndarray, window: Window) -> tuple[float, float]:
    """Return the events' own range along one axis."""
    if len(coordinates) and np.ptp(coordinates):
        return float(coordinates.min()), float(coordinates.max())
    if window.is_box:
        raise InputError("the events span no box: give the model a window")
    return 0.0, 1.0
