"""Opening a table's file, and making numbers of its cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TextIO

import numpy as np
import pandas as pd

from mppkit.errors import InputError

MAX_BYTES = 2**29
MAX_ROWS = 5_000_000
MISSING = "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"

NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")
# Numbers whose thousands are grouped, as written with a decimal point and with a decimal comma.
GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
GROUPING_GAP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")


@contextmanager
def opened(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    """`errors` says what becomes of bytes that are not UTF-8, as for `open`."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a table may take at most {MAX_BYTES >> 20} MB")
        with path.open(encoding="utf-8-sig", errors=errors, newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: cannot read this table ({getattr(error, 'strerror', error)})") from None


def as_numbers(where: str, cells: pd.DataFrame) -> pd.DataFrame:
    def refuse(row: int, column: int, fault: str) -> NoReturn:
        value = str(cells.iat[row, column])[:40]
        raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is {value!r}, {fault}")

    try:
        numbers = cells.astype(float)
    except (ValueError, TypeError):
        text = cells.map(tidy)
        commas, points = text.map(_needs_decimal_comma).to_numpy(), text.map(_needs_decimal_point).to_numpy()
        if commas.any() and points.any():
            row, column = np.argwhere(commas if commas.sum() <= points.sum() else points)[0]
            refuse(row, column, "but other numbers have another decimal mark; use one throughout")
        if not commas.any() and not points.any():
            unclear = text.map(lambda cell: bool(GROUPED_BY_COMMAS.fullmatch(cell)))
            for row, column in np.argwhere(unclear)[:1]:
                refuse(row, column, "where the comma may mark decimals or thousands; use a decimal point")
        marks = str.maketrans(",", ".", ".") if commas.any() else str.maketrans("", "", ",")
        numbers = text.map(lambda cell: _float(cell.translate(marks)))
    for row, column in np.argwhere(~np.isfinite(numbers.to_numpy(float)))[:1]:
        refuse(row, column, "not a finite number")
    return numbers


def tidy(cell: object) -> str:
    """Without typographic minus signs, or spaces and apostrophes between thousands."""
    return GROUPING_GAP.sub("", unicodedata.normalize("NFKC", str(cell)).replace("\u2212", "-"))


def is_number(cell: object) -> bool:
    return bool(NUMBER.fullmatch(tidy(cell).strip()))


def _needs_decimal_comma(cell: str) -> bool:
    return "," in cell and not GROUPED_BY_COMMAS.fullmatch(cell)


def _needs_decimal_point(cell: str) -> bool:
    return "." in cell and not GROUPED_BY_POINTS.fullmatch(cell)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
