"""The samples of a curve: which columns of an instrument's export are its x, its y and their errors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mppkit.columns import ERROR_WORDS, candidates, error_heading, listed, locate, words
from mppkit.errors import ColumnError, InputError
from mppkit.tables.block import Block, read_block
from mppkit.tables.cells import MISSING, as_numbers, is_number

USUAL_HEADINGS = {
    "x": (
        {"ramanshift"},
        {"theta", "twotheta", "time", "rtime", "wavelength", "wavenumber", "energy", "frequency", "mz"},
    ),
    "y": ({"darksubtracted"}, {"intensity", "counts", "signal", "absorbance", "flux"}),
}
"""Without digits. What an instrument derives from its other columns comes first."""


def read_samples(
    source: str | Path | pd.DataFrame, headings: Mapping[str, str] = {}, extras: Sequence[str] = ()
) -> pd.DataFrame:
    """The `x` and `y` of a curve, and those of the `extras`, such as `error`, that it has.

    `headings` may give a column's heading, or its number from 1; an empty one leaves it unread. Otherwise x
    and y are the columns of those names, or the only two of numbers beside the extras, or the only ones
    with usual names. Lines above and below the numbers are passed over, and a missing y is NaN.

    >>> read_samples(pd.DataFrame({"2 theta": [10, 11], "counts": [5, 7]})).y.tolist()
    [5.0, 7.0]
    """
    if isinstance(source, pd.DataFrame):
        name, where = "the table", "the table, row"
        numeric = [k for k, column in enumerate(source.head(500).values.T) if any(map(is_number, column))]
        block = Block([[*map(str, source.columns)]], source, numeric)
        header = block.titles[0]
    else:
        name, where = str(source), f"{source}, line"
        block = read_block(Path(source))
        header = _header(block, headings)
        _refuse_stray_numbers(where, block.cells.iloc[:, max(len(header), block.numeric[-1] + 1) :])
    if len(block.numeric) == 2:
        extras = [column for column in extras if headings.get(column)]
    found = _named_columns(name, header, block, headings, ["x", "y", *extras])
    is_named = "x" in found or "y" in found
    with_usual = _usual_axes(header, block, found) | found
    if len(block.numeric) > 2 and "x" in with_usual and "y" in with_usual:
        found = with_usual
    if "error" in extras and "error" not in headings:
        found |= _error_column(name, header, block, found)
    found |= _remaining_axes(name, header, block, found)
    found = {column: found[column] for column in ["x", "y", *extras] if column in found}
    table = _as_samples(where, block.cells.iloc[:, [*found.values()]].set_axis([*found], axis=1))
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


def _header(block: Block, headings: Mapping[str, str]) -> list[str]:
    """The title that names x and y, or else the last in words if it has a cell for each column, or none."""
    width = block.cells.shape[1]
    for row in block.titles[::-1]:
        row = row[:width]
        if len(row) > block.numeric[-1] and all(candidates(axis, row, headings.get(axis)) for axis in "xy"):
            return row + [""] * (width - len(row))
    worded = [row for row in block.titles if any(cell and not is_number(cell) for cell in row)]
    if not worded or not _heads_each_column(worded[-1], block):
        return []
    header = worded[-1]
    if len(block.numeric) == 2 and any(map(is_number, header)):  # a setting, such as "Points,1024"
        return []
    if len(worded) > 1 and _has_usual_names(worded[-2], block) and not _has_usual_names(header, block):
        header = worded[-2]  # the last has their units
    return (header + [""] * width)[:width]


def _heads_each_column(row: list[str], block: Block) -> bool:
    return len(row) > block.numeric[-1] and not any(row[block.cells.shape[1] :])


def _has_usual_names(row: list[str], block: Block) -> bool:
    return _heads_each_column(row, block) and all(_with_usual_heading(a, row, block.numeric) for a in "xy")


def _refuse_stray_numbers(where: str, beyond: pd.DataFrame) -> None:
    for row, _ in np.argwhere(beyond.map(is_number).to_numpy(bool))[:1]:
        raise InputError(f"{where} {beyond.index[row]}: has more numbers than the other lines")


def _named_columns(
    name: str, header: list[str], block: Block, headings: Mapping[str, str], columns: Sequence[str]
) -> dict[str, int]:
    """Those that the user has pointed out, and those that go by their own names."""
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
    """One with a usual name, or the third of an .xye file."""
    if "error" in found:
        return {}
    y = found.get("y", next(iter(block.numeric[1:]), None))
    if header and y is not None:
        taken = {y, found.get("x", next(iter(block.numeric), None)), *found.values()}
        free = ["" if k in taken else heading for k, heading in enumerate(header)]
        heading = error_heading([*free, header[y]], "y", header[y], [header[y]])
        if heading and heading in free:
            return {"error": free.index(heading)}
    if _is_xye(name, header, block) and block.numeric[2] not in found.values():
        return {"error": block.numeric[2]}
    return {}


def _is_xye(name: str, header: list[str], block: Block) -> bool:
    """Whether it has three columns, of which the last is for errors."""
    if len(block.numeric) != 3:
        return False
    heading = words(header[block.numeric[2]]) if header else []
    return name.lower().endswith(".xye") or "".join(heading) in ERROR_WORDS - {"e", "d"}


def _remaining_axes(name: str, header: list[str], block: Block, found: Mapping[str, int]) -> dict[str, int]:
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
    """Those not yet found for which just one column has a usual heading."""
    free = [k for k in block.numeric if k not in found.values()]
    usual = {axis: _with_usual_heading(axis, header, free) for axis in "xy" if axis not in found}
    return {axis: places[0] for axis, places in usual.items() if len(places) == 1}


def _with_usual_heading(axis: str, header: list[str], free: list[int]) -> list[int]:
    spelt = {k: "".join(filter(str.isalpha, "".join(words(header[k])))) for k in free if header}
    for usual in USUAL_HEADINGS[axis]:
        if places := [k for k, heading in spelt.items() if heading in usual]:
            return places
    return []


def _choices(header: list[str], block: Block) -> str:
    return listed([header[k] for k in block.numeric]) if header else "unnamed"


def _as_samples(where: str, cells: pd.DataFrame) -> pd.DataFrame:
    """Rows with no x at either end, such as a detector's uncalibrated pixels, are left out."""
    has_x = (cells["x"] != "").to_numpy(bool)
    cells = cells[np.logical_or.accumulate(has_x) & np.logical_or.accumulate(has_x[::-1])[::-1]]
    gaps = cells.isna() | cells.isin(["", *MISSING])
    gaps.loc[~gaps["y"].to_numpy(bool)] = False  # a sample that has a y needs all its other values
    table = as_numbers(where, cells.mask(gaps, 0)).mask(gaps)
    return table.dropna(subset="x").reset_index(drop=True)


def _begins_with_its_size(table: pd.DataFrame) -> bool:
    """Whether its first row is a title such as `60 1`: it counts the others, and its x lies apart."""
    if len(table) < 4 or len(table) - 1 not in table.iloc[0].values:
        return False
    steps = np.abs(np.diff(table["x"]))
    return bool(steps[0] > 2 * steps[1:].max())


def _is_in_order(column: pd.Series) -> bool:
    return column.is_monotonic_increasing or column.is_monotonic_decreasing
