"""Finding the block of numbers in a text file, among an instrument's titles and closing lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mppkit.errors import InputError
from mppkit.tables.cells import MAX_ROWS, MISSING, is_number, opened

# A cell that was meant as a number: it has digits round a decimal mark, or is a formula's error or infinity.
DAMAGED = re.compile(r"\d[.,]\d|^#[A-Z/0]+[!?]$|^-?inf(inity)?$", re.IGNORECASE)
FORMULA_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


class Block(NamedTuple):
    """The numbers in a text file.

    Attributes:
        titles: the rows above the numbers, as cells.
        cells: the rows of numbers, as text, indexed by their line numbers.
        numeric: the positions of the columns that hold numbers.
    """

    titles: list[list[str]]
    cells: pd.DataFrame
    numeric: list[int]


def read_block(path: Path) -> Block:
    """Read the block of numbers in a text file, and the titles above it."""
    with opened(path, errors="replace") as file:  # a title's degree sign may be in any encoding
        lines = list(itertools.islice(file, MAX_ROWS + 1))
        if len(lines) > MAX_ROWS:
            raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
        if any(line.upper().startswith("##JCAMP") for line in lines[:10]):
            raise InputError(
                f"{path}: is JCAMP-DX, whose numbers are scaled; give it a name that ends in .jdx"
            )
        some_lines = lines[:: len(lines) // 500 + 1]
        separator, numeric = _layout(path, some_lines)
        cells = list(_split(lines, separator))
    first, last = numeric[0], numeric[-1]
    is_comment = [_is_comment(line, first) for line in lines]
    samples = [
        k
        for k in range(_start(cells, first, last), len(cells))
        if len(cells[k]) > last and _is_sample(cells[k][first], cells[k][last]) and not is_comment[k]
    ]
    if not samples:
        raise _no_curve(path)
    for k in range(samples[-1] + 1, len(lines)):
        if len(cells[k]) == 1 and _holds_only_numbers(lines[k]):
            raise InputError(f"{path}, line {k + 1}: its numbers are not separated as those above it are")

    titles = list(_split((line.lstrip("# ") for line in lines[: samples[0]]), separator))
    width = max(len(cells[k]) for k in samples)
    rows = {}
    for k in range(samples[0], samples[-1] + 1):
        is_repeated_title = cells[k] in titles[-3:]
        if any(cells[k]) and not is_comment[k] and not is_repeated_title:
            rows[k + 1] = padded(cells[k], width)
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    numeric = [k for k in range(first, last + 1) if k in numeric or _is_partly_filled(table[k])]
    return Block(titles, table, numeric)


def padded(row: list[str], width: int) -> list[str]:
    """Cut a row to this width, or fill it up with empty cells."""
    return (row + [""] * width)[:width]


def _start(cells: list[list[str]], first: int, last: int) -> int:
    """Return the last header row that comes before the first two samples in a row.

    Whatever looks like a sample above that header is one of the instrument's settings.
    """
    start = 0
    follows_a_sample = False
    for k, row in enumerate(cells):
        if not any(row):
            continue
        ends = [row[first], row[last]] if len(row) > last else [""]
        is_sample = all(map(is_number, ends))
        if is_sample and follows_a_sample:
            return start
        if all(map(_is_heading, ends)):
            start = k
        follows_a_sample = is_sample
    return 0


def _is_heading(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (is_number(cell) or cell in MISSING or DAMAGED.search(cell))


def _is_comment(line: str, first: int) -> bool:
    """Tell whether a line is a comment. A spreadsheet's #N/A is not, nor is a leading label such as #12."""
    return line.startswith("# ") or (first == 0 and line.startswith("#") and not FORMULA_ERROR.match(line))


def _holds_only_numbers(line: str) -> bool:
    parts = re.findall(r"[^\s;|,]+", line)
    return len(parts) > 1 and all(map(is_number, parts))


def _is_partly_filled(column: pd.Series) -> bool:
    """Tell whether a column's filled cells are numbers, as when only some pixels have a wavelength."""
    filled = column[column != ""].head(500)
    return len(filled) > 1 and all(map(is_number, filled))


def _is_sample(x: str, y: str) -> bool:
    """Tell whether two cells are a sample of the curve.

    A damaged sample counts too, so that it is refused and not taken for a title such as `Points,1024`.
    """
    return is_number(x) or (is_number(y) and bool(x in MISSING or DAMAGED.search(x)))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Split each line into cells by itself, so that a stray quotation mark spoils no other line."""
    for line in lines:
        if separator == " ":
            line = line.replace("\t", " ")
        line = line.strip(" \r\n\x1a")  # the last ends a DOS file
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        yield [cell.strip() for cell in row]


def _layout(path: Path, lines: list[str]) -> tuple[str, list[int]]:
    """Return the separator under which most lines have numbers in the same columns, and those columns."""
    layout = None
    most = 0
    for separator in ";\t| ,":  # a comma comes last, since it may also mark decimals
        patterns: Counter[tuple[int, ...]] = Counter()
        for row in _split(lines, separator):
            numeric = tuple(k for k, cell in enumerate(row) if is_number(cell))
            if len(numeric) > 1:
                patterns[numeric] += 1
        if not patterns:
            continue
        numeric, count = patterns.most_common(1)[0]
        if count > 1.5 * most:
            layout = separator, list(numeric)
            most = count
    if layout is None:
        raise _no_curve(path)
    return layout


def _no_curve(path: Path) -> InputError:
    return InputError(
        f"{path}: holds no two columns of numbers in UTF-8 text, as a curve should; "
        "if it is UTF-16 or a workbook, save it as 'CSV UTF-8'"
    )
