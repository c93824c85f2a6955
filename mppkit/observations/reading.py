"""From files, arrays and tables to `Data`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.columns import candidates, error_heading, position_error_heading
from mppkit.errors import ColumnError, InputError
from mppkit.image import read_image
from mppkit.image.opening import IMAGE_SUFFIXES
from mppkit.image.zarrs import is_zarr
from mppkit.observations.data import Data, Placement
from mppkit.parts import Bounds
from mppkit.parts.data_arguments import Column
from mppkit.space import Window
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd

JCAMP_SUFFIXES = ".jdx", ".dx", ".jcamp", ".jcm"
TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".dat", ".xy", ".xye", ".asc", ".prn", ".dpt", *JCAMP_SUFFIXES
LARGEST = 1e100  # squares, and their sums and products, must stay finite
EVENT_ERRORS = {"error": "", "x_error": "x", "y_error": "y", "z_error": "z"}
"""The columns for the errors of events' positions, and the axis of each."""
Headings = Mapping[str, str]
"""The heading that the user gave for a column. An empty one means that it is not to be read."""


def is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_SUFFIXES
    return _names_its_columns(source) or hasattr(source, "iloc")


def is_curve(source: Any) -> bool:
    """Whether a model of a line should take it for a table: two columns, or any file that is no image."""
    if isinstance(source, str | os.PathLike):
        return not (Path(source).name.lower().endswith(IMAGE_SUFFIXES) or is_zarr(Path(source)))
    return isinstance(source, np.ndarray) and source.shape[1:] == (2,)


def refuse_huge_values(data: Data) -> None:
    arrays = {"value": data.values, "position": data.positions, "error": data.errors}
    for name, array in arrays.items():
        if array is not None and (huge := array[np.abs(array) > LARGEST]).size:
            raise InputError(
                f"{data.path or 'the data'}: the {name} {huge[0]:g} is too large to compute with; "
                f"leave it out if it marks a gap, or use units that keep all below {LARGEST:g}"
            )


def read_pixels(source: Any, dimensions: int | None, placement: Placement = Placement()) -> Data:
    try:
        image = read_image(source, dimensions=dimensions)
    except InputError as error:
        if dimensions == 1 and (path := _path(source)) and path.exists():
            raise _not_a_curve(path) from error
        raise
    values = np.array(image.raw, float)
    values[~np.isfinite(values)] = np.nan
    if image.valid is not None:
        values[~image.valid] = np.nan
    return Data(values, placement.bounds(image.shape), image=image, path=image.path, placement=placement)


def read_points(
    source: Any, axes: str | None, wanted: Mapping[str, Column], extras: Sequence[str], headings: Headings
) -> Data:
    """A value at each row of a table, with the `wanted` columns and those of the `extras` that it has.

    With `axes` None, the table says how many coordinates there are. With none, the first column stands in.
    """
    from mppkit.tables import read_header, read_jcamp, read_samples

    path = _path(source)
    if path and path.suffix.lower() in JCAMP_SUFFIXES:
        return replace(read_points(read_jcamp(path), axes, wanted, extras, headings), path=path)
    if path and path.exists() and not is_table(path):
        raise _not_a_curve(path)
    source = _as_table(source, ["x", "y"] if axes in (None, "x") else [*(axes or wanted), "value"])
    header = read_header(source, [*(axes or ""), *wanted] or ["x"], _given(headings))

    def has(name: str) -> bool:
        return _has(header, headings, name)

    if axes is None:
        axes = "".join(filter(has, "xyz")) if has("x") and has("value") else "x"
    is_y_taken = "y" in axes or "y" in wanted
    has_only_value = has("value") and not has("y") and (has("x") or bool(wanted) or not axes)
    observed = "value" if is_y_taken or "value" in headings or has_only_value else "y"
    others = {name: column for name, column in wanted.items() if name not in [*axes]}
    labels: dict[str, list[str]]
    if axes == "x" and observed == "y" and not others:
        table, labels = read_samples(source, headings, extras), {}  # perhaps with no header
    else:
        if "error" in extras and "error" not in headings and "error" not in others:
            heading = error_heading(header, observed, headings.get(observed), [*axes, *others])
            headings = {**headings, "error": heading}
        more = [name for name in extras if has(name) and name not in others]
        columns = dict.fromkeys([*axes, observed, *more], Column()) | others
        table, labels = _read(source, columns, headings, may_lack=observed)
    ordering = [*axes] or [name for name in others if name not in labels][:1]
    positions = table[ordering].to_numpy(float) if ordering else np.arange(len(table), dtype=float)[:, None]
    data = _of_table(
        source, table, labels, positions, _covered(positions), np.argsort(positions[:, 0], kind="stable")
    )
    own = {name: data.columns[name] for name in extras if name in data.columns}
    values, columns_and_value = data.columns[observed], {"value": data.columns[observed], **data.columns}
    return replace(
        data, values=values, columns=columns_and_value, errors=own.get("error"), exposures=own.get("exposure")
    )


def _not_a_curve(path: Path) -> InputError:
    return InputError(
        f"{path}: cannot read a curve in this format; export it as columns of text, "
        "named .csv, .txt or .xye, or as JCAMP-DX, named .jdx"
    )


def read_events(
    source: Any,
    window: Window,
    dimensions: int | None,
    headings: Headings,
    wanted: Mapping[str, Column] = {},
) -> Data:
    """From the columns `x`, `y` and `z`, as far as there are any, with those that are `wanted` and there.

    Along an axis for which the window has no range, they fill their own box.
    """
    from mppkit.tables import read_header, read_table

    axes, optional = [*"xyz"[: dimensions or 1]], [] if dimensions else ["y", "z"]
    source = _as_table(source, [*axes, *optional])
    header = read_header(source, axes, _given(headings))
    axes += [axis for axis in optional if _has(header, headings, axis)]
    unused = {f"{axis}_error" for axis in "xyz" if axis not in axes}
    wanted = {name: how for name, how in wanted.items() if name not in [*axes, *unused]}
    headings = _with_error_headings(header, headings, wanted)
    present = [name for name, how in wanted.items() if how.default is None or _has(header, headings, name)]
    names = {name: heading for name, heading in _given(headings).items() if name in [*axes, *present]}
    table = read_table(source, [*axes, *present], names=names)
    table.attrs["header"] = header
    for name in present:
        if name in EVENT_ERRORS and (table[name] < 0).any():
            raise InputError(f"errors cannot be negative, but one is {table[name].min():g}")
    positions = table[axes].to_numpy(float)
    bounds, is_own = _box_of_events(positions, window)
    data = _of_table(source, table, {}, positions, bounds, np.lexsort(positions.T[::-1]))
    return replace(data, is_own_box=is_own)


def _with_error_headings(header: Sequence[str], headings: Headings, wanted: Mapping[str, Column]) -> Headings:
    """A heading that is given for `error` serves every axis that has none of its own."""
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
    """And whether they set any of it themselves. A polygon or a mask is left for the scene to apply."""
    count = positions.shape[1]
    ranges = [window.x, window.y, window.z]
    if any(ranges[count:]):
        raise InputError(f"the window has a range of {'z' if window.z else 'y'}, but the events have none")
    bounds: list[float] = []
    is_outside = np.zeros(len(positions), bool)
    for along, ends in zip(positions.T, ranges, strict=False):
        if ends is None and len(along) and np.ptp(along):
            ends = float(along.min()), float(along.max())
        elif ends is None and window.is_box:
            raise InputError("the events span no box: give the model a window")
        elif ends is None:
            ends = 0.0, 1.0
        if window.is_box:
            is_outside |= (along < ends[0]) | (along > ends[1])
        bounds += ends
    if is_outside.any():
        raise InputError(f"{is_outside.sum():,} of the {len(positions):,} events lie outside the window")
    return tuple(bounds), window.is_box and not all(ranges[:count])


def read_rows(source: Any, wanted: Mapping[str, Column], headings: Headings) -> Data:
    """Some columns of a table, in its own order. A row's position is its number."""
    source = _as_table(source, [*wanted])
    table, labels = _read(source, wanted, headings)
    rows = np.arange(len(table))
    return _of_table(source, table, labels, rows[:, None].astype(float), (-0.5, len(rows) - 0.5), rows)


def _read(
    source: Any, wanted: Mapping[str, Column], headings: Headings, may_lack: str = ""
) -> tuple["pd.DataFrame", dict[str, list[str]]]:
    """The columns as numbers, and the labels that some of those stand for."""
    import pandas as pd

    from mppkit.tables import read_header, read_table

    required = [name for name, column in wanted.items() if column.default is None]
    optional = [name for name in wanted if name not in required and headings.get(name) != ""]
    declared, names = [name for name, column in wanted.items() if column.labels], _given(headings)
    open_ended = [name for name, column in wanted.items() if column.labels is None]
    try:
        table = read_table(source, required, optional, declared, names, bool(may_lack), open_ended)
    except ColumnError as error:
        raise ColumnError(f"{error}; say which is meant with --column NAME=HEADING") from None
    if not len(table):
        raise InputError(f"{_path(source) or 'the table'}: has no rows")
    table.attrs["header"] = read_header(source, required, names)
    labels = {}
    for name in wanted:
        if name not in table:
            table[name] = wanted[name].default
        elif name != may_lack:
            table[name] = _without_gaps(source, table, name, may_lack)
            if name in declared or not pd.api.types.is_float_dtype(table[name]):
                table[name], found = pd.factorize(table[name].map(_spelt_alike), sort=True)
                labels[name] = [str(label) for label in found]
    return table, labels


def _spelt_alike(label: Any) -> Any:
    """Letter case counts, since r and R are two different bands."""
    return as_label(label) if isinstance(label, str) else label


def _without_gaps(source: Any, table: "pd.DataFrame", name: str, observed: str) -> "pd.Series":
    """A row that has no observed value needs no others either."""
    gaps = table[name].isna()
    needed = gaps & table[observed].notna() if observed and not gaps.all() else gaps
    if needed.any():
        raise InputError(
            f"{_path(source) or 'the table'}: row {needed.argmax() + 1} of the data has no {name}"
        )
    return table[name].mask(gaps, table[name].dropna().iloc[0])


def _of_table(
    source: Any,
    table: "pd.DataFrame",
    labels: dict[str, list[str]],
    positions: np.ndarray,
    bounds: Bounds,
    rows: np.ndarray,
) -> Data:
    columns = {str(name): column.to_numpy()[rows] for name, column in table.items()}
    for column in columns.values():
        column.flags.writeable = False
    headings = table.attrs.get("names", {})
    unread = tuple(name for name in table.attrs.get("header", ()) if name and name not in headings.values())
    return Data(
        np.ones(len(rows)),
        bounds,
        positions[rows],
        rows,
        path=_path(source),
        columns=columns,
        labels=labels,
        headings=headings,
        unread=unread,
    )


def _covered(positions: np.ndarray) -> Bounds:
    """The outermost points cover half the way to their neighbours along each axis."""
    bounds: list[float] = []
    for axis, along in zip("xyz", positions.T, strict=False):
        distinct = np.unique(along)
        if len(distinct) < 2:
            raise InputError(f"the data need points at two values of {axis} at least")
        bounds += [
            float(1.5 * distinct[0] - 0.5 * distinct[1]),
            float(1.5 * distinct[-1] - 0.5 * distinct[-2]),
        ]
    return tuple(bounds)


def _has(header: Sequence[str], headings: Headings, name: str) -> bool:
    return bool(headings[name] if name in headings else candidates(name, header))


def _given(headings: Headings) -> dict[str, str]:
    return {name: heading for name, heading in headings.items() if heading}


def _names_its_columns(source: Any) -> bool:
    return isinstance(source, Mapping) or bool(getattr(getattr(source, "dtype", None), "names", None))


def _as_table(source: Any, names: Sequence[str]) -> Any:
    """A file or a DataFrame. The columns of a plain array take the `names` in order."""
    import pandas as pd

    if isinstance(source, str | os.PathLike | pd.DataFrame):
        return source
    try:
        table = pd.DataFrame(source)
    except (ValueError, TypeError):
        raise InputError(f"the data should be a table with the columns {', '.join(names)}") from None
    if _names_its_columns(source):
        return table
    if table.shape[1] > len(names):
        raise InputError(f"the data have {table.shape[1]} columns; give a row of {', '.join(names)} for each")
    return table.set_axis(names[: table.shape[1]], axis=1)


def _path(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None
