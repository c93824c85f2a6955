"""Reading images and tables as `Data`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mppkit.columns import candidates, error_heading
from mppkit.errors import ColumnError, InputError
from mppkit.image import read_image
from mppkit.image.opening import IMAGE_SUFFIXES
from mppkit.image.zarrs import is_zarr
from mppkit.observations.data import Data, Placement
from mppkit.parts import Bounds
from mppkit.parts.data_arguments import Column
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd

    Readable: TypeAlias = str | os.PathLike | pd.DataFrame

JCAMP_SUFFIXES = ".jdx", ".dx", ".jcamp", ".jcm"
TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".dat", ".xy", ".xye", ".asc", ".prn", ".dpt", *JCAMP_SUFFIXES
LARGEST = 1e100  # squares, and their sums and products, must stay finite
Headings = Mapping[str, str]
"""The heading that the user gave for each column. An empty one means that the column is not to be read."""
Labels = dict[str, list[str]]
"""For each column of labels, what its numbers stand for."""


def is_table(source: object) -> bool:
    """Return whether a source is plainly a table: by its suffix, or because its columns have names."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_SUFFIXES
    return _names_its_columns(source) or hasattr(source, "iloc")


def is_curve(source: object) -> bool:
    """Return whether a model on a line reads it as a table: two columns, or any file that is no image."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return not (path.name.lower().endswith(IMAGE_SUFFIXES) or is_zarr(path))
    return isinstance(source, np.ndarray) and source.shape[1:] == (2,)


def refuse_huge_values(data: Data) -> None:
    """Raise `InputError` if a value, a position or an error is too large to compute with."""
    arrays = {"value": data.values, "position": data.positions, "error": data.errors}
    for name, array in arrays.items():
        if array is None:
            continue
        huge = array[np.abs(array) > LARGEST]
        if huge.size:
            raise InputError(
                f"{data.path or 'the data'}: the {name} {huge[0]:g} is too large to compute with; "
                f"leave it out if it marks a gap, or use units that keep all below {LARGEST:g}"
            )


def read_pixels(source: Any, dimensions: int | None) -> Data:
    """Read an image in its own values. Pixels that are masked or not finite become NaN."""
    try:
        image = read_image(source, dimensions=dimensions)
    except InputError as error:
        path = _path(source)
        if dimensions == 1 and path and path.exists():
            raise _not_a_curve(path) from error
        raise
    values = np.array(image.raw, float)
    values[~np.isfinite(values)] = np.nan
    if image.valid is not None:
        values[~image.valid] = np.nan
    return Data(values, Placement().bounds(image.shape), image=image, path=image.path)


def read_points(
    source: object, axes: str | None, wanted: Mapping[str, Column], extras: Sequence[str], headings: Headings
) -> Data:
    """Read a table that has an observed value in each row, and sort the rows by x.

    Args:
        source: a file, a table or an array.
        axes: the coordinates. With None the table decides. With "", the first numeric column stands in.
        wanted: further columns that the signal's functions take.
        extras: columns to read if the table has them: `error` and `exposure`.
        headings: the headings that the user gave.
    """
    from mppkit.tables import read_header, read_jcamp, read_samples

    path = _path(source)
    if path and path.suffix.lower() in JCAMP_SUFFIXES:
        return replace(read_points(read_jcamp(path), axes, wanted, extras, headings), path=path)
    if path and path.exists() and not is_table(path):
        raise _not_a_curve(path)
    names_in_order = ["x", "y"] if axes in (None, "x") else [*(axes or wanted), "value"]
    readable = as_table(source, names_in_order)
    expected = [*(axes or ""), *wanted] or ["x"]
    header = read_header(readable, expected, given_headings(headings))

    if axes is None:
        axes = _axes_in(header, headings)
    observed = _observed_column(header, headings, axes, wanted)
    others = {name: column for name, column in wanted.items() if name not in list(axes)}
    labels: Labels = {}
    if axes == "x" and observed == "y" and not others:
        table = read_samples(readable, headings, extras)  # a plain curve may have no header
    else:
        if "error" in extras and "error" not in headings and "error" not in others:
            heading = error_heading(header, observed, headings.get(observed), [*axes, *others])
            headings = {**headings, "error": heading}
        present = [name for name in extras if has_column(header, headings, name) and name not in others]
        columns = dict.fromkeys([*axes, observed, *present], Column()) | others
        table, labels = _read_columns(readable, columns, headings, observed)

    numeric = [name for name in others if name not in labels]
    positions = _positions(table, list(axes) or numeric[:1])
    rows = np.argsort(positions[:, 0], kind="stable")
    data = data_of_table(readable, table, labels, positions, _covered_box(positions), rows)
    values = data.columns[observed]
    scales = {name: data.columns[name] for name in extras if name in data.columns}
    return replace(
        data,
        values=values,
        columns={"value": values, **data.columns},
        errors=scales.get("error"),
        exposures=scales.get("exposure"),
    )


def _axes_in(header: Sequence[str], headings: Headings) -> str:
    """Return a table's coordinates. Unless it has a column `value`, its `y` is the observed value."""
    if has_column(header, headings, "x") and has_column(header, headings, "value"):
        return "".join(axis for axis in "xyz" if has_column(header, headings, axis))
    return "x"


def _observed_column(
    header: Sequence[str], headings: Headings, axes: str, wanted: Mapping[str, Column]
) -> str:
    """Return the name of the column that holds the observed values: `y` or `value`."""
    if "y" in axes or "y" in wanted or "value" in headings:
        return "value"
    if has_column(header, headings, "y") or not has_column(header, headings, "value"):
        return "y"
    # A table with neither x nor y is a plain curve, whose columns go by their order.
    is_plain_curve = bool(axes) and not wanted and not has_column(header, headings, "x")
    return "y" if is_plain_curve else "value"


def _positions(table: "pd.DataFrame", coordinates: list[str]) -> np.ndarray:
    """Return these columns as an array (rows, axes). With no columns, a row's position is its number."""
    if coordinates:
        return table[coordinates].to_numpy(float)
    return np.arange(len(table), dtype=float)[:, None]


def _not_a_curve(path: Path) -> InputError:
    return InputError(
        f"{path}: cannot read a curve in this format; export it as columns of text, "
        "named .csv, .txt or .xye, or as JCAMP-DX, named .jdx"
    )


def read_rows(source: object, wanted: Mapping[str, Column], headings: Headings) -> Data:
    """Read some columns of a table, in its own order. A row's position is its number."""
    readable = as_table(source, list(wanted))
    table, labels = _read_columns(readable, wanted, headings)
    bounds = -0.5, len(table) - 0.5
    return data_of_table(readable, table, labels, _positions(table, []), bounds, np.arange(len(table)))


def _read_columns(
    source: "Readable", wanted: Mapping[str, Column], headings: Headings, observed: str = ""
) -> tuple["pd.DataFrame", Labels]:
    """Read columns as numbers, with labels numbered from 0. Only the `observed` column may have gaps."""
    import pandas as pd

    from mppkit.tables import read_header, read_table

    required = [name for name, column in wanted.items() if column.default is None]
    optional = [name for name in wanted if name not in required and headings.get(name) != ""]
    of_labels = [name for name, column in wanted.items() if column.labels]
    maybe_of_labels = [name for name, column in wanted.items() if column.labels is None]
    names = given_headings(headings)
    try:
        table = read_table(source, required, optional, of_labels, names, bool(observed), maybe_of_labels)
    except ColumnError as error:
        raise ColumnError(f"{error}; say which is meant with --column NAME=HEADING") from None
    if not len(table):
        raise InputError(f"{_path(source) or 'the table'}: has no rows")
    table.attrs["header"] = read_header(source, required, names)
    labels = {}
    for name in wanted:
        if name not in table:
            table[name] = wanted[name].default
        elif name != observed:
            table[name] = _without_gaps(source, table, name, observed)
            if name in of_labels or not pd.api.types.is_float_dtype(table[name]):
                numbers, distinct = pd.factorize(table[name].map(_spelt_alike), sort=True)
                table[name] = numbers
                labels[name] = [str(label) for label in distinct]
    return table, labels


def _spelt_alike(label: object) -> object:
    """Return a label in its usual spelling. Letter case is kept, since r and R are two different bands."""
    return as_label(label) if isinstance(label, str) else label


def _without_gaps(source: object, table: "pd.DataFrame", name: str, observed: str) -> "pd.Series":
    """Return a column with its gaps filled. A gap is an error, unless its row has no observed value."""
    gaps = table[name].isna()
    is_needed = gaps
    if observed and not gaps.all():
        is_needed = gaps & table[observed].notna()
    if is_needed.any():
        raise InputError(
            f"{_path(source) or 'the table'}: row {is_needed.argmax() + 1} of the data has no {name}"
        )
    return table[name].mask(gaps, table[name].dropna().iloc[0])


def data_of_table(
    source: object,
    table: "pd.DataFrame",
    labels: Labels,
    positions: np.ndarray,
    bounds: Bounds,
    rows: np.ndarray,
) -> Data:
    """Return a table as `Data` whose values are all 1, with its rows in the order `rows`."""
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


def _covered_box(positions: np.ndarray) -> Bounds:
    """Return the box round some points, widened at each end by half the gap to the next point."""
    bounds: list[float] = []
    for axis, along in zip("xyz", positions.T, strict=False):
        distinct = np.unique(along)
        if len(distinct) < 2:
            raise InputError(f"the data need points at two values of {axis} at least")
        bounds.append(float(1.5 * distinct[0] - 0.5 * distinct[1]))
        bounds.append(float(1.5 * distinct[-1] - 0.5 * distinct[-2]))
    return tuple(bounds)


def has_column(header: Sequence[str], headings: Headings, name: str) -> bool:
    """Return whether a column is to be read: the user named its heading, or the header has a likely one."""
    if name in headings:
        return bool(headings[name])
    return bool(candidates(name, header))


def given_headings(headings: Headings) -> dict[str, str]:
    """Return the headings without the empty ones."""
    return {name: heading for name, heading in headings.items() if heading}


def _names_its_columns(source: object) -> bool:
    """Return whether it is a mapping or a structured array."""
    dtype = getattr(source, "dtype", None)
    return isinstance(source, Mapping) or bool(getattr(dtype, "names", None))


def as_table(source: object, names: Sequence[str]) -> "Readable":
    """Return a file or a DataFrame. The columns of a plain array take the `names` in order."""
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


def _path(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None
