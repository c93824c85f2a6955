"""Positions against a table of true ones."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mppkit.errors import InputError
from mppkit.scoring.counts import Counts, one_to_one

if TYPE_CHECKING:
    import pandas as pd

    from mppkit.outputs import Result

TABLE_SUFFIXES = ".csv", ".tsv"
CATALOGUE_COLUMNS = "probability", "image", "frame"
MOST_PAIRS = 50_000_000


class HasResult(Protocol):
    """A run of any kind."""

    @property
    def result(self) -> "Result": ...


Scored: TypeAlias = "HasResult | Result | str | os.PathLike[str]"
"""What can be scored: a run, its result, or its folder."""
Truth: TypeAlias = "str | os.PathLike[str] | ArrayLike | pd.DataFrame | Mapping[str, ArrayLike] | list[Truth]"
"""A file, an array, a table of positions, or a list with a file or an array for each annotator."""


def result_of(scored: "HasResult | Result") -> "Result":
    return scored.result if hasattr(scored, "result") else scored


def is_table(truth: Truth) -> bool:
    """Whether the truth is a table of positions, rather than an image."""
    if isinstance(truth, str | os.PathLike):
        return Path(truth).suffix.lower() in TABLE_SUFFIXES
    return isinstance(truth, Mapping) or hasattr(truth, "iloc")


def reaches_score(objects: "pd.DataFrame", least: float) -> np.ndarray:
    """Which of the objects have a `score` of at least this."""
    if "score" not in objects:
        raise InputError("these objects have no score column to apply a minimum to")
    return objects["score"].to_numpy() >= least


def position_counts(found: ArrayLike, truth: ArrayLike, tolerance: float = 1.0) -> Counts:
    """Match two sets of positions one to one within a distance, in as many pairs as can be.

    Args:
        found: the (n, axes) positions that were found.
        truth: the (m, axes) true positions.
        tolerance: the farthest that the two of a pair may lie apart.

    Returns:
        The counts of positions.

    Example:
        >>> position_counts([[0, 0], [1, 0]], [[0.6, 0], [5, 5]])
        Counts(correct=1, found=2, recalled=1, true=2)
    """
    from scipy.spatial import KDTree

    if not 0 < tolerance < math.inf:
        raise InputError(f"the tolerance must be a positive distance, not {tolerance}")
    found, truth = np.asarray(found), np.asarray(truth)
    if not (len(found) and len(truth)):
        return Counts(0, len(found), 0, len(truth))
    ours, theirs = KDTree(found), KDTree(truth)
    if ours.count_neighbors(theirs, tolerance) > MOST_PAIRS:
        raise InputError(f"over {MOST_PAIRS:,} pairs lie within a tolerance of {tolerance:g}; lower it")
    pairs = ours.sparse_distance_matrix(theirs, tolerance, output_type="ndarray")
    return one_to_one(pairs["i"], pairs["j"], len(found), len(truth))


def score_positions(result: Scored, truth: Truth, tolerance: float | None, least: float | None) -> Counts:
    """Score the catalogue's rows above a probability of `least`, or else objects of that score or more."""
    import pandas as pd

    from mppkit.tables import read_table

    rows = _found_rows(result, with_score=least is not None)
    if "x" not in rows:
        raise InputError("only objects with a coordinate x can be scored against positions")
    if "probability" in rows:
        rows = rows[rows["probability"] > (0.5 if least is None else least)]
    elif least is not None:
        rows = rows[reaches_score(rows, least)]
    if {"frame", "image"} <= set(rows) and (rows.groupby("frame")["image"].nunique() > 1).any():
        raise InputError(
            f"{result}: holds several movies, whose frames cannot be told apart; sample each by itself"
        )
    axes = [axis for axis in ("x", "y", "z", "frame") if axis in rows]
    true = read_table(pd.DataFrame(truth) if isinstance(truth, Mapping) else truth, axes)
    if tolerance is None:
        tolerance = 1.0
    # Frames are set so far apart that no pair spans two.
    scales = [2 * tolerance if axis == "frame" else 1.0 for axis in axes]
    return position_counts(rows[axes].to_numpy(float) * scales, true.to_numpy(float) * scales, tolerance)


def _found_rows(result: Scored, with_score: bool) -> "pd.DataFrame":
    """The catalogue if there is one, or else the objects."""
    from mppkit.tables import read_table

    if not isinstance(result, str | os.PathLike):
        found = result_of(result)
        return found.tables.get("catalogue", found.objects)
    source = Path(result, "catalogue.csv")
    optional = ["y", "z"]
    if source.is_file():
        optional += CATALOGUE_COLUMNS
    else:
        source = source.with_stem("objects")
    rows = read_table(source, ["x"], optional, ["image"])
    if with_score and "probability" not in rows:
        rows = read_table(source, [*rows, "score"])
    return rows
