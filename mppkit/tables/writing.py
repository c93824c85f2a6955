"""CSV files that spreadsheets open safely."""

import csv
import io
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic_core import to_json

CHUNK = 10_000


def write_table(table: pd.DataFrame, path: Path) -> None:
    path.write_bytes(table_bytes(table))


def table_bytes(table: pd.DataFrame, verbatim: Collection[str] = ()) -> bytes:
    """Return a table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    The `verbatim` columns hold the text of cells that were written like this before.
    """
    content = io.BytesIO()
    file = io.TextIOWrapper(content, "utf-8", errors="backslashreplace", newline="", write_through=True)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_text, table.columns))
    for start in range(0, len(table), CHUNK):
        chunk = table.iloc[start : start + CHUNK]
        columns = [
            column.fillna("") if name in verbatim else _written(column) for name, column in chunk.items()
        ]
        writer.writerows(zip(*columns, strict=True))
    return content.getvalue()


def _written(column: pd.Series) -> Sequence[object]:
    if column.dtype == np.float64 and np.isfinite(column).all():
        # The same shortest digits that Python prints, ten times sooner.
        return to_json(column.tolist())[1:-1].decode().split(",")
    return [_as_text(cell) for cell in column.astype(object).where(column.notna(), None)]


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
