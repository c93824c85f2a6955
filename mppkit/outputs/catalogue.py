"""The posterior as a table: a row for each object that persists across draws, and how that is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mppkit.common.convergence import FEWEST_DRAWS, bulk_mixing
from mppkit.outputs.result import Feature, Result

if TYPE_CHECKING:
    from mppkit.outputs.matching import Stack

CATALOGUE = "catalogue"
MOST_DRAWS = 400  # enough for a probability to 0.025, and an error to 4% of itself
MOST_ERROR_BARS = 20_000
ROWS_AT_ONCE = 2000
SURE = 0.95


def catalogue(
    stack: Stack,
    derived: dict[str, np.ndarray],
    matched_as: Stack | None = None,
    kinds: str | None = None,
    chains: int = 0,
    judged: Sequence[str] = (),
) -> pd.DataFrame:
    """The likeliest row first. `derived` columns are averaged too, but have no part in the matching.

    `matched_as` holds the same objects at other positions, if their own say nothing of which is which.
    If a column is named as holding the `kinds`, a row's marks are those of its objects of its commonest kind.
    If the stack is so many `chains` of one length, a row gets the `r_hat` and `ess` of its `judged` columns.
    """
    from mppkit.outputs.matching import match_draws

    table = match_draws(matched_as or stack)
    every = np.nonzero(table >= 0)[0], table[table >= 0]
    values: dict[str, Any] = {"probability": (table >= 0).sum(axis=1) / max(len(stack.counts), 1)}
    alike = every if kinds is None else _of_commonest_kind(stack.columns[kinds], *every, len(table))
    errors, lows = {}, {**stack.starts, **dict(zip(stack.axes, stack.bounds[::2], strict=True))}
    for name, column in {**stack.columns, **derived}.items():
        row, objects = every if name in (*stack.axes, kinds) else alike
        if name in derived:  # which may have been worked out for some draws only
            is_known = ~np.isnan(column[objects])
            row, objects = row[is_known], objects[is_known]
        counts = np.bincount(row, minlength=len(table))
        if column.dtype.kind in "iu":
            values[name], shares = _commonest(column[objects], row, counts)
            errors[f"{name}_probability"] = np.where(values[name] < 0, np.nan, shares)
            continue
        period, low = stack.periods.get(name, 0.0), lows.get(name, 0.0)
        mean, errors[f"{name}_sd"] = _moments(column[objects], row, counts, period)
        values[name] = low + (mean - low) % period if period else mean
    if chains and len(stack.counts) >= FEWEST_DRAWS * chains:
        errors |= _mixing(table, [stack.columns[name] for name in judged], chains)
    rows = pd.DataFrame(values | errors)
    return rows.sort_values(["probability", "x"], ascending=[False, True], ignore_index=True)


def _mixing(table: np.ndarray, columns: list[np.ndarray], chains: int) -> dict[str, np.ndarray]:
    """Each row's worst, over those columns and, if it is in doubt, over whether it is there at all."""
    r_hats, sizes = np.full((2, len(table)), np.nan)
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        is_there = table[rows] >= 0
        is_doubtful = is_there.mean(axis=1, keepdims=True) < SURE
        series = [is_there & is_doubtful]
        for column in columns:
            values = column[table[rows]]
            means = np.mean(values, axis=1, keepdims=True, where=is_there)
            series.append(np.where(is_there, values, means))
        for values in series:
            r_hat, size = bulk_mixing(values.reshape(len(values), chains, -1))
            r_hats[rows], sizes[rows] = np.fmax(r_hats[rows], r_hat), np.fmin(sizes[rows], size)
    return {"ess": sizes, "r_hat": r_hats}


def _of_commonest_kind(
    kinds: np.ndarray, row: np.ndarray, objects: np.ndarray, count: int
) -> tuple[Any, Any]:
    kept = kinds[objects] == _commonest(kinds[objects], row, np.bincount(row, minlength=count))[0][row]
    return row[kept], objects[kept]


def _moments(values: np.ndarray, row: np.ndarray, counts: np.ndarray, period: float) -> tuple[Any, Any]:
    """Each row's mean and standard deviation, which a single value has not."""
    from mppkit.outputs.matching import wrapped

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(row, terms, len(counts))

    if period:
        turns = values * (2 * np.pi / period)
        mean = np.arctan2(total(np.sin(turns)), total(np.cos(turns))) * (period / (2 * np.pi))
    else:
        mean = total(values) / np.where(counts, counts, np.nan)
    squares = total(wrapped(values - mean[row], period) ** 2)
    return mean, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))


def _commonest(values: np.ndarray, row: np.ndarray, counts: np.ndarray) -> tuple[Any, Any]:
    (rows, kinds), times = np.unique([row, values], axis=1, return_counts=True)
    best = np.lexsort((-times, rows))[np.searchsorted(rows, np.arange(len(counts)))]
    return kinds[best], times[best] / counts


def located_rows(result: Result) -> pd.DataFrame | None:
    """The catalogue, if there is one with positions and their errors."""
    rows, axes = result.tables.get(CATALOGUE), "xyz"[: result.outlines.shape[2]]
    needed = {"probability", *axes, *(f"{axis}_sd" for axis in axes)}
    return rows if rows is not None and needed <= set(rows) else None


def catalogued_points(result: Result) -> pd.DataFrame | None:
    return located_rows(result) if result.geometry == "point" else None


def as_drawn(result: Result) -> Result:
    """With the catalogue's rows in place of points, and bars of two standard deviations each way."""
    if (rows := located_rows(result)) is None:
        return result
    axes = [*"xyz"[: result.outlines.shape[2]]]
    centres = rows[axes].to_numpy(float)[:, None]
    arms = 2 * rows[[f"{axis}_sd" for axis in axes]].fillna(0).to_numpy(float)[:, None]
    crosses = centres + arms * np.kron(np.eye(len(axes)), [[1], [-1], [0]])
    labels = np.where(rows["probability"] > 0.5, "above 0.5", "at most 0.5")
    shown = replace(result, objects=rows.assign(probability=labels), colour_by="probability", size_by=None)
    if len(axes) == 1:
        return replace(shown, geometry="line", outlines=crosses[:, :2])
    bars = [
        Feature("line", cross, {"probability": label})
        for cross, label in zip(
            crosses, labels.tolist() if len(rows) <= MOST_ERROR_BARS else (), strict=False
        )
    ]
    shown = replace(shown, outlines=centres) if result.geometry == "point" else result
    return replace(shown, features=[*result.features, *bars])
