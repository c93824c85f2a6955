"""Tables with a header, as spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mppkit.columns import candidates, locate
from mppkit.errors import InputError
from mppkit.tables.cells import MAX_ROWS, MISSING, as_numbers, is_number, opened

MAX_TITLE_LINES = 100


def read_table(
    source: str | Path | pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    labels: Sequence[str] = ("type",),
    names: Mapping[str, str] = {},
    gaps: bool = False,
    maybe_labels: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a CSV file or a DataFrame, whatever their case and order.

    A column is found under the name that `names` gives it, else its own, else the only one that can mean it,
    such as `Centroid X µm`. `attrs["names"]` says which that was. Columns hold finite floats, except those
    in `labels`, which hold integers or else text, and those of `maybe_labels` whose cells are mostly no
    numbers. With `gaps`, a missing value is NaN and not an error.

    >>> read_table(pd.DataFrame({"Y": [2], "X (m)": ["1,5"], "note": ["a"]}), ["x", "y"])
         x    y
    0  1.5  2.0
    """
    first, header, separator = _header(source, required, names)
    if isinstance(source, pd.DataFrame):
        where, found = "the table, row", locate("the table", header, required, optional, names)
        cells = source.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    else:
        where, found = f"{source}, line", locate(str(source), header, required, optional, names)
        cells = _read_cells(Path(source), first, header, separator, found)
    empty = cells.isna() | (cells == "")
    unused = [name for name in cells if name not in required and len(cells) and empty[name].all()]
    cells, empty = cells.drop(columns=unused), empty.drop(columns=unused)
    labels = [*labels, *(name for name in maybe_labels if name in cells and _is_text(cells[name]))]
    numeric = [name for name in cells if name not in labels]
    if gaps:
        empty[numeric] |= cells[numeric].isin(MISSING)
    else:
        for row, column in np.argwhere(empty.to_numpy())[:1]:
            raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is empty")
    table = as_numbers(where, cells[numeric].mask(empty[numeric], 0)).reset_index(drop=True)
    table = table.mask(empty[numeric].to_numpy(bool))
    for name in set(labels) & set(cells):
        table[name] = _labels(cells[name].reset_index(drop=True)[~empty[name].to_numpy()], len(cells))
    table = table[list(cells)]
    table.attrs["names"] = {name: header[found[name]] for name in table}
    return table


def _is_text(cells: pd.Series) -> bool:
    filled = [cell for cell in cells.dropna().head(500) if cell not in ("", *MISSING)]
    return 2 * sum(map(is_number, filled)) < len(filled)


def read_header(
    source: str | Path | pd.DataFrame, required: Sequence[str], names: Mapping[str, str]
) -> list[str]:
    """The names of all the columns, from the line that `read_table` takes for the header."""
    return _header(source, required, names, errors="replace")[1]


def _read_cells(
    path: Path, first: int, header: list[str], separator: str, found: dict[str, int]
) -> pd.DataFrame:
    """The wanted columns as text, indexed by line number."""
    with opened(path) as file:
        rows = dict(itertools.islice(_rows(path, file, first, header, separator, found), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(found), dtype=object)


def _header(
    source: str | Path | pd.DataFrame,
    required: Sequence[str],
    names: Mapping[str, str],
    errors: str = "strict",
) -> tuple[int, list[str], str]:
    if isinstance(source, pd.DataFrame):
        return 0, list(map(str, source.columns)), ""
    with opened(Path(source), errors) as file:
        return _find_header(Path(source), file, required, names)


def _find_header(
    path: Path, lines: Iterable[str], required: Sequence[str], names: Mapping[str, str]
) -> tuple[int, list[str], str]:
    """The first line that names the required columns, or else the likeliest: its number, cells, separator."""
    best: tuple[int, list[str], str] | None = None
    most = (-1, False)
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES + 1), 1):
        line = line.lstrip("# ").rstrip("\r\n ")
        try:
            separator = csv.Sniffer().sniff(line[:2000].replace('"', ""), ",;\t| ").delimiter
        except csv.Error:
            separator = ","
        header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        # A title in words, such as "trees at x and y", must not win over the header below it.
        merit = sum(bool(candidates(name, header, names.get(name))) for name in required), separator != " "
        if header and (merit[0] > most[0] or (merit[0] and merit > most)):
            best, most = (number, header, separator), merit
        if most == (len(required), True):
            break
    if best is None:
        raise InputError(f"{path}: is empty; its first line should name the columns {', '.join(required)}")
    return best


def _rows(
    path: Path, file: Any, first: int, header: list[str], separator: str, found: dict[str, int]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    # A comment starts with "# ". Ids such as #12, and a spreadsheet's #N/A, are data.
    lines = ("" if line.startswith("# ") else line for line in itertools.islice(file, first, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width, columns = len(header), list(found.values())
    for row in reader:
        line = first + reader.line_num
        if not "".join(row).strip() or row == header:
            continue
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(f"{path}, line {line}: has {len(row)} values, but the header names {width}")
        row += [""] * (width - len(row))
        yield line, tuple([row[i].strip() for i in columns])


def _labels(column: pd.Series, length: int) -> pd.Series:
    """From the cells that are not empty."""
    index, values = pd.factorize(column.astype(str))
    text = pd.Series(values, dtype=str).str.replace(r"^'(?=[-=+@])", "", regex=True)  # undoes `_as_text`
    if text.str.fullmatch(r"[-+]?[0-9]{1,15}([.,]0*)?").all():
        text = text.str.replace(r"[.,]0*", "", regex=True).astype(np.int64)
    labels = text.take(index).set_axis(column.index)
    return labels if len(labels) == length else labels.astype(object).reindex(range(length))
