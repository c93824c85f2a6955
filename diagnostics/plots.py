"""Plots of a run's chains and of its summaries."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

import mppkit as mpp
from mppkit.common.pages import new_axes
from mppkit.common.plotting import literal_text
from mppkit.diagnostics import reading, summaries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D

    from mppkit.outputs import Geometry

MOST_POINTS = 1000
SMOOTHED_POINTS = 200
MOST_LABELS = 12
RANK_BINS = 20
COLOURS_IN_CYCLE = 10


def plot_trace(source: reading.Source, variable: str = "n_objects", ax: Axes | None = None) -> Axes:
    """Plot a variable against the draw, for each chain. The warm-up is shaded.

    Args:
        source: a run, or the folder that it was saved in.
        variable: a row of the verdict's `table`, such as `energy`, a parameter or `probe[0]`.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_trace(run, "energy")
        ```
    """
    run = reading.as_run(source)
    kept = _variable(run, variable)
    values = kept if variable in reading.probes(run) else reading.history(run, variable)
    length = values.shape[1]
    first_step = reading.warmup_length(run) + kept.shape[1] - length  # a probe has no warm-up
    steps = first_step + np.arange(length)
    stride = math.ceil(length / MOST_POINTS)
    ax = new_axes(ax)
    ax.plot(steps[::stride], values[:, ::stride].T, linewidth=0.7, alpha=0.8)
    _time_axis(run, ax, variable)
    return ax


def plot_rank(source: reading.Source, variable: str = "n_objects", ax: Axes | None = None) -> Axes:
    """Plot each chain's histogram of its ranks among all chains. They are all flat if the chains agree.

    Args:
        source: a run, or the folder that it was saved in.
        variable: a row of the verdict's `table`, such as `energy`, a parameter or `probe[0]`.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_rank(run, "energy")
        ```
    """
    run = reading.as_run(source)
    if reading.cools(run):
        raise mpp.InputError("ranks say nothing about a run that cools: use plot_cooling")
    values = _variable(run, variable)
    # Ties are broken at random: a count's shared ranks would leave even a perfect histogram ragged.
    order = np.lexsort([np.random.default_rng(0).random(values.size), values.ravel()])
    ranks = (np.argsort(order).reshape(values.shape) + 0.5) / values.size
    edges = np.linspace(0, 1, RANK_BINS + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
    scale = 0.9 / counts.max()
    ax = new_axes(ax)
    for chain, heights in enumerate(counts):
        ax.stairs(chain + scale * heights, edges, baseline=chain, fill=True, color=f"C{chain}", alpha=0.8)
    ax.hlines(np.arange(len(counts)) + scale * counts.mean(), 0, 1, "black", "dashed", linewidth=0.6)
    ax.set(xlabel=f"rank of {literal_text(variable)}", ylabel="chain")
    ax.set_yticks(range(0, len(counts), math.ceil(len(counts) / 8)))
    return ax


def plot_energy(source: reading.Source, ax: Axes | None = None) -> Axes:
    """Plot the energy and each term's share of it against the step, as means over the chains.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_energy(run)
        ```
    """
    run = reading.as_run(source)
    curves = {"energy": reading.history(run, "energy")}
    for name, variable in reading.variables(run).items():
        if variable.attrs.get("tempered") and 0 < abs(variable.attrs["weight"]) < math.inf:
            curves[name] = variable.attrs["weight"] * reading.history(run, name)
    ax = new_axes(ax)
    lines = [_plot_smoothed(ax, values) for values in curves.values()]
    lines[0].set(color="black", linewidth=1.8, zorder=1.9)
    _legend(ax, lines, curves)
    _time_axis(run, ax, "energy")
    return ax


def plot_cooling(source: reading.Source, variable: str = "energy", ax: Axes | None = None) -> Axes:
    """Plot a variable against the falling temperature, with a dot where each chain ended.

    Args:
        source: a run, or the folder that it was saved in.
        variable: `energy`, `n_objects` or the name of a term.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_cooling(run, "n_objects")
        ```
    """
    from matplotlib.ticker import LogLocator

    run = reading.as_run(source)
    _variable(run, variable, probes=False)  # refuses an unknown name
    schedules = reading.history(run, "temperature", "sample_stats")
    ax = new_axes(ax)
    for temperatures, values in zip(schedules, reading.history(run, variable), strict=True):
        known = np.isfinite(temperatures)
        ax.plot(temperatures[known], values[known], linewidth=0.9, marker="o", markevery=[-1], markersize=4)
    ax.set(xscale="log", xlabel="temperature", ylabel=literal_text(variable))
    low, high = sorted(ax.get_xlim())
    ticks = LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5))
    ax.xaxis.set(inverted=True, major_formatter="{x:g}", major_locator=ticks, minor_formatter="")
    return ax


def plot_acceptance(source: reading.Source, ax: Axes | None = None) -> Axes:
    """Plot the share of each kernel's proposals that were accepted, over time.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_acceptance(run)
        ```
    """
    return _plot_rates(reading.as_run(source), "acceptance", "kernel", ax)


def plot_swaps(source: reading.Source, ax: Axes | None = None) -> Axes:
    """Plot how often each replica of a `tempering` run swaps with the next hotter one, over time.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_swaps(run)
        ```
    """
    return _plot_rates(reading.as_run(source), "swap_rate", "pair", ax)


def plot_count(source: reading.Source, ax: Axes | None = None) -> Axes:
    """Plot the distribution of the number of objects.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_count(run)
        ```
    """
    distribution = summaries.count_distribution(source)
    fewest, most = distribution.index.min(), distribution.index.max()
    probabilities = distribution.reindex(range(fewest, most + 1), fill_value=0)
    ax = new_axes(ax)
    ax.stairs(probabilities, np.arange(fewest, most + 2) - 0.5, fill=True)
    ax.set(xlabel="n_objects", ylabel="probability", xlim=(fewest - 1.5, most + 1.5))
    ax.locator_params(axis="x", integer=True)
    return ax


def plot_probability(
    source: reading.Source, ax: Axes | None = None, *, cells: int | None = None, draws: int | None = None
) -> Axes:
    """Plot the `probability_map`. Of a volume, it shows the highest value along each line of sight.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.
        cells: how many cells lie along the longest side. By default they are the image's pixels.
        draws: use at most this many stored draws, spread evenly.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_probability(run, draws=200)
        ```
    """
    run = reading.as_run(source)
    probabilities = summaries.probability_map(run, cells=cells, draws=draws).values
    limits = _axis_limits(run)
    label = "probability of being covered"
    ax = new_axes(ax)
    if probabilities.ndim == 1:
        ax.stairs(probabilities, np.linspace(limits[0, 0], limits[0, 1], len(probabilities) + 1), fill=True)
        ax.set(xlim=limits[0], xlabel="x", ylabel=label)
        return ax
    for panel, view in _panels(run, ax):
        image = _show_cells(panel, _seen_along(probabilities, view), limits, view)
        image.set(cmap="magma", clim=(0, probabilities.max() or 1))
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    return ax


def plot_support(source: reading.Source, ax: Axes | None = None, *, draws: int | None = None) -> Axes:
    """Plot the reported objects, coloured by their `support`. On a line, the support is their height.

    Args:
        source: a run, or the folder that it was saved in.
        ax: the matplotlib axes to draw on. By default, those of a new figure.
        draws: use at most this many stored draws, spread evenly.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_support(run)
        ```
    """
    from mppkit.outputs.solids import shadows

    run = reading.as_run(source)
    result = run.result
    support = summaries.support(run, draws=draws)["support"].to_numpy()
    limits = _axis_limits(run)
    ax = new_axes(ax)
    if reading.axes(run) == "x":
        positions = result.outlines[..., 0].mean(axis=1)
        ax.vlines(positions, 0, support, linewidth=0.8)
        ax.plot(positions, support, "o", markersize=3)
        ax.set(xlim=limits[0], ylim=(0, 1.05), xlabel="x", ylabel="support")
        return ax
    for panel, view in _panels(run, ax):
        shapes = _add_shapes(panel, *shadows(result.geometry, result.outlines, view))
        shapes.set(array=support, cmap="viridis_r", clim=(0, 1))
        if result.window is not None:
            is_inside = _seen_along(result.window, view)
            outside = _show_cells(panel, np.ma.masked_array(is_inside, mask=is_inside), limits, view)
            outside.set(cmap="Greys", clim=(-1, 5))  # a light grey
    ax.figure.colorbar(shapes, ax=ax, label="support", shrink=0.8)
    return ax


def _variable(run: mpp.Run, name: str, probes: bool = True) -> np.ndarray:
    """The (chain, draw) values of a variable that the user has named."""
    known = reading.scalars(run)
    if probes:
        known |= reading.probes(run)
    if name not in known:
        raise mpp.InputError(f"no variable '{name}'; there are {', '.join(known)}")
    return known[name]


def _plot_smoothed(ax: Axes, values: np.ndarray) -> Line2D:
    """Plot the mean of (chain, step) values over the chains and over blocks of steps, ignoring NaN."""
    length = values.shape[1]
    starts = np.arange(0, length, math.ceil(length / SMOOTHED_POINTS))
    is_known = np.isfinite(values)
    totals = np.add.reduceat(np.where(is_known, values, 0).sum(axis=0), starts)
    counts = np.add.reduceat(is_known.sum(axis=0), starts)
    return ax.plot(starts, totals / np.where(counts, counts, np.nan), linewidth=1.1)[0]


def _plot_rates(run: mpp.Run, name: str, by: str, ax: Axes | None) -> Axes:
    """Plot a sampler statistic over time, with a line for each kernel or pair. `by` says which."""
    if name not in reading.group(run, "sample_stats"):
        raise mpp.InputError(f"the solver '{run.trace.attrs['solver']}' records no {name}")
    rates = np.moveaxis(reading.history(run, name, "sample_stats"), 2, 0)
    ax = new_axes(ax)
    lines = [_plot_smoothed(ax, values) for values in rates]
    statistic = run.trace["sample_stats"].to_dataset()[name]
    labels = statistic[statistic.dims[-1]]  # in a movie or a mosaic, the pairs' axis has another name
    _legend(ax, lines, labels.to_numpy(), by)
    _time_axis(run, ax, name.replace("_", " "))
    ax.set_ylim(bottom=0)
    return ax


def _legend(ax: Axes, lines: list[Line2D], names: Iterable[object], title: str | None = None) -> None:
    for line in lines[COLOURS_IN_CYCLE:]:  # their colours repeat
        line.set_linestyle("dashed")
    labels = [literal_text(name) for name in names]
    ax.legend(
        lines[:MOST_LABELS],
        labels[:MOST_LABELS],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize="small",
        title_fontsize="small",
        frameon=False,
    )


def _time_axis(run: mpp.Run, ax: Axes, ylabel: str) -> None:
    """Label the axes of a plot over time, and shade the warm-up or the cooling."""
    cools = reading.cools(run)
    xlabel = "step" if cools else "draw"
    if warmup := reading.warmup_length(run):
        ax.axvspan(0, warmup, color="0.93", zorder=0)
        xlabel += " (cooling shaded)" if cools else " (warm-up shaded)"
    ax.set(xlabel=xlabel, ylabel=literal_text(ylabel))


def _axis_limits(run: mpp.Run) -> np.ndarray:
    """The (axes, 2) lower and upper ends of a map."""
    return np.reshape(summaries.map_bounds(run), (-1, 2))


def _seen_along(cells: np.ndarray, view: tuple[int, int]) -> np.ndarray:
    """A map as it is, or a volume's projection."""
    from mppkit.outputs.solids import flattened

    return flattened(cells, view) if cells.ndim == 3 else cells


def _show_cells(panel: Axes, cells: np.ndarray, limits: np.ndarray, view: tuple[int, int]) -> AxesImage:
    (left, right), (bottom, top) = limits[list(view)]
    return panel.imshow(cells, extent=(left, right, bottom, top), origin="lower", aspect=panel.get_aspect())


def _add_shapes(panel: Axes, geometry: Geometry, outlines: np.ndarray) -> Collection:
    from matplotlib.collections import LineCollection, PolyCollection

    if geometry == "point":
        area = min(20, 20_000 / max(len(outlines), 1))
        return panel.scatter(outlines[:, 0, 0], outlines[:, 0, 1], area, linewidths=0)
    if geometry == "line":
        return panel.add_collection(LineCollection(list(outlines)))
    return panel.add_collection(PolyCollection(list(outlines)))


def _panels(run: mpp.Run, ax: Axes) -> list[tuple[Axes, tuple[int, int]]]:
    """Axes for the plane, or for each projection of a volume, with the window's axes that they show."""
    from mppkit.outputs.solids import VIEWS

    limits = _axis_limits(run)
    is_volume = len(limits) == 3
    panels = list(zip(_volume_panels(run, ax) if is_volume else [ax], VIEWS, strict=False))
    for panel, (across, down) in panels:
        panel.set(xlim=limits[across], ylim=limits[down], aspect="auto" if is_volume else "equal")
        if reading.image_shape(run):  # in an image, y runs downwards
            panel.invert_yaxis()
    return panels


def _volume_panels(run: mpp.Run, ax: Axes) -> list[Axes]:
    """Insets for the views along z, x and y, in the volume's true proportions unless it is very thin."""
    sides = np.ptp(_axis_limits(run), axis=1)
    if run.result.calibration:
        sides = sides * run.result.calibration.proportions
    x, y, z = np.maximum(sides, sides.max() / 8)
    gap = sides.max() / 10
    ax.set(xlim=(0, x + gap + z), ylim=(0, y + gap + z), aspect="equal", frame_on=False, xticks=[], yticks=[])
    front = ax.inset_axes((0, z + gap, x, y), transform=ax.transData)
    side = ax.inset_axes((x + gap, z + gap, z, y), transform=ax.transData)
    below = ax.inset_axes((0, 0, x, z), transform=ax.transData)
    front.set(ylabel="y", xticks=[])
    side.set(xlabel="z", yticks=[])
    below.set(xlabel="x", ylabel="z")
    return [front, side, below]
