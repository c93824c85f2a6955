"""What the draws say. For a run that cools they are those at the final temperature, not a posterior's."""

import math
from typing import TYPE_CHECKING

import numpy as np

import mppkit as mpp
from mppkit.common.thinning import evenly
from mppkit.diagnostics import reading
from mppkit.diagnostics.matching import Matcher, as_catalogued
from mppkit.diagnostics.shapes import drawn, wrapped_round

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

POINT_CELLS, OUTLINE_CELLS = (200, 48, 16), (1000, 400, 64)  # on a line, in the plane and in a volume
MOST_CELLS = 10_000_000, 30_000, 1000


def count_distribution(source: reading.Source) -> "pd.Series":
    """The probability of each number of objects that occurred."""
    import pandas as pd

    counts = pd.Series(reading.scalars(reading.as_run(source))["n_objects"].astype(int).ravel())
    return counts.value_counts(normalize=True).sort_index().rename("probability").rename_axis("n_objects")


def probability_map(
    source: reading.Source, *, cells: int | None = None, draws: int | None = None
) -> "xr.DataArray":
    """The share of stored draws in which an object covers each pixel, by (z, y, x) or those that it has.

    Args:
        cells: how many lie along the longest side. By default they are the image's pixels, if there is one.
        draws: use at most this many stored draws, spread evenly.
    """
    import xarray as xr

    from mppkit.outputs.rasterise import coverage

    run = reading.as_run(source)
    stored = _some(drawn(run), draws)
    geometry, axes = stored[0].geometry, reading.axes(run)
    corner, size, shape = _grid(
        run, cells, (POINT_CELLS if geometry == "point" else OUTLINE_CELLS)[len(axes) - 1]
    )
    covered, wrapped = np.zeros(shape, np.float32), wrapped_round(run)
    for draw in stored:
        covered += coverage((wrapped(geometry, draw.outlines()) - corner) / size - 0.5, geometry, shape)
    centres = {axis: corner[k] + size[k] * (np.arange(shape[-1 - k]) + 0.5) for k, axis in enumerate(axes)}
    return xr.DataArray(covered / len(stored), centres, tuple(axes[::-1]), name="probability")


def _grid(run: mpp.Run, cells: int | None, usual: int) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """The lowest corner, a cell's sides, and the shape."""
    lowest, highest = np.reshape(map_bounds(run), (-1, 2)).T
    sides, pixels = highest - lowest, reading.image_shape(run)
    most = MOST_CELLS[len(sides) - 1]
    if cells is not None and not 1 <= cells <= most:
        raise mpp.InputError(f"cells must be from 1 to {most:,}, not {cells}")
    cells = cells or (max(pixels) if pixels else usual)
    counts = np.maximum(np.rint(sides / sides.max() * cells), 1).astype(int)
    if len(pixels) == 3:  # a stack has few planes, so it keeps them
        counts = np.minimum(pixels[::-1], cells)
    return lowest, sides / counts, tuple(counts[::-1].tolist())


def map_bounds(run: mpp.Run) -> tuple[float, ...]:
    """The image's edges, or else the window's."""
    edges = tuple(end - 0.5 for size in reading.image_shape(run)[::-1] for end in (0, size))
    return edges or tuple(run.trace.attrs["bounds"])


def support(
    source: reading.Source, *, tolerance: float | None = None, draws: int | None = None
) -> "pd.DataFrame":
    """The reported objects, with how often the stored draws have an object in the same place.

    `support` is the share of draws, and `chain_support` the share of chains in most of whose draws it is
    found. Objects are matched one to one, and a segment counts by the share of its length. Fixed objects
    have a support of 1.

    Args:
        tolerance: how near is the same place. By default, as in the catalogue if there is one; else half
            an object's radius; for segments, 0.75% of the diagonal; for points, a fifth of their spacing.
        draws: use at most this many stored draws, spread evenly.
    """
    run = reading.as_run(source)
    if "position" in run.trace.attrs:
        raise mpp.InputError("these objects do not lie among the data: see the catalogue's `probability`")
    stored = _some([(chain, objects) for chain, _, objects in run.configurations()], draws)
    matcher, objects = Matcher.of(run, tolerance), run.objects
    points, owners = matcher.places({name: objects[name] for name in objects})
    hits, totals = np.zeros((run.trace["posterior"].sizes["chain"], len(points))), np.bincount(owners)
    if tolerance is None and not matcher.lines and "catalogue" in run.result.tables:
        found = list(as_catalogued(run, [others for _, others in stored]).T)
    else:
        match = matcher.found if matcher.lines else matcher.paired
        found = [match(points, matcher.places(others)[0]) for _, others in stored]
    for (chain, _), matched in zip(stored, found, strict=True):
        hits[chain] += matched
    if "fixed" in objects:
        hits[:, objects["fixed"].to_numpy(bool)[owners]] = math.inf
    chains, counts = np.unique([chain for chain, _ in stored], return_counts=True)
    shares = np.array([np.bincount(owners, row, len(objects)) / totals for row in hits[chains]])
    shares = np.minimum(shares / counts[:, None], 1)
    return objects.assign(support=shares.mean(axis=0), chain_support=(shares > 0.5).mean(axis=0))


def _some(stored: list, most: int | None) -> list:
    if most is not None and most < 1:
        raise mpp.InputError(f"draws must be at least 1, not {most}")
    if not stored:
        raise mpp.InputError("this run has stored the objects of no draw")
    return evenly(stored, most)
