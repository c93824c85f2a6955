"""What the draws say. For a run that cools they are those at the final temperature, not a posterior's."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

import mppkit as mpp
from mppkit.common.thinning import evenly
from mppkit.diagnostics import reading
from mppkit.diagnostics.matching import Matcher, as_catalogued
from mppkit.diagnostics.shapes import stored_draws, wrapped_round

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# The cells along a map's longest side, by the number of dimensions.
CELLS_FOR_POINTS = {1: 200, 2: 48, 3: 16}
CELLS_FOR_OUTLINES = {1: 1000, 2: 400, 3: 64}
MOST_CELLS = {1: 10_000_000, 2: 30_000, 3: 1000}

T = TypeVar("T")


def count_distribution(source: reading.Source) -> "pd.Series":
    """The posterior distribution of the number of objects.

    Args:
        source: a run, or the folder that it was saved in.

    Returns:
        The probability of each count that occurred, indexed by the count.

    Example:
        ```python
        likeliest_count = diagnostics.count_distribution(run).idxmax()
        ```
    """
    import pandas as pd

    counts = pd.Series(reading.scalars(reading.as_run(source))["n_objects"].astype(int).ravel())
    return counts.value_counts(normalize=True).sort_index().rename("probability").rename_axis("n_objects")


def probability_map(
    source: reading.Source, *, cells: int | None = None, draws: int | None = None
) -> "xr.DataArray":
    """The share of the stored draws in which an object covers each pixel.

    Args:
        source: a run, or the folder that it was saved in.
        cells: how many lie along the longest side. By default they are the image's pixels, if there is one.
        draws: use at most this many stored draws, spread evenly.

    Returns:
        The map, with the dimensions (x), (y, x) or (z, y, x).

    Example:
        ```python
        mask = diagnostics.probability_map(run) > 0.5
        ```
    """
    import xarray as xr

    from mppkit.outputs.rasterise import coverage

    run = reading.as_run(source)
    stored = _thinned(stored_draws(run), draws)
    geometry = stored[0].geometry
    axes = reading.axes(run)
    default_cells = CELLS_FOR_POINTS if geometry == "point" else CELLS_FOR_OUTLINES
    corner, size, shape = _grid(run, cells, default_cells[len(axes)])
    is_periodic = reading.model_entry(run, "window", {}).get("periodic")
    covered = np.zeros(shape, np.float32)
    for draw in stored:
        outlines = draw.outlines()
        if is_periodic:
            outlines = wrapped_round(geometry, outlines, run.trace.attrs["bounds"])
        covered += coverage((outlines - corner) / size - 0.5, geometry, shape)
    centres = {axis: corner[k] + size[k] * (np.arange(shape[-1 - k]) + 0.5) for k, axis in enumerate(axes)}
    return xr.DataArray(covered / len(stored), centres, tuple(axes[::-1]), name="probability")


def _grid(run: mpp.Run, cells: int | None, default: int) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """A map's lowest corner, the sides of one cell, and the map's shape."""
    lowest, highest = np.reshape(map_bounds(run), (-1, 2)).T
    sides = highest - lowest
    image_shape = reading.image_shape(run)
    most = MOST_CELLS[len(sides)]
    if cells is None:
        cells = max(image_shape, default=default)
    elif not 1 <= cells <= most:
        raise mpp.InputError(f"cells must be from 1 to {most:,}, not {cells}")
    if len(image_shape) == 3:  # a stack has few planes, so it keeps them
        counts = np.minimum(image_shape[::-1], cells)
    else:
        counts = np.maximum(np.rint(sides / sides.max() * cells), 1).astype(int)
    return lowest, sides / counts, tuple(counts[::-1].tolist())


def map_bounds(run: mpp.Run) -> tuple[float, ...]:
    """The image's edges, or else the window's."""
    edges: list[float] = []
    for size in reversed(reading.image_shape(run)):
        edges += [-0.5, size - 0.5]
    return tuple(edges or run.trace.attrs["bounds"])


def support(
    source: reading.Source, *, tolerance: float | None = None, draws: int | None = None
) -> "pd.DataFrame":
    """How often the stored draws have an object in the same place as each reported one.

    Objects are matched one to one, and a segment counts by the share of its length that is matched. Fixed
    objects have a support of 1.

    Args:
        source: a run, or the folder that it was saved in.
        tolerance: how near is the same place. By default, as in the catalogue if there is one. Otherwise it
            is half an object's radius; for segments, 0.75% of the diagonal; for points, a fifth of their
            spacing.
        draws: use at most this many stored draws, spread evenly.

    Returns:
        `run.objects` with two more columns. `support` is the share of the draws that have the object, and
        `chain_support` the share of the chains that have it in most of their draws.

    Example:
        ```python
        reliable = diagnostics.support(run).query("support > 0.9")
        ```
    """
    run = reading.as_run(source)
    if "position" in run.trace.attrs:
        raise mpp.InputError("these objects do not lie among the data: see the catalogue's `probability`")
    stored = _thinned(list(run.configurations()), draws)
    chain_of_draw = np.array([chain for chain, _, _ in stored])
    configurations = [objects for _, _, objects in stored]
    objects = run.objects
    matcher = Matcher.of(run, tolerance)
    points, owners = matcher.places({str(name): column.to_numpy() for name, column in objects.items()})

    # Whether each draw has each of those points.
    if tolerance is None and not matcher.lines and "catalogue" in run.result.tables:
        found = as_catalogued(run, configurations).T
    else:
        match = matcher.found if matcher.lines else matcher.paired
        found = np.array([match(points, matcher.places(others)[0]) for others in configurations])
    if "fixed" in objects:
        found[:, objects["fixed"].to_numpy(bool)[owners]] = True

    points_per_object = np.bincount(owners)
    by_chain = []
    for chain in np.unique(chain_of_draw):
        by_point = found[chain_of_draw == chain].mean(axis=0)
        by_chain.append(np.bincount(owners, by_point, len(objects)) / points_per_object)
    shares = np.array(by_chain)
    return objects.assign(support=shares.mean(axis=0), chain_support=(shares > 0.5).mean(axis=0))


def _thinned(stored: list[T], most: int | None) -> list[T]:
    if most is not None and most < 1:
        raise mpp.InputError(f"draws must be at least 1, not {most}")
    if not stored:
        raise mpp.InputError("this run has stored the objects of no draw")
    return evenly(stored, most)
