"""Plots with axes of a result that has no image: a pattern in its window, or objects on a line.

The layout is fixed in pixels. So the frames of an animation line up, and no time goes on working one out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mppkit.common.plotting import figure_pixels, literal_text, new_figure
from mppkit.outputs.colours import ON_PAPER, is_ramp, object_colours
from mppkit.outputs.painting import feature_layers, pen_sizes, ring_radii, sizes_of
from mppkit.outputs.result import Geometry, Result
from mppkit.outputs.solids import VIEWS, projected
from mppkit.parts import Bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DPI = 72  # so that matplotlib's unit for lines, markers and text, the point, is one pixel

# These are in pixels.
LEFT_MARGIN = 88
TOP_MARGIN = 44
RIGHT_MARGIN = 44
BOTTOM_MARGIN = 52
GAP = 24  # between the views of a volume
NARROWEST_FIGURE = 560  # which leaves room for the legend
SHORTEST_SIDE, LONGEST_SIDE = 768, 2048
LINE_PLOT_WIDTH, LINE_PLOT_HEIGHT = 1100, 340
FONT_SIZE = 13
TICK_SPACING = 100

MOST_KEYS = 10
MOST_KEYS_IN_A_ROW = 6
MOST_EVENTS = 200_000
MOST_WINDOW_CELLS = 1100  # along each side

FAINT = 150, 150, 150  # the colour of events
OUTSIDE = "#e8e8e8"
RIM = "#6e6e6e"
CURVE = "#808080"


@dataclass(frozen=True, eq=False)
class Plotted:
    """Events that a result is drawn over, in place of an image.

    Attributes:
        events: their (n, axes) positions.
        box: the bounds within which they were observed.
        path: the file that they came from.
    """

    events: np.ndarray | None = None
    box: Bounds = ()
    path: Path | None = None

    # What an image would be asked for.
    calibration: ClassVar[None] = None
    valid: ClassVar[None] = None
    shape: ClassVar[tuple[int, ...]] = ()


def plot_pattern(result: Result, bounds: Bounds, data: Plotted | None = None) -> np.ndarray:
    """Plot a result in the plane, or three views of one in a volume, as RGB pixels."""
    limits = np.reshape(bounds, (-1, 2))
    sides = np.ptp(limits, axis=1)
    longest = min(max(SHORTEST_SIDE, 4 * math.sqrt(len(result.objects))), LONGEST_SIDE)
    if len(limits) == 2:
        width, height = _whole_pixels(sides * longest / sides.max())
        figure = _figure(width, height)
        ax = _add_axes(figure, 0, 0, width, height)
        _draw_view(ax, result, limits, VIEWS[0], data)
        _add_legend(ax, result)
        return figure_pixels(figure)

    x, y, z = _whole_pixels(sides * 1.2 * longest / (sides[:2].max() + sides[2]))
    figure = _figure(x + GAP + z, y + GAP + z)
    front = _add_axes(figure, 0, 0, x, y)
    side = _add_axes(figure, x + GAP, 0, z, y)
    below = _add_axes(figure, 0, y + GAP, x, z)
    for ax, view in zip((front, side, below), VIEWS, strict=True):
        _draw_view(ax, projected(result, view), limits, view, data)
    front.set(xlabel="", xticklabels=[])
    side.set(ylabel="", yticklabels=[])
    _add_legend(front, result)
    return figure_pixels(figure)


def plot_line(result: Result, bounds: Bounds, curve: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
    """Plot objects on a line, as RGB pixels: over the x and y of a curve, or else their running count."""
    positions = result.outlines[..., 0].mean(axis=1)
    colours = object_colours(result, ON_PAPER) / 255
    line_width = min(max(LINE_PLOT_WIDTH / max(len(positions), 1) / 3, 0.6), 2.0)
    figure = _figure(LINE_PLOT_WIDTH, LINE_PLOT_HEIGHT)
    ax = _add_axes(figure, 0, 0, LINE_PLOT_WIDTH, LINE_PLOT_HEIGHT)

    x, y = curve or _running_count(positions, bounds)
    ax.plot(*_thinned(x, y, bounds), color=CURVE, linewidth=1)
    ax.margins(y=0.1)
    if curve:
        heights = np.interp(positions, x, y)
        ax.scatter(positions, heights, (3.5 * line_width + 1) ** 2, colours, linewidths=0, zorder=3)
    else:
        ax.set_ylabel("count", fontsize=FONT_SIZE)
        ax.locator_params(axis="y", integer=True)
    ax.set(xlim=bounds, ylim=ax.get_ylim())
    ax.set_xlabel("x", fontsize=FONT_SIZE)

    _draw_rug(ax, result, positions, colours, line_width)
    _shade_outside(ax, result.window)
    _add_legend(ax, result)
    return figure_pixels(figure)


def _whole_pixels(lengths: np.ndarray) -> list[int]:
    return [max(round(length), 1) for length in lengths]


def _figure(width: int, height: int) -> Figure:
    """A figure with this many pixels within its margins."""
    whole_width = max(LEFT_MARGIN + width + RIGHT_MARGIN, NARROWEST_FIGURE)
    whole_height = TOP_MARGIN + height + BOTTOM_MARGIN
    return new_figure(whole_width / DPI, whole_height / DPI, DPI)


def _add_axes(figure: Figure, left: int, top: int, width: int, height: int) -> Axes:
    """Add axes of this size in pixels. `left` and `top` are counted from the figure's margins."""
    whole_width, whole_height = figure.bbox.size
    left += LEFT_MARGIN
    bottom = whole_height - TOP_MARGIN - top - height
    ax = figure.add_axes(
        (left / whole_width, bottom / whole_height, width / whole_width, height / whole_height)
    )
    ax.tick_params(labelsize=FONT_SIZE)
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    ax.locator_params(axis="x", nbins=max(width // TICK_SPACING, 1), min_n_ticks=1)
    ax.locator_params(axis="y", nbins=max(2 * height // TICK_SPACING, 1), min_n_ticks=1)
    return ax


def _draw_view(
    ax: Axes, result: Result, limits: np.ndarray, view: tuple[int, int], data: Plotted | None
) -> None:
    """Draw a flat result. `view` says which of the window's axes run across and up."""
    across, up = view
    ax.set(xlim=limits[across], ylim=limits[up])
    ax.set_xlabel("xyz"[across], fontsize=FONT_SIZE)
    ax.set_ylabel("xyz"[up], fontsize=FONT_SIZE)
    # The labels of a very thin window would lie on top of one another.
    if ax.bbox.width < TICK_SPACING / 2:
        ax.set_xticks(limits[across, :1])
    if ax.bbox.height < 2 * FONT_SIZE:
        ax.set_yticks(limits[up, :1])
    _shade_outside(ax, result.window)
    if data:
        _draw_events(ax, data, view)

    area = ax.bbox.width * ax.bbox.height
    dot_radius, half_width = pen_sizes(area, len(result.objects))
    radii = ring_radii(result, area)
    colours = object_colours(result, ON_PAPER)
    if radii is None:
        _draw_shapes(ax, result.geometry, result.outlines, colours, dot_radius, half_width)
    else:
        x, y = result.outlines[:, 0].T
        style = {"facecolors": "none", "edgecolors": colours / 255, "linewidths": 2 * half_width}
        ax.scatter(x, y, (2 * radii) ** 2, clip_on=False).set(**style)
    for geometry, outlines, feature_colours in feature_layers(result, ON_PAPER):
        _draw_shapes(ax, geometry, outlines, feature_colours, dot_radius, half_width)


def _draw_shapes(
    ax: Axes,
    geometry: Geometry,
    outlines: np.ndarray | list[np.ndarray],
    colours: np.ndarray,
    dot_radius: float,
    half_width: float,
) -> None:
    from matplotlib.collections import Collection, LineCollection, PolyCollection

    if not len(outlines):
        return
    if (colours == colours[0]).all():  # matplotlib draws points of one colour many times faster
        colours = colours[:1]
    colours = colours / 255
    if geometry == "point":
        x, y = np.reshape(outlines, (-1, 2)).T
        ax.scatter(x, y, (2 * dot_radius) ** 2, color=colours, linewidths=0, clip_on=False, zorder=2.6)
        return
    shapes: Collection
    if geometry == "line":
        shapes = LineCollection(list(outlines), capstyle="round")
    else:
        shapes = PolyCollection(list(outlines), facecolors="none")
    shapes.set(edgecolor=colours, linewidth=2 * half_width)
    ax.add_collection(shapes, autolim=False)


def _draw_events(ax: Axes, data: Plotted, view: tuple[int, int]) -> None:
    """Draw the events as faint dots, in the box within which they were observed."""
    colour = np.divide(FAINT, 255)
    (left, right), (bottom, top) = np.reshape(data.box, (-1, 2))[list(view)]
    ax.fill([left, right, right, left], [bottom, bottom, top, top], fill=False, color=colour, linewidth=1)
    if data.events is None or not len(data.events):
        return
    stride = math.ceil(len(data.events) / MOST_EVENTS)
    x, y = data.events[::stride, view].T
    diameter = 3.2 if len(x) < 5000 else 1.4
    ax.scatter(x, y, diameter**2, color=colour, linewidths=0)


def _shade_outside(ax: Axes, is_inside: np.ndarray | None) -> None:
    """Shade what is outside the window, and outline the rest. The cells cover the whole of the axes."""
    if is_inside is None:
        return
    stride = math.ceil(max(is_inside.shape) / MOST_WINDOW_CELLS)
    cells = np.atleast_2d(is_inside)[::stride, ::stride].astype(float)
    if cells.all():
        return

    def centres_and_ends(count: int, limits: tuple[float, float]) -> np.ndarray:
        shares = np.r_[0, (np.arange(count) + 0.5) / count, 1]
        return limits[0] + shares * (limits[1] - limits[0])

    x = centres_and_ends(cells.shape[1], ax.get_xlim())
    y = centres_and_ends(cells.shape[0], ax.get_ylim())
    padded = np.pad(cells, 1, "edge")
    ax.contourf(x, y, padded, levels=[-1, 0.5], colors=OUTSIDE, zorder=0)
    if cells.any():
        ax.contour(x, y, padded, levels=[0.5], colors=RIM, linewidths=1, zorder=0)


def _draw_rug(
    ax: Axes, result: Result, positions: np.ndarray, colours: np.ndarray, line_width: float
) -> None:
    """Mark each object at the foot of the plot: a tick as tall as its size, and a bar over an interval."""
    sizes = sizes_of(result)
    if sizes is None:
        tick_heights = np.full(len(positions), 12.0)
    else:
        tick_heights = 3 + 37 * (sizes - sizes.min()) / np.ptp(sizes)
    at_foot = ax.get_xaxis_transform()  # y is a share of the plot's height
    ax.vlines(
        positions, 0, tick_heights / LINE_PLOT_HEIGHT, color=colours, linewidth=line_width, transform=at_foot
    )
    if result.geometry == "point":
        return
    # Intervals that follow each other alternate in height, to show their ends.
    ranks = np.argsort(np.argsort(positions))
    levels = (12 + 6 * (ranks % 2)) / LINE_PLOT_HEIGHT
    ends = result.outlines[..., 0]
    ax.hlines(levels, ends.min(axis=1), ends.max(axis=1), color=colours, linewidth=3, transform=at_foot)


def _add_legend(ax: Axes, result: Result) -> None:
    """Explain the colours and the sizes, above the axes."""
    from matplotlib.lines import Line2D

    handles = []
    labels = []
    for label, colour in _colour_keys(result):
        handles.append(Line2D([], [], linestyle="", marker="o", markersize=8, color=colour))
        labels.append(label)
    if labels:
        handles.insert(0, Line2D([], [], linestyle=""))
        labels.insert(0, f"{_short(result.colour_by)}:")
    sizes = sizes_of(result)
    if sizes is not None:
        handles.append(Line2D([], [], linestyle=""))
        labels.append(f"size: {_short(result.size_by)}, {sizes.min():.3g} to {sizes.max():.3g}")
    if not labels:
        return
    ax.legend(
        handles,
        [f" {label}" for label in labels],  # a leading underscore would hide a label
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=MOST_KEYS_IN_A_ROW,
        fontsize=FONT_SIZE,
        frameon=False,
        borderaxespad=0,
        borderpad=0.2,
        handlelength=0.6,
        handletextpad=0.1,
        columnspacing=1,
        labelspacing=0.2,
    )


def _colour_keys(result: Result) -> list[tuple[str, tuple[float, float, float]]]:
    """A label and a colour for each category, or for the two ends of a ramp, unless there are too many."""
    if not result.colour_by or result.objects.empty:
        return []
    column = result.objects[result.colour_by].reset_index(drop=True)
    examples = column.dropna().drop_duplicates().sort_values()
    if is_ramp(column):
        examples = examples.iloc[[0, -1]]
    if len(examples) > MOST_KEYS:
        return []
    colours = object_colours(result, ON_PAPER)[examples.index] / 255
    return [(_short(value), tuple(colour)) for value, colour in zip(examples, colours, strict=True)]


def _short(value: object) -> str:
    """A user's label or number, on one line and short enough for the legend."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return literal_text(" ".join(str(value).split())[:20])


def _running_count(positions: np.ndarray, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the staircase that rises by one at each position."""
    steps = np.sort(positions.clip(bounds[0], bounds[1])).repeat(2)
    return np.r_[bounds[0], steps, bounds[1]], np.arange(len(positions) + 1.0).repeat(2)


def _thinned(x: np.ndarray, y: np.ndarray, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
    """The part of a curve within the bounds. Of a long one, only the extremes in each half pixel."""
    is_within = (x >= bounds[0]) & (x <= bounds[1])
    x, y = x[is_within], y[is_within]
    if len(x) < 4 * LINE_PLOT_WIDTH:
        return x, y
    starts = np.arange(0, len(x), math.ceil(len(x) / (2 * LINE_PLOT_WIDTH)))
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    return x[starts].repeat(2), extremes.ravel()
