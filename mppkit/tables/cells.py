"""Opening a table's file, and making numbers of its cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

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
    """Open a table's file as UTF-8 text. `errors` says what becomes of other bytes, as for `open`."""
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
    """Turn cells into finite floats. `where` begins an error's message, as in "points.csv, line"."""
    try:
        numbers = cells.astype(float)
    except (ValueError, TypeError):
        text = cells.map(tidy)
        if _has_decimal_commas(where, cells, text):
            to_python = str.maketrans(",", ".", ".")
        else:
            to_python = str.maketrans("", "", ",")
        numbers = text.map(lambda cell: _float(cell.translate(to_python)))
    _refuse_any(where, cells, ~np.isfinite(numbers.to_numpy(float)), "not a finite number")
    return numbers


def _has_decimal_commas(where: str, cells: pd.DataFrame, text: pd.DataFrame) -> bool:
    """Decide the table's decimal mark from its tidied `text`. Refuse one that is mixed or ambiguous."""
    commas = text.map(_needs_decimal_comma).to_numpy()
    points = text.map(_needs_decimal_point).to_numpy()
    if commas.any() and points.any():
        rarer = commas if commas.sum() <= points.sum() else points
        _refuse_any(where, cells, rarer, "but other numbers have another decimal mark; use one throughout")
    if not commas.any() and not points.any():
        unclear = text.map(lambda cell: bool(GROUPED_BY_COMMAS.fullmatch(cell))).to_numpy()
        _refuse_any(
            where, cells, unclear, "where the comma may mark decimals or thousands; use a decimal point"
        )
    return bool(commas.any())


def _refuse_any(where: str, cells: pd.DataFrame, is_wrong: np.ndarray, fault: str) -> None:
    """Raise an error about the first cell that is wrong, if there is one."""
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        value = str(cells.iat[row, column])[:40]
        raise InputError(f"{where} {cells.index[row]}: {cells.columns[column]} is {value!r}, {fault}")


def tidy(cell: object) -> str:
    """Return a cell's text without typographic minus signs, or spaces and apostrophes between thousands."""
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
