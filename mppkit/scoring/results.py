"""Scores of whole results, in memory or on disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.errors import InputError
from mppkit.scoring.boundaries import boundary_counts, draw_segments
from mppkit.scoring.counts import Counts
from mppkit.scoring.instances import instance_counts
from mppkit.scoring.positions import is_table, score_positions
from mppkit.scoring.truth import as_instances, as_lines, find_truths, read_truth

if TYPE_CHECKING:
    import pandas as pd

    from mppkit.outputs import Result

ENDS = ("x0", "y0", "x1", "y1")


def score(
    result: Any,
    truth: Any,
    *,
    tolerance: float | None = None,
    iou: float = 0.5,
    min_score: float | None = None,
) -> Counts:
    """Compare a run, its `Result` or its folder with the truth: a file, an array, or one per annotator.

    Segments are matched as boundary pixels within ``tolerance``, and objects with an area as instances
    from an overlap of ``iou``. Objects whose `score` is under ``min_score`` are left out. A table of
    positions is matched within ``tolerance`` by the catalogue's rows of a probability above 0.5 (or above
    ``min_score``), or else by the objects.
    """
    if is_table(truth):
        return score_positions(result, truth, tolerance, min_score)
    planes = read_truth(truth, None)
    if not planes:
        raise InputError("the truth is empty: it has no annotator")
    if isinstance(result, str | os.PathLike):
        objects, labels = _from_folder(Path(result))
    else:
        objects, labels = _from_result(getattr(result, "result", result), planes[0].shape)
    if min_score is not None and "score" not in objects:
        raise InputError("these objects have no score column to apply a minimum to")
    kept = np.ones(len(objects), bool) if min_score is None else objects["score"].to_numpy() >= min_score
    try:
        if labels is None:
            return boundary_counts(
                _lines(objects[kept], planes[0].shape), [*map(as_lines, planes)], tolerance
            )
        labels = np.where(np.isin(labels, np.flatnonzero(~kept) + 1), 0, labels)
        return sum((instance_counts(labels, as_instances(plane), iou) for plane in planes), Counts())
    except InputError as error:
        raise InputError(
            f"{truth}: {error}" if isinstance(truth, str | os.PathLike) else str(error)
        ) from None


def pair_runs(results: str | Path, truth: str | Path) -> dict[str, tuple[Path, Path]]:
    """By name, the folder and the truth file of one run, or of each run in a folder of runs."""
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
    positions = tables[0].with_stem("catalogue").is_file()
    truths = dict.fromkeys(runs, truth) if truth.is_file() else find_truths(runs, truth, positions=positions)
    return {name: (run, truths[name]) for name, run in runs.items()}


def score_table(counts: dict[str, Counts]) -> pd.DataFrame:
    """Precision, recall and F of each image, then of the pooled counts, then their means."""
    import pandas as pd

    rows: list[tuple] = [(name, c.precision, c.recall, c.f) for name, c in counts.items()]
    if len(rows) > 1:
        total, means = sum(counts.values(), Counts()), np.mean([row[1:] for row in rows], axis=0)
        rows += [("(pooled)", total.precision, total.recall, total.f), ("(mean)", *means)]
    return pd.DataFrame(rows, columns=["image", "precision", "recall", "f"])


def _from_folder(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    from mppkit.tables import read_table

    objects = read_table(folder / "objects.csv", ("x", "y"), (*ENDS, "score"))
    if set(ENDS) <= set(objects):
        return objects, None
    if not (folder / "labels.tif").is_file():
        raise InputError(f"{folder}: has neither segments nor a labels.tif to score")
    return objects, read_truth(folder / "labels.tif", None)[0]


def _from_result(result: Result, shape: tuple[int, ...]) -> tuple[pd.DataFrame, np.ndarray | None]:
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
