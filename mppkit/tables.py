"""Tables of objects, read as spreadsheets save them and written so that spreadsheets open them safely."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np
import pandas as pd
from pydantic_core import to_json

from mppkit.columns import candidates, locate
from mppkit.errors import InputError

MAX_BYTES = 2**29
MAX_ROWS = 5_000_000
MAX_TITLE_LINES = 100
CHUNK = 10_000

# Numbers whose thousands are grouped, as written with a decimal point and with a decimal comma.
GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
GROUPING_GAP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")
DAMAGED = re.compile(r"\d[.,]\d|^#[A-Z/0]+[!?]$|^-?inf(inity)?$", re.IGNORECASE)
MISSING = "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"


def read_table(
    source: str | Path | pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    labels: Sequence[str] = ("type",),
    names: Mapping[str, str] = {},
    gaps: bool = False,
) -> pd.DataFrame:
    """The named columns of a CSV file or a DataFrame, whatever their case and order.

    A column is found under the name that `names` gives it, else its own, else the only one that can mean it,
    such as `Centroid X µm`. `attrs["names"]` says which that was. Columns hold finite floats, except those
    in `labels`, which hold integers or else text. With `gaps`, a missing value is NaN and not an error.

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
    numeric = [name for name in cells if name not in labels]
    if gaps:
        empty[numeric] |= cells[numeric].isin(MISSING)
    else:
        for row, column in np.argwhere(empty.to_numpy())[:1]:
            raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is empty")
    table = _numbers(where, cells[numeric].mask(empty[numeric], 0)).reset_index(drop=True)
    table = table.mask(empty[numeric].to_numpy(bool))
    for name in set(labels) & set(cells):
        table[name] = _labels(cells[name].reset_index(drop=True)[~empty[name].to_numpy()], len(cells))
    table = table[list(cells)]
    table.attrs["names"] = {name: header[found[name]] for name in table}
    return table


def read_samples(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The `x` and `y` of a curve: the columns of those names, or else the only two that hold numbers.

    Lines above and below the numbers are passed over, and a missing y is NaN.

    >>> read_samples(pd.DataFrame({"2 theta": [10, 11], "counts": [5, 7]})).y.tolist()
    [5.0, 7.0]
    """
    if isinstance(source, pd.DataFrame):
        name, where, titles, rows = "the table", "the table, row", [[*map(str, source.columns)]], source
        numeric = [k for k, column in enumerate(source.head(500).values.T) if any(map(_is_number, column))]
    else:
        name, where, (titles, rows, numeric) = str(source), f"{source}, line", _block_of_numbers(Path(source))
    header = next((row for row in titles[::-1] if candidates("x", row) and candidates("y", row)), [])
    if len(numeric) <= len(header):
        numeric = [*locate(name, header, "xy", (), {}).values()]
    elif len(numeric) != 2:
        raise InputError(f"{name}: has {len(numeric)} columns of numbers; keep two, or name two x and y")
    cells = rows.iloc[:, numeric].set_axis(["x", "y"], axis=1)
    missing = cells["y"].isna() | cells["y"].isin(["", *MISSING])
    table = _numbers(where, cells.assign(y=cells["y"].mask(missing, 0)))
    ordered = [table[axis].is_monotonic_increasing or table[axis].is_monotonic_decreasing for axis in "xy"]
    if not header and ordered == [False, True]:
        raise InputError(f"{name}: only its second column is in order; put x first, or name them x and y")
    return table.assign(y=table["y"].mask(missing)).reset_index(drop=True)


def _is_number(cell: object) -> bool:
    return bool(NUMBER.fullmatch(_tidy(cell).strip()))


def _is_sample(x: str, y: str) -> bool:
    """A damaged one too, which should be refused and not taken for a title such as `Points,1024`."""
    return _is_number(x) or (_is_number(y) and bool(x in MISSING or DAMAGED.search(x)))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quotation mark in a title spoils no other."""
    for line in lines:
        row = next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True), [])
        yield [cell.strip() for cell in row]


def _layout(path: Path, lines: list[str]) -> tuple[str, list[int]]:
    """The separator under which most lines have numbers in the same columns, and those columns."""
    most, layout = 0, None
    for separator in ";\t| ,":  # a comma comes last, since it may also mark decimals
        rows = ([k for k, cell in enumerate(row) if _is_number(cell)] for row in _split(lines, separator))
        for numeric, count in Counter(tuple(row) for row in rows if len(row) > 1).most_common(1):
            if count > 1.5 * most:
                most, layout = count, (separator, [*numeric])
    if layout is None:
        raise InputError(f"{path}: holds no two columns of numbers")
    return layout


def _block_of_numbers(path: Path) -> tuple[list[list[str]], pd.DataFrame, list[int]]:
    """The rows above it, its own by line number, and which of its columns hold numbers."""
    with _opened(path) as file:
        if len(lines := [*itertools.islice(file, MAX_ROWS + 1)]) > MAX_ROWS:
            raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
        separator, numeric = _layout(path, lines[:: len(lines) // 500 + 1])
        cells, end = [*_split(lines, separator)], numeric[-1] + 1
    own = [k for k, row in enumerate(cells) if len(row) >= end and _is_sample(row[numeric[0]], row[end - 1])]
    titles = [*_split((line.lstrip("# ") for line in lines[: own[0]]), separator)]
    width, rows = max(len(cells[k]) for k in own), {}
    for k in range(own[0], own[-1] + 1):
        if any(cells[k]) and not lines[k].startswith("# ") and cells[k] not in titles[-3:]:
            if any(map(_is_number, cells[k][end:])):
                raise InputError(f"{path}, line {k + 1}: has more numbers than the other lines")
            rows[k + 1] = (cells[k] + [""] * width)[:width]
    return (
        [row[:width] for row in titles],
        pd.DataFrame([*rows.values()], index=[*rows], dtype=object),
        numeric,
    )


def read_header(
    source: str | Path | pd.DataFrame, required: Sequence[str], names: Mapping[str, str]
) -> list[str]:
    """The names of all the columns, from the line that `read_table` takes for the header."""
    return _header(source, required, names)[1]


def write_table(table: pd.DataFrame, path: Path) -> None:
    path.write_bytes(table_bytes(table))


def table_bytes(table: pd.DataFrame) -> bytes:
    """As a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    file = io.TextIOWrapper(content := io.BytesIO(), "utf-8", "backslashreplace", "", write_through=True)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_text, table.columns))
    for start in range(0, len(table), CHUNK):
        columns = [_written(column) for _, column in table.iloc[start : start + CHUNK].items()]
        writer.writerows(zip(*columns, strict=True))
    return content.getvalue()


def _written(column: pd.Series) -> list[Any]:
    if column.dtype == np.float64 and np.isfinite(column).all():
        # The same shortest digits that Python prints, ten times sooner.
        return to_json(column.tolist())[1:-1].decode().split(",")
    return [_as_text(cell) for cell in column.astype(object).where(column.notna(), None)]


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a table may take at most {MAX_BYTES >> 20} MB")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: cannot read this table ({getattr(error, 'strerror', error)})") from None


def _read_cells(
    path: Path, first: int, header: list[str], separator: str, found: dict[str, int]
) -> pd.DataFrame:
    """The wanted columns as text, indexed by line number."""
    with _opened(path) as file:
        rows = dict(itertools.islice(_rows(path, file, first, header, separator, found), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(found), dtype=object)


def _header(
    source: str | Path | pd.DataFrame, required: Sequence[str], names: Mapping[str, str]
) -> tuple[int, list[str], str]:
    if isinstance(source, pd.DataFrame):
        return 0, list(map(str, source.columns)), ""
    with _opened(Path(source)) as file:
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


def _numbers(where: str, cells: pd.DataFrame) -> pd.DataFrame:
    def refuse(row: int, column: int, fault: str) -> NoReturn:
        value = str(cells.iat[row, column])[:40]
        raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is {value!r}, {fault}")

    try:
        numbers = cells.astype(float)
    except (ValueError, TypeError):
        text = cells.map(_tidy)
        commas, points = text.map(_needs_decimal_comma).to_numpy(), text.map(_needs_decimal_point).to_numpy()
        if commas.any() and points.any():
            row, column = np.argwhere(commas if commas.sum() <= points.sum() else points)[0]
            refuse(row, column, "but other numbers have another decimal mark; use one throughout")
        if not commas.any() and not points.any():
            for row, column in np.argwhere(text.map(lambda cell: bool(GROUPED_BY_COMMAS.fullmatch(cell))))[
                :1
            ]:
                refuse(row, column, "where the comma may mark decimals or thousands; use a decimal point")
        marks = str.maketrans(",", ".", ".") if commas.any() else str.maketrans("", "", ",")
        numbers = text.map(lambda cell: _float(cell.translate(marks)))
    for row, column in np.argwhere(~np.isfinite(numbers.to_numpy(float)))[:1]:
        refuse(row, column, "not a finite number")
    return numbers


def _tidy(cell: object) -> str:
    """Without typographic minus signs, or spaces and apostrophes between thousands."""
    return GROUPING_GAP.sub("", unicodedata.normalize("NFKC", str(cell)).replace("\u2212", "-"))


def _needs_decimal_comma(cell: str) -> bool:
    return "," in cell and not GROUPED_BY_COMMAS.fullmatch(cell)


def _needs_decimal_point(cell: str) -> bool:
    return "." in cell and not GROUPED_BY_POINTS.fullmatch(cell)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _labels(column: pd.Series, length: int) -> pd.Series:
    """From the cells that are not empty."""
    index, values = pd.factorize(column.astype(str))
    text = pd.Series(values, dtype=str).str.replace(r"^'(?=[-=+@])", "", regex=True)  # undoes `_as_text`
    if text.str.fullmatch(r"[-+]?[0-9]{1,15}([.,]0*)?").all():
        text = text.str.replace(r"[.,]0*", "", regex=True).astype(np.int64)
    labels = text.take(index).set_axis(column.index)
    return labels if len(labels) == length else labels.astype(object).reindex(range(length))
