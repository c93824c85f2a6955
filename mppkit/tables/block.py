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

DAMAGED = re.compile(r"\d[.,]\d|^#[A-Z/0]+[!?]$|^-?inf(inity)?$", re.IGNORECASE)
FORMULA_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


class Block(NamedTuple):
    """The rows above the numbers, their own cells by line number, and the columns that hold numbers."""

    titles: list[list[str]]
    cells: pd.DataFrame
    numeric: list[int]


def read_block(path: Path) -> Block:
    with opened(path, errors="replace") as file:  # a title's degree sign may be in any encoding
        lines = [*itertools.islice(file, MAX_ROWS + 1)]
        if len(lines) > MAX_ROWS:
            raise InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")
        if any(line.upper().startswith("##JCAMP") for line in lines[:10]):
            raise InputError(
                f"{path}: is JCAMP-DX, whose numbers are scaled; give it a name that ends in .jdx"
            )
        separator, numeric = _layout(path, lines[:: len(lines) // 500 + 1])
        cells = [*_split(lines, separator)]
    first, last = numeric[0], numeric[-1]
    is_comment = [_is_comment(line, first) for line in lines]
    own = [
        k
        for k in range(_start(cells, first, last), len(cells))
        if len(cells[k]) > last and _is_sample(cells[k][first], cells[k][last]) and not is_comment[k]
    ]
    if not own:
        raise _no_curve(path)
    for k in range(own[-1] + 1, len(lines)):
        if len(cells[k]) == 1 and _holds_only_numbers(lines[k]):
            raise InputError(f"{path}, line {k + 1}: its numbers are not separated as those above it are")
    titles = [*_split((line.lstrip("# ") for line in lines[: own[0]]), separator)]
    width = max(len(cells[k]) for k in own)
    rows = {}
    for k in range(own[0], own[-1] + 1):
        if any(cells[k]) and not is_comment[k] and cells[k] not in titles[-3:]:
            rows[k + 1] = (cells[k] + [""] * width)[:width]
    table = pd.DataFrame([*rows.values()], index=[*rows], dtype=object)
    numeric = [k for k in range(first, last + 1) if k in numeric or _is_partly_filled(table[k])]
    return Block(titles, table, numeric)


def _start(cells: list[list[str]], first: int, last: int) -> int:
    """The last header above any two samples in a row. What looks like a sample above it is a setting."""
    start, follows_a_sample = 0, False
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
    """A spreadsheet's #N/A is none, and nor is a label such as #12 that stands before the numbers."""
    return line.startswith("# ") or (first == 0 and line.startswith("#") and not FORMULA_ERROR.match(line))


def _holds_only_numbers(line: str) -> bool:
    parts = re.findall(r"[^\s;|,]+", line)
    return len(parts) > 1 and all(map(is_number, parts))


def _is_partly_filled(column: pd.Series) -> bool:
    """With numbers, as where only some of a detector's pixels have a wavelength."""
    filled = column[column != ""].head(500)
    return len(filled) > 1 and all(map(is_number, filled))


def _is_sample(x: str, y: str) -> bool:
    """A damaged one too, which should be refused and not taken for a title such as `Points,1024`."""
    return is_number(x) or (is_number(y) and bool(x in MISSING or DAMAGED.search(x)))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quotation mark in a title spoils no other."""
    for line in lines:
        if separator == " ":
            line = line.replace("\t", " ")
        line = line.strip(" \r\n\x1a")  # the last ends a DOS file
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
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
        raise _no_curve(path)
    return layout


def _no_curve(path: Path) -> InputError:
    return InputError(
        f"{path}: holds no two columns of numbers in UTF-8 text, as a curve should; "
        "if it is UTF-16 or a workbook, save it as 'CSV UTF-8'"
    )
