"""Tables with a header, as spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from mppkit.columns import candidates, is_unit, locate
from mppkit.errors import InputError
from mppkit.tables.cells import MAX_ROWS, MISSING, as_numbers, is_number, opened

MAX_TITLE_LINES = 100


class _Header(NamedTuple):
    """The line of a table that names its columns. Lines are numbered from 1."""

    line: int
    cells: list[str]
    separator: str


def read_table(
    source: str | Path | pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    labels: Sequence[str] = ("type",),
    names: Mapping[str, str] = {},
    gaps: bool = False,
    maybe_labels: Sequence[str] = (),
) -> pd.DataFrame:
    """Read the named columns of a CSV file or a DataFrame, whatever their case and order.

    A column is found under the name that `names` gives it, else under its own, else under the only heading
    that can mean it, such as `Centroid X µm`. In a file, titles above the header and a row of units below it
    are skipped.

    Args:
        source: the path of a text file, or a DataFrame.
        required: the columns that the table must have.
        optional: further columns to read if it has them.
        labels: the columns that hold labels. They are read as integers, or else as text.
        names: the table's own headings for some of the columns.
        gaps: whether a missing value is NaN, and not an error.
        maybe_labels: the columns that hold labels if most of their cells are not numbers.

    Returns:
        The columns that were found. All but the labels hold finite floats. `attrs["names"]` gives the heading
        of each.

    Example:
        >>> read_table(pd.DataFrame({"Y": [2], "X (m)": ["1,5"], "note": ["a"]}), ["x", "y"])
             x    y
        0  1.5  2.0
    """
    header = _header(source, required, names)
    if isinstance(source, pd.DataFrame):
        where = "the table, row"
        found = locate("the table", header.cells, required, optional, names)
        cells = source.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    else:
        where = f"{source}, line"
        found = locate(str(source), header.cells, required, optional, names)
        cells = _read_cells(Path(source), header, found)

    empty = cells.isna() | (cells == "")
    unused = [name for name in cells if name not in required and len(cells) and empty[name].all()]
    cells = cells.drop(columns=unused)
    empty = empty.drop(columns=unused)
    labels = [*labels, *(name for name in maybe_labels if name in cells and _is_text(cells[name]))]
    numeric = [name for name in cells if name not in labels]
    if gaps:
        empty[numeric] |= cells[numeric].isin(MISSING)
    elif empty.to_numpy().any():
        row, column = np.argwhere(empty.to_numpy())[0]
        raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is empty")

    table = as_numbers(where, cells[numeric].mask(empty[numeric], 0)).reset_index(drop=True)
    table = table.mask(empty[numeric].to_numpy(bool))
    for name in set(labels) & set(cells):
        filled = cells[name].reset_index(drop=True)[~empty[name].to_numpy()]
        table[name] = _labels(filled, len(cells))
    table = table[list(cells)]
    table.attrs["names"] = {name: header.cells[found[name]] for name in table}
    return table


def _is_text(cells: pd.Series) -> bool:
    filled = [cell for cell in cells.dropna().head(500) if cell not in ("", *MISSING)]
    return 2 * sum(map(is_number, filled)) < len(filled)


def read_header(
    source: str | Path | pd.DataFrame, required: Sequence[str], names: Mapping[str, str]
) -> list[str]:
    """Return the names of all the columns, from the line that `read_table` takes for the header."""
    return _header(source, required, names, errors="replace").cells


def _read_cells(path: Path, header: _Header, found: dict[str, int]) -> pd.DataFrame:
    """Return the wanted columns as text, indexed by line number."""
    with opened(path) as file:
        rows = dict(itertools.islice(_rows(path, file, header, found), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(found), dtype=object)


def _header(
    source: str | Path | pd.DataFrame,
    required: Sequence[str],
    names: Mapping[str, str],
    errors: str = "strict",
) -> _Header:
    if isinstance(source, pd.DataFrame):
        return _Header(0, list(map(str, source.columns)), "")
    with opened(Path(source), errors) as file:
        return _find_header(Path(source), file, required, names)


def _find_header(
    path: Path, lines: Iterable[str], required: Sequence[str], names: Mapping[str, str]
) -> _Header:
    """Return the first line that names the required columns, or else the likeliest one."""
    best = None
    most_found = -1
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES + 1), 1):
        header = _as_header(number, line)
        if not header.cells:
            continue
        n_found = sum(bool(candidates(name, header.cells, names.get(name))) for name in required)
        # A title in words, such as "trees at x and y", must not win over the header below it.
        is_below_title = best is not None and best.separator == " " and header.separator != " "
        if n_found > most_found or (0 < n_found == most_found and is_below_title):
            best = header
            most_found = n_found
            if n_found == len(required) and header.separator != " ":
                break
    if best is None:
        raise InputError(f"{path}: is empty; its first line should name the columns {', '.join(required)}")
    return best


def _as_header(number: int, line: str) -> _Header:
    line = line.lstrip("# ").rstrip("\r\n ")
    try:
        separator = csv.Sniffer().sniff(line[:2000].replace('"', ""), ",;\t| ").delimiter
    except csv.Error:
        separator = ","
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return _Header(number, cells, separator)


def _rows(
    path: Path, file: TextIO, header: _Header, found: dict[str, int]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield the line number and the wanted cells of each row below the header."""
    # A comment starts with "# ". Ids such as #12, and a spreadsheet's #N/A, are data.
    lines = ("" if line.startswith("# ") else line for line in itertools.islice(file, header.line, None))
    first, headings, separator = header
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width = len(headings)
    columns = list(found.values())
    is_first = True
    for row in reader:
        line = first + reader.line_num
        if not "".join(row).strip() or row == headings:
            continue
        if is_first:
            is_first = False
            if _holds_units(row):
                continue
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(f"{path}, line {line}: has {len(row)} values, but the header names {width}")
        row += [""] * (width - len(row))
        yield line, tuple([row[i].strip() for i in columns])


def _holds_units(row: list[str]) -> bool:
    """Tell whether the row below a header gives the columns' units. A damaged data point must not pass."""
    cells = [cell.strip() for cell in row]
    has_values = any(is_number(cell) or cell in MISSING for cell in cells)
    return not has_values and sum(map(is_unit, cells)) >= 2


def _labels(column: pd.Series, length: int) -> pd.Series:
    """Return a column of `length` labels from its filled cells: integers if all are, and otherwise text."""
    index, values = pd.factorize(column.astype(str))
    text = pd.Series(values, dtype=str).str.replace(r"^'(?=[-=+@])", "", regex=True)  # undoes `_as_text`
    if text.str.fullmatch(r"[-+]?[0-9]{1,15}([.,]0*)?").all():
        text = text.str.replace(r"[.,]0*", "", regex=True).astype(np.int64)
    labels = text.take(index).set_axis(column.index)
    return labels if len(labels) == length else labels.astype(object).reindex(range(length))
