"""The samples of a curve, as instruments export them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from mppkit.columns import candidates, locate
from mppkit.errors import InputError
from mppkit.tables.cells import MAX_ROWS, MISSING, as_numbers, is_number, opened

DAMAGED = re.compile(r"\d[.,]\d|^#[A-Z/0]+[!?]$|^-?inf(inity)?$", re.IGNORECASE)


def read_samples(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The `x` and `y` of a curve: the columns of those names, or else the only two that hold numbers.

    Lines above and below the numbers are passed over, and a missing y is NaN.

    >>> read_samples(pd.DataFrame({"2 theta": [10, 11], "counts": [5, 7]})).y.tolist()
    [5.0, 7.0]
    """
    if isinstance(source, pd.DataFrame):
        name, where, titles, rows = "the table", "the table, row", [[*map(str, source.columns)]], source
        numeric = [k for k, column in enumerate(source.head(500).values.T) if any(map(is_number, column))]
    else:
        name, where, (titles, rows, numeric) = str(source), f"{source}, line", _block_of_numbers(Path(source))
    header = next((row for row in titles[::-1] if candidates("x", row) and candidates("y", row)), [])
    if len(numeric) <= len(header):
        numeric = [*locate(name, header, "xy", (), {}).values()]
    elif len(numeric) != 2:
        raise InputError(
            f"{name}: has {len(numeric)} columns of numbers; keep two, or name two x and y, as --column does"
        )
    cells = rows.iloc[:, numeric].set_axis(["x", "y"], axis=1)
    missing = cells["y"].isna() | cells["y"].isin(["", *MISSING])
    table = as_numbers(where, cells.assign(y=cells["y"].mask(missing, 0)))
    ordered = [table[axis].is_monotonic_increasing or table[axis].is_monotonic_decreasing for axis in "xy"]
    if not header and ordered == [False, True]:
        raise InputError(f"{name}: only its second column is in order; put x first, or name them x and y")
    table = table.assign(y=table["y"].mask(missing)).reset_index(drop=True)
    if max(numeric) < len(header):
        table.attrs = {"header": header, "names": {"x": header[numeric[0]], "y": header[numeric[1]]}}
    return table


def _is_sample(x: str, y: str) -> bool:
    """A damaged one too, which should be refused and not taken for a title such as `Points,1024`."""
    return is_number(x) or (is_number(y) and bool(x in MISSING or DAMAGED.search(x)))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quotation mark in a title spoils no other."""
    for line in lines:
        row = next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True), [])
        yield [cell.strip() for cell in row]


def _layout(path: Path, lines: list[str]) -> tuple[str, list[int]]:
    """The separator under which most lines have numbers in the same columns, and those columns."""
    most, layout = 0, None
    for separator in ";\t| ,":  # a comma comes last, since it may also mark decimals
        rows = ([k for k, cell in enumerate(row) if is_number(cell)] for row in _split(lines, separator))
        for numeric, count in Counter(tuple(row) for row in rows if len(row) > 1).most_common(1):
            if count > 1.5 * most:
                most, layout = count, (separator, [*numeric])
    if layout is None:
        raise InputError(f"{path}: holds no two columns of numbers")
    return layout


def _block_of_numbers(path: Path) -> tuple[list[list[str]], pd.DataFrame, list[int]]:
    """The rows above it, its own by line number, and which of its columns hold numbers."""
    with opened(path) as file:
        if len(lines := [*itertools.islice(file, MAX_ROWS + 1)]) > MAX_ROWS:
            raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
        separator, numeric = _layout(path, lines[:: len(lines) // 500 + 1])
        cells, end = [*_split(lines, separator)], numeric[-1] + 1
    own = [k for k, row in enumerate(cells) if len(row) >= end and _is_sample(row[numeric[0]], row[end - 1])]
    titles = [*_split((line.lstrip("# ") for line in lines[: own[0]]), separator)]
    width, rows = max(len(cells[k]) for k in own), {}
    for k in range(own[0], own[-1] + 1):
        if any(cells[k]) and not lines[k].startswith("# ") and cells[k] not in titles[-3:]:
            if any(map(is_number, cells[k][end:])):
                raise InputError(f"{path}, line {k + 1}: has more numbers than the other lines")
            rows[k + 1] = (cells[k] + [""] * width)[:width]
    return (
        [row[:width] for row in titles],
        pd.DataFrame([*rows.values()], index=[*rows], dtype=object),
        numeric,
    )
