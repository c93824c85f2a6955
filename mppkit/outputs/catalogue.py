"""The posterior as a table: a row for each object that persists across draws, and how that is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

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
SURE = 0.95  # below this probability, a row is also judged by how well its presence mixes


def catalogue(
    stack: Stack,
    derived: dict[str, np.ndarray],
    matched_as: Stack | None = None,
    kinds: str | None = None,
    chains: int = 0,
    judged: Sequence[str] = (),
) -> pd.DataFrame:
    """Match the objects of many draws, and summarise each as a row. The likeliest row comes first.

    Args:
        stack: the objects of the draws.
        derived: further columns that are averaged too, but have no part in the matching. They may be NaN
            in draws for which they were not worked out.
        matched_as: the same objects at other positions, if their own say nothing of which is which.
        kinds: the column that holds each object's kind, if there are several. A row's marks are then those
            of its objects of its commonest kind.
        chains: how many chains of equal length the stack holds. If it is given, rows get `r_hat` and `ess`.
        judged: the columns whose R-hat and ESS count.
    """
    from mppkit.outputs.matching import match_draws

    table = match_draws(matched_as or stack)
    is_present = table >= 0
    n_rows = len(table)
    # These list each member's row, and its index in the stack.
    all_members = np.nonzero(is_present)[0], table[is_present]
    alike_members = all_members
    if kinds is not None:
        alike_members = _of_commonest_kind(stack.columns[kinds], *all_members, n_rows)
    starts = {**stack.starts, **dict(zip(stack.axes, stack.bounds[::2], strict=True))}

    values = {"probability": is_present.sum(axis=1) / max(len(stack.counts), 1)}
    errors = {}
    for name, column in {**stack.columns, **derived}.items():
        row, objects = all_members if name in (*stack.axes, kinds) else alike_members
        if name in derived:
            is_known = ~np.isnan(column[objects])
            row, objects = row[is_known], objects[is_known]
        counts = np.bincount(row, minlength=n_rows)
        if column.dtype.kind in "iu":
            values[name], shares = _commonest(column[objects], row, counts)
            errors[f"{name}_probability"] = np.where(values[name] < 0, np.nan, shares)
        else:
            period = stack.periods.get(name, 0.0)
            start = starts.get(name, 0.0)
            mean, errors[f"{name}_sd"] = _moments(column[objects], row, counts, period)
            values[name] = start + (mean - start) % period if period else mean
    if chains and len(stack.counts) >= FEWEST_DRAWS * chains:
        errors |= _mixing(table, [stack.columns[name] for name in judged], chains)
    rows = pd.DataFrame(values | errors)
    return rows.sort_values(["probability", "x"], ascending=[False, True], ignore_index=True)


def _mixing(table: np.ndarray, columns: list[np.ndarray], chains: int) -> dict[str, np.ndarray]:
    """Each row's worst ESS and R-hat, over these columns and, if the row is in doubt, over its presence."""
    r_hats = np.full(len(table), np.nan)
    sizes = np.full(len(table), np.nan)
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        is_present = table[rows] >= 0
        is_doubtful = is_present.mean(axis=1, keepdims=True) < SURE
        series = [is_present & is_doubtful]
        for column in columns:  # in a draw that lacks the row, it gets its mean
            values = column[table[rows]]
            means = np.mean(values, axis=1, keepdims=True, where=is_present)
            series.append(np.where(is_present, values, means))
        for values in series:
            r_hat, size = bulk_mixing(values.reshape(len(values), chains, -1))
            r_hats[rows] = np.fmax(r_hats[rows], r_hat)
            sizes[rows] = np.fmin(sizes[rows], size)
    return {"ess": sizes, "r_hat": r_hats}


def _of_commonest_kind(
    kinds: np.ndarray, row: np.ndarray, objects: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep only the members that are of their row's commonest kind."""
    commonest, _ = _commonest(kinds[objects], row, np.bincount(row, minlength=n_rows))
    kept = kinds[objects] == commonest[row]
    return row[kept], objects[kept]


def _moments(
    values: np.ndarray, row: np.ndarray, counts: np.ndarray, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and standard deviation, round the circle if there is a period. One value has no sd."""
    from mppkit.outputs.matching import wrapped

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(row, terms, len(counts))

    if period:
        angles = values * (2 * np.pi / period)
        mean = np.arctan2(total(np.sin(angles)), total(np.cos(angles))) * (period / (2 * np.pi))
    else:
        mean = total(values) / np.where(counts, counts, np.nan)
    squares = total(wrapped(values - mean[row], period) ** 2)
    return mean, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))


def _commonest(values: np.ndarray, row: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's commonest value, and the share of its members that have it."""
    (rows, distinct), times = np.unique([row, values], axis=1, return_counts=True)
    commonest_first = np.lexsort((-times, rows))
    best = commonest_first[np.searchsorted(rows, np.arange(len(counts)))]
    return distinct[best], times[best] / counts


def located_rows(result: Result) -> pd.DataFrame | None:
    """The catalogue, if there is one with positions and their errors."""
    rows = result.tables.get(CATALOGUE)
    axes = "xyz"[: result.outlines.shape[2]]
    needed = {"probability", *axes, *(f"{axis}_sd" for axis in axes)}
    return rows if rows is not None and needed <= set(rows) else None


def catalogued_points(result: Result) -> pd.DataFrame | None:
    """The catalogue, if its rows are points with positions and their errors."""
    return located_rows(result) if result.geometry == "point" else None


def as_drawn(result: Result) -> Result:
    """The result with the catalogue's rows in place of one draw, and bars of two standard deviations."""
    rows = located_rows(result)
    if rows is None:
        return result
    axes = list("xyz"[: result.outlines.shape[2]])
    centres = rows[axes].to_numpy(float)[:, None]
    arms = 2 * rows[[f"{axis}_sd" for axis in axes]].fillna(0).to_numpy(float)[:, None]
    # A cross is one line that goes to both ends of each axis's bar in turn, and back to the centre.
    crosses = centres + arms * np.kron(np.eye(len(axes)), [[1], [-1], [0]])
    labels = np.where(rows["probability"] > 0.5, "above 0.5", "at most 0.5")
    labelled = replace(result, objects=rows.assign(probability=labels), colour_by="probability", size_by=None)
    if len(axes) == 1:
        return replace(labelled, geometry="line", outlines=crosses[:, :2])
    features = list(result.features)
    if len(rows) <= MOST_ERROR_BARS:
        for cross, label in zip(crosses, labels.tolist(), strict=True):
            features.append(Feature("line", cross, {"probability": label}))
    if result.geometry == "point":
        return replace(labelled, outlines=centres, features=features)
    if result.catalogue_outlines is None:
        return replace(result, features=features)
    is_likely = (rows["probability"] > 0.5).to_numpy()
    outlines = result.catalogue_outlines[is_likely]
    return replace(result, objects=rows[is_likely], outlines=outlines, features=features)
