"""Scores of whole results, in memory or on disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mppkit.errors import InputError
from mppkit.scoring.boundaries import boundary_counts, draw_segments
from mppkit.scoring.counts import Counts
from mppkit.scoring.instances import instance_counts
from mppkit.scoring.positions import Scored, Truth, is_table, reaches_score, result_of, score_positions
from mppkit.scoring.truth import as_instances, as_lines, find_truths, read_truth

if TYPE_CHECKING:
    import pandas as pd

    from mppkit.outputs import Result

ENDS = ("x0", "y0", "x1", "y1")


def score(
    result: Scored,
    truth: Truth,
    *,
    tolerance: float | None = None,
    iou: float = 0.5,
    min_score: float | None = None,
) -> Counts:
    """Compare a result with the ground truth, by precision, recall and F.

    Segments are matched as boundary pixels, and objects with an area as instances. A table of positions is
    matched by the catalogue's rows of a probability above 0.5, or else by the objects.

    Args:
        result: a run, its `Result`, or its folder.
        truth: an image file, an array, a list with one of those for each annotator, or a table of positions.
        tolerance: how far apart two matched pixels or positions may lie. By default 0.0075 of the image's
            diagonal for boundaries, and 1 for positions.
        iou: the least intersection over union of two matched instances.
        min_score: leave out objects whose `score` is lower. For a catalogue, it replaces the 0.5.

    Returns:
        The counts, with their `precision`, `recall` and `f`.

    Example:
        ```python
        run = mpp.sample("nuclei", "cells.png")
        print(mpp.score(run, "cells_labels.png").f)
        ```
    """
    if is_table(truth):
        return score_positions(result, truth, tolerance, min_score)
    planes = read_truth(truth, None)
    if not planes:
        raise InputError("the truth is empty: it has no annotator")
    if isinstance(result, str | os.PathLike):
        objects, labels = _from_folder(Path(result))
    else:
        objects, labels = _from_result(result_of(result), planes[0].shape)
    kept = np.ones(len(objects), bool)
    if min_score is not None:
        kept = reaches_score(objects, min_score)
    try:
        if labels is None:
            lines = _lines(objects[kept], planes[0].shape)
            return boundary_counts(lines, [as_lines(plane) for plane in planes], tolerance)
        dropped_labels = np.flatnonzero(~kept) + 1
        labels = np.where(np.isin(labels, dropped_labels), 0, labels)
        return sum((instance_counts(labels, as_instances(plane), iou) for plane in planes), Counts())
    except InputError as error:
        where = f"{truth}: " if isinstance(truth, str | os.PathLike) else ""
        raise InputError(f"{where}{error}") from None


def pair_runs(results: str | Path, truth: str | Path) -> dict[str, tuple[Path, Path]]:
    """Find the truth file of each saved run.

    Args:
        results: the folder of one run, or a folder of runs.
        truth: a folder of truth files that are named after the runs, or one file for one run.

    Returns:
        The folder and the truth file of each run, by its name.

    Example:
        ```python
        counts = {name: score(run, truth) for name, (run, truth) in pair_runs("runs", "labels").items()}
        ```
    """
    results, truth = Path(results), Path(truth)
    if not results.is_dir():
        raise InputError(f"{results}: no such folder; give the folder that `mppkit sample` wrote")
    tables = sorted(results.glob("objects.csv")) or sorted(results.glob("*/objects.csv"))
    if len(tables) != 1 and (results / "catalogue.csv").is_file() and is_table(truth):
        return {results.absolute().name: (results, truth)}  # the merged catalogue, frame by frame
    runs = {table.absolute().parent.name: table.parent for table in tables}
    if not runs:
        raise InputError(f"{results}: has no objects.csv, nor folders that have one")
    if not truth.exists():
        raise InputError(f"{truth}: no such file or folder")
    if truth.is_file() and len(runs) > 1:
        raise InputError(f"{truth}: is one file, but there are {len(runs)} results; give a folder of truths")
    if truth.is_file():
        truths = dict.fromkeys(runs, truth)
    else:
        truths = find_truths(runs, truth, positions=tables[0].with_stem("catalogue").is_file())
    return {name: (run, truths[name]) for name, run in runs.items()}


def score_table(counts: dict[str, Counts]) -> pd.DataFrame:
    """Tabulate the scores of several images.

    Args:
        counts: the counts of each image, by its name.

    Returns:
        Precision, recall and F of each image, then of the pooled counts, and then their means.

    Example:
        >>> score_table({"a": Counts(1, 1, 1, 1), "b": Counts(0, 3, 0, 3)})["f"].tolist()
        [1.0, 0.0, 0.25, 0.5]
    """
    import pandas as pd

    rows: list[tuple] = [(name, each.precision, each.recall, each.f) for name, each in counts.items()]
    if len(rows) > 1:
        total = sum(counts.values(), Counts())
        means = np.mean([row[1:] for row in rows], axis=0)
        rows += [("(pooled)", total.precision, total.recall, total.f), ("(mean)", *means)]
    return pd.DataFrame(rows, columns=["image", "precision", "recall", "f"])


def _from_folder(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    """A saved run's objects, and its label image unless they are segments."""
    from mppkit.tables import read_table

    objects = read_table(folder / "objects.csv", ("x", "y"), (*ENDS, "score"))
    if set(ENDS) <= set(objects):
        return objects, None
    if not (folder / "labels.tif").is_file():
        raise InputError(f"{folder}: has neither segments nor a labels.tif to score")
    return objects, read_truth(folder / "labels.tif", None)[0]


def _from_result(result: Result, shape: tuple[int, ...]) -> tuple[pd.DataFrame, np.ndarray | None]:
    """A result's objects, and their label image unless they are segments."""
    from mppkit.outputs.rasterise import label_image

    if set(ENDS) <= set(result.objects):
        return result.objects, None
    if not result.has_extent:
        raise InputError("only segments and objects with an area can be scored")
    return result.objects, label_image(result, shape)


def _lines(segments: pd.DataFrame, shape: tuple[int, int]) -> np.ndarray:
    x, y = segments["x"].to_numpy(float), segments["y"].to_numpy(float)
    if (x > shape[1]).any() or (y > shape[0]).any():
        raise InputError(f"the result reaches beyond the truth's {shape[1]} x {shape[0]} pixels")
    return draw_segments(segments, shape)
