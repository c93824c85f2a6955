"""The samples of a curve: which columns of an instrument's export are its x, its y and their errors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mppkit.columns import LONE_ERROR_WORDS, candidates, error_heading, listed, locate, words
from mppkit.errors import ColumnError, InputError
from mppkit.tables.block import Block, padded, read_block
from mppkit.tables.cells import MISSING, as_numbers, is_number

USUAL_HEADINGS = {
    "x": (
        {"ramanshift"},
        {"theta", "twotheta", "time", "rtime", "wavelength", "wavenumber", "energy", "frequency", "mz"},
    ),
    "y": ({"darksubtracted"}, {"intensity", "counts", "signal", "absorbance", "flux"}),
}
"""Each axis's usual headings, without their digits. A column that is derived from others is preferred."""


def read_samples(
    source: str | Path | pd.DataFrame, headings: Mapping[str, str] = {}, extras: Sequence[str] = ()
) -> pd.DataFrame:
    """Read the `x` and `y` of a curve from an instrument's export or a DataFrame.

    Unless `headings` say otherwise, x and y are the columns of those names, or the only two columns of
    numbers beside the extras, or the only ones with usual names. Lines round the numbers are skipped.

    Args:
        source: the path of a text file, or a DataFrame.
        headings: a column's heading, or its number from 1. An empty one leaves the column unread.
        extras: further columns to read if the table has them, such as `error`.

    Returns:
        The columns `x` and `y` and the extras that were found. A missing y is NaN.

    Example:
        >>> read_samples(pd.DataFrame({"2 theta": [10, 11], "counts": [5, 7]})).y.tolist()
        [5.0, 7.0]
    """
    if isinstance(source, pd.DataFrame):
        name = "the table"
        where = "the table, row"
        numeric = [k for k, column in enumerate(source.head(500).values.T) if any(map(is_number, column))]
        header = list(map(str, source.columns))
        block = Block([header], source, numeric)
    else:
        name = str(source)
        where = f"{source}, line"
        block = read_block(Path(source))
        header = _header(block, headings)
        width = max(len(header), block.numeric[-1] + 1)
        _refuse_stray_numbers(where, block.cells.iloc[:, width:])
    found, is_named = _columns(name, header, block, headings, extras)
    cells = block.cells.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    table = _as_samples(where, cells)
    if not header and _begins_with_its_size(table):
        table = table[1:].reset_index(drop=True)
    if not is_named and _is_in_order(table["y"]) and not _is_in_order(table["x"]):
        raise InputError(f"{name}: only its second column is in order; put x first, or name them x and y")
    if header:
        table.attrs = {
            "header": header,
            "names": {column: header[k] or column for column, k in found.items()},
        }
    return table


def _columns(
    name: str, header: list[str], block: Block, headings: Mapping[str, str], extras: Sequence[str]
) -> tuple[dict[str, int], bool]:
    """Return the position of each column to read, and whether x or y was found by name and not guessed."""
    if len(block.numeric) == 2:
        extras = [column for column in extras if headings.get(column)]
    wanted = ["x", "y", *extras]
    found = _named_columns(name, header, block, headings, wanted)
    is_named = "x" in found or "y" in found
    with_usual = _usual_axes(header, block, found) | found
    if len(block.numeric) > 2 and "x" in with_usual and "y" in with_usual:
        found = with_usual
    if "error" in extras and "error" not in headings:
        found |= _error_column(name, header, block, found)
    found |= _remaining_axes(name, header, block, found)
    return {column: found[column] for column in wanted if column in found}, is_named


def _header(block: Block, headings: Mapping[str, str]) -> list[str]:
    """Return the headings of the columns, or an empty list if there are none.

    They are the title that names x and y, or else the last title in words, if it has a cell for each column.
    """
    width = block.cells.shape[1]
    for row in block.titles[::-1]:
        row = row[:width]
        if len(row) > block.numeric[-1] and all(candidates(axis, row, headings.get(axis)) for axis in "xy"):
            return padded(row, width)
    worded = [row for row in block.titles if any(cell and not is_number(cell) for cell in row)]
    if not worded or not _heads_each_column(worded[-1], block):
        return []
    header = worded[-1]
    if len(block.numeric) == 2 and any(map(is_number, header)):  # a setting, such as "Points,1024"
        return []
    if len(worded) > 1 and _has_usual_names(worded[-2], block) and not _has_usual_names(header, block):
        header = worded[-2]  # the last has their units
    return padded(header, width)


def _heads_each_column(row: list[str], block: Block) -> bool:
    return len(row) > block.numeric[-1] and not any(row[block.cells.shape[1] :])


def _has_usual_names(row: list[str], block: Block) -> bool:
    return _heads_each_column(row, block) and all(_with_usual_heading(a, row, block.numeric) for a in "xy")


def _refuse_stray_numbers(where: str, beyond: pd.DataFrame) -> None:
    rows = np.flatnonzero(beyond.map(is_number).to_numpy(bool).any(axis=1))
    if rows.size:
        raise InputError(f"{where} {beyond.index[rows[0]]}: has more numbers than the other lines")


def _named_columns(
    name: str, header: list[str], block: Block, headings: Mapping[str, str], columns: Sequence[str]
) -> dict[str, int]:
    """Find the columns that the user has pointed out, and the ones that go by their own names."""
    given = {column: headings[column] for column in columns if headings.get(column)}
    numbers = {str(k + 1): k for k in range(block.cells.shape[1])}
    found: dict[str, int] = {}
    for column, heading in given.items():
        if candidates(column, header, heading):
            found |= locate(name, header, [column], (), given)
        elif heading in numbers:
            found[column] = numbers[heading]
        else:
            raise ColumnError(
                f"{name}: has no column named {heading}; its columns are {_choices(header, block)}"
            )
    free = ["" if k in found.values() else heading for k, heading in enumerate(header)]
    try:
        return found | locate(name, free, (), [column for column in columns if column not in headings], {})
    except ColumnError as error:
        raise ColumnError(f"{error}; say which is meant with --column NAME=HEADING") from None


def _error_column(name: str, header: list[str], block: Block, found: Mapping[str, int]) -> dict[str, int]:
    """Find the column of errors: one with a usual name, or the third of an .xye file."""
    if "error" in found:
        return {}
    # Unless they were named, x and y will be the first two columns of numbers.
    x = found.get("x", block.numeric[0] if block.numeric else None)
    y = found.get("y", block.numeric[1] if len(block.numeric) > 1 else None)
    if header and y is not None:
        taken = {x, y, *found.values()}
        free = ["" if k in taken else heading for k, heading in enumerate(header)]
        heading = error_heading([*free, header[y]], "y", header[y], [header[y]])
        if heading and heading in free:
            return {"error": free.index(heading)}
    if _is_xye(name, header, block) and block.numeric[2] not in found.values():
        return {"error": block.numeric[2]}
    return {}


def _is_xye(name: str, header: list[str], block: Block) -> bool:
    """Tell whether the table has three columns of numbers, of which the last holds errors."""
    if len(block.numeric) != 3:
        return False
    heading = words(header[block.numeric[2]]) if header else []
    return name.lower().endswith(".xye") or "".join(heading) in LONE_ERROR_WORDS


def _remaining_axes(name: str, header: list[str], block: Block, found: Mapping[str, int]) -> dict[str, int]:
    """Give the columns of numbers that are left to x and y, in order, if there are just enough."""
    wanted = [axis for axis in "xy" if axis not in found]
    if not wanted:
        return {}
    free = [k for k in block.numeric if k not in found.values()]
    if len(free) > len(wanted) and _is_xye(name, header, block):
        free = [k for k in free if k != block.numeric[2]]
    if len(free) == len(wanted):
        return dict(zip(wanted, free, strict=True))
    raise ColumnError(
        f"{name}: has {len(block.numeric)} columns of numbers, {_choices(header, block)}; say which are "
        "the curve's with --column x=HEADING --column y=HEADING, or by their numbers, as --column y=2"
    )


def _usual_axes(header: list[str], block: Block, found: Mapping[str, int]) -> dict[str, int]:
    """Find each remaining axis for which just one column has a usual heading."""
    free = [k for k in block.numeric if k not in found.values()]
    usual = {axis: _with_usual_heading(axis, header, free) for axis in "xy" if axis not in found}
    return {axis: places[0] for axis, places in usual.items() if len(places) == 1}


def _with_usual_heading(axis: str, header: list[str], free: list[int]) -> list[int]:
    """Return those of the `free` columns whose heading is a usual one for this axis."""
    if not header:
        return []
    letters = {k: "".join(filter(str.isalpha, "".join(words(header[k])))) for k in free}
    for usual in USUAL_HEADINGS[axis]:
        places = [k for k in free if letters[k] in usual]
        if places:
            return places
    return []


def _choices(header: list[str], block: Block) -> str:
    return listed([header[k] for k in block.numeric]) if header else "unnamed"


def _as_samples(where: str, cells: pd.DataFrame) -> pd.DataFrame:
    """Turn cells into numbers. Rows with no x at either end, such as uncalibrated pixels, are left out."""
    has_x = ~cells["x"].isin([""]).to_numpy(bool)  # unlike `!=`, this gives a plain answer for pd.NA
    from_first_x = np.logical_or.accumulate(has_x)
    up_to_last_x = np.logical_or.accumulate(has_x[::-1])[::-1]
    cells = cells[from_first_x & up_to_last_x]
    gaps = cells.isna() | cells.isin(["", *MISSING])
    gaps.loc[~gaps["y"].to_numpy(bool)] = False  # a sample that has a y needs all its other values
    table = as_numbers(where, cells.mask(gaps, 0)).mask(gaps)
    return table.dropna(subset="x").reset_index(drop=True)


def _begins_with_its_size(table: pd.DataFrame) -> bool:
    """Tell whether the first row is a title such as `60 1`: it counts the others, and its x lies apart."""
    if len(table) < 4 or len(table) - 1 not in table.iloc[0].values:
        return False
    steps = np.abs(np.diff(table["x"]))
    return bool(steps[0] > 2 * steps[1:].max())


def _is_in_order(column: pd.Series) -> bool:
    return column.is_monotonic_increasing or column.is_monotonic_decreasing
