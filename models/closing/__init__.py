"""Closed contours among segments."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import mppkit as mpp

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["closed_contours"]

ENDS = ["x0", "y0", "x1", "y1"]
MAX_SEGMENTS = 100_000
MAX_COUNT = 1000


def closed_contours(segments: "pd.DataFrame | str | Path", count: int = 2) -> "pd.DataFrame":
    """Find closed contours among segments, by filling the gaps between them.

    The first contour is the simple polygon with the least length of gaps for the area that it encloses (Stahl
    and Wang's ratio). Its segments are then removed, and the next is sought.

    Args:
        segments: A table, or a CSV file, with the columns `x0`, `y0`, `x1` and `y1`, such as a run's
            `objects`. If it also has `cluster`, each contour keeps mostly to one cluster.
        count: How many contours to find. There are fewer if the segments run out.

    Returns:
        A row for each vertex, in order, with its polygon's `rank` from 1, `x` and `y`.

    Example:
        ```python
        run = mpp.sample("contours", "photo.jpg")
        outline = closed_contours(run.objects, count=1)[["x", "y"]]
        ```
    """
    import pandas as pd

    from mppkit.models.closing.ratio import ratio_contours
    from mppkit.tables import read_table

    table = read_table(segments, ENDS, ["cluster"], labels=["cluster"])
    if not 1 <= count <= MAX_COUNT:
        raise mpp.InputError(f"count should be from 1 to {MAX_COUNT}, not {count}")
    if len(table) > MAX_SEGMENTS:
        raise mpp.InputError(f"at most {MAX_SEGMENTS:,} segments can be closed, not {len(table):,}")
    clusters = table["cluster"].to_numpy() if "cluster" in table else None
    polygons = ratio_contours(table[ENDS].to_numpy(float), count, clusters)
    x, y = np.concatenate([np.empty((0, 2)), *polygons]).T
    ranks = np.repeat(np.arange(len(polygons)) + 1, [len(polygon) for polygon in polygons])
    return pd.DataFrame({"rank": ranks, "x": x, "y": y})


def close_run(folder: str | Path, count: int = 2, force: bool = False) -> "pd.DataFrame":
    """Close the segments in a saved run's objects.csv, and write the polygons to closed.csv beside it."""
    source = Path(folder, "objects.csv")
    target = Path(folder, "closed.csv")
    if not source.is_file():
        raise mpp.InputError(f"{folder} holds no results: it has no objects.csv")
    with source.open("rb") as file:
        header = file.readline(10_000).lower()
    if header.startswith(b"x,y") and b"x0" not in header:
        raise mpp.InputError(f"the objects in {folder} are not segments, so there is nothing to close")
    polygons = closed_contours(source, count)
    content = polygons.to_csv(index=False, lineterminator="\n").encode()
    if not force and target.is_file() and target.read_bytes() != content:
        raise mpp.InputError(f"{folder} already holds another closed.csv: use --force to replace it")
    mpp.add_to_run(folder, target.name, content, force)
    return polygons
