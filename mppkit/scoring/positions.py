"""Positions against a table of true ones."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mppkit.errors import InputError
from mppkit.scoring.counts import Counts, one_to_one

TABLE_SUFFIXES = ".csv", ".tsv"
CATALOGUED = "probability", "image", "frame"
MOST_PAIRS = 50_000_000


def is_table(truth: Any) -> bool:
    if isinstance(truth, str | os.PathLike):
        return Path(truth).suffix.lower() in TABLE_SUFFIXES
    return isinstance(truth, Mapping) or hasattr(truth, "iloc")


def position_counts(found: Any, truth: Any, tolerance: float = 1.0) -> Counts:
    """Match two (n, axes) arrays one to one within a distance, in as many pairs as can be.

    >>> position_counts([[0, 0], [1, 0]], [[0.6, 0], [5, 5]])
    Counts(correct=1, found=2, recalled=1, true=2)
    """
    from scipy.spatial import KDTree

    if not 0 < tolerance < math.inf:
        raise InputError(f"the tolerance must be a positive distance, not {tolerance}")
    if not (len(found) and len(truth)):
        return Counts(0, len(found), 0, len(truth))
    ours, theirs = KDTree(found), KDTree(truth)
    if ours.count_neighbors(theirs, tolerance) > MOST_PAIRS:
        raise InputError(f"over {MOST_PAIRS:,} pairs lie within a tolerance of {tolerance:g}; lower it")
    pairs = ours.sparse_distance_matrix(theirs, tolerance, output_type="ndarray")
    return one_to_one(pairs["i"], pairs["j"], len(found), len(truth))


def score_positions(result: Any, truth: Any, tolerance: float | None, least: float | None) -> Counts:
    """The catalogue's rows above a probability of `least`, or else the objects from that score."""
    import pandas as pd

    from mppkit.tables import read_table

    if isinstance(result, str | os.PathLike):
        source = Path(result, "catalogue.csv")
        source = source if source.is_file() else source.with_stem("objects")
        rows = read_table(source, ["x"], ["y", "z", *CATALOGUED * (source.stem == "catalogue")], ["image"])
        if least is not None and "probability" not in rows:
            rows = read_table(source, [*rows, "score"])
    else:
        result = getattr(result, "result", result)
        rows = result.tables.get("catalogue", result.objects)
    if "probability" in rows:
        rows = rows[rows["probability"] > (0.5 if least is None else least)]
    elif least is not None:
        rows = rows[rows["score"] >= least]
    axes = [axis for axis in (*"xyz", "frame") if axis in rows]
    if {"frame", "image"} <= set(rows) and (rows.groupby("frame")["image"].nunique() > 1).any():
        raise InputError(
            f"{result}: holds several movies, whose frames cannot be told apart; sample each by itself"
        )
    true = read_table(pd.DataFrame(truth) if isinstance(truth, Mapping) else truth, axes)
    tolerance = 1.0 if tolerance is None else tolerance
    apart = [2 * tolerance if axis == "frame" else 1.0 for axis in axes]
    return position_counts(rows[axes].to_numpy(float) * apart, true.to_numpy(float) * apart, tolerance)
