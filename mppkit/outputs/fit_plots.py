"""Plots of an observation's data, its posterior mean and its residuals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mppkit.common.plotting import figure_pixels, new_figure
from mppkit.outputs.components import draw_components, label_components, total_of
from mppkit.outputs.fits import Fit, View
from mppkit.outputs.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure

DPI = 110
MOST_SIDE = 1200  # pixels of a map
MOST_PANELS = 6
DOUBTFUL = 0.2  # the least probability of a row that a curve's picture marks
MOST_DOTS = 1200  # more data points are drawn as a line
GAP = 20  # times the usual step between data points, beyond which a curve is broken


def plot_fits(result: Result, fits: Sequence[Fit]) -> np.ndarray:
    """Plot each fit as RGB pixels, with the catalogue on it or, if that is not among the data, beneath."""
    rows = result.tables.get("catalogue", result.objects.assign(probability=1.0))
    if fits and fits[0].components is not None:
        return figure_pixels(_above_residuals(fits[0], rows))
    return figure_pixels(_in_panels(fits[:MOST_PANELS], rows))


def draw_fit(ax: Axes, fit: Fit, view: View, y_runs_down: bool = False) -> None:
    """Draw one view of a fit, as a map or as a curve."""
    if fit.is_map:
        _draw_map(ax, fit, view)
        if y_runs_down:
            ax.invert_yaxis()
        return
    ax.set_xlabel(fit.observed.attrs.get("along", "x"), parse_math=False)
    if fit.components is not None and fit.holds == "values":
        _draw_spectrum(ax, fit, fit.components, view)
    else:
        _draw_curve(ax, fit, view)


def _draw_curve(ax: Axes, fit: Fit, view: View) -> None:
    x = fit.observed["x"].values
    y = fit.observed.values
    if view == "residual":
        ax.plot(x, fit.at_points["residual"], ".", markersize=2, color="0.45")
        ax.axhline(0, linewidth=1.2)
        ax.set_ylabel("residual, in sd of the noise")
        return
    if fit.holds == "sample":
        ax.hist(y, max(round(4 * math.sqrt(len(y))), 10), density=True, color="0.8")
        ax.set_ylabel("density")
    elif fit.holds == "events" and fit.on_grid is not None:
        bin_width = x[1] - x[0]
        ax.bar(x, y / bin_width, bin_width, color="0.8")
        ax.set_ylabel("rate")
    else:
        ax.plot(x, y, ".", markersize=3 if len(x) < 2000 else 1, color="0.45")
    if view == "data":
        return
    curve = fit.finest.sortby("x")
    if "lower" in curve:
        ax.fill_between(curve["x"], curve["lower"], curve["upper"], alpha=0.35, linewidth=0)
    ax.plot(curve["x"], curve["mean"], linewidth=1.0)
    if fit.components is not None and fit.on_grid is not None:
        draw_components(ax, fit.components, x, np.zeros(len(x)))


def _draw_spectrum(ax: Axes, fit: Fit, components: xr.Dataset, view: View) -> None:
    """Draw a curve that is a sum of peaks, from its first value to its last. A window leaves out the rest."""
    present = np.flatnonzero(np.isfinite(fit.observed.values))
    span = slice(present[0], present[-1] + 1)
    observed = fit.observed.isel(x=span)
    at_points = fit.at_points.isel(x=span)
    x = observed["x"].values
    y = observed.values
    ax.set_xlim(x[0], x[-1])
    if view == "residual":
        ax.axhspan(-2, 2, color="0.92", linewidth=0)
        ax.axhline(0, color="black", linewidth=0.6)
        ax.plot(*broken_at_gaps(x, at_points["residual"].values), color="0.4", linewidth=0.5)
        ax.set_ylabel("residual / noise")
        return
    ax.set_ylabel(components.attrs["heading"], parse_math=False)
    if len(x) <= MOST_DOTS:
        ax.plot(x, y, ".", markersize=3, color="0.55", label="data")
    else:
        ax.plot(*broken_at_gaps(x, y), linewidth=0.6, color="0.65", label="data")
    if view == "data":
        return
    mean = at_points["mean"].values
    if "background" in at_points:
        baseline = at_points["background"].values
        ax.plot(*broken_at_gaps(x, baseline), "--", color="C3", linewidth=1.0, label="baseline", zorder=3)
    else:
        baseline = mean - total_of(components, x)
    draw_components(ax, components, x, baseline)
    ax.plot(*broken_at_gaps(x, mean), color="black", linewidth=0.9, label="fit", zorder=4)
    label_components(ax, components, x, np.fmax(y, mean))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)


def broken_at_gaps(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Insert NaN in each stretch that has no data points, and not merely fewer than its neighbours."""
    steps = np.diff(x)
    ends = np.flatnonzero(steps) + 1  # data points may share an x
    steps = steps[ends - 1]
    if len(steps):
        neighbouring = np.maximum(np.r_[0.0, steps[:-1]], np.r_[steps[1:], 0.0])
        ends = ends[steps > GAP * np.maximum(neighbouring, np.median(steps))]
    return np.insert(x.astype(float), ends, np.nan), np.insert(y.astype(float), ends, np.nan)


def _draw_map(ax: Axes, fit: Fit, view: View) -> None:
    """Draw values over x and y. A volume is seen along z."""
    from matplotlib.colors import Normalize

    observed = fit.observed
    if view == "residual":
        values = fit.at_points["residual"]
        cmap = "RdBu_r"
        norm = Normalize(-5, 5)
    else:
        values = observed if view == "data" else fit.finest["mean"]
        cmap = "magma"
        norm = Normalize(*np.nanquantile(_flattened(observed.values), [0.002, 0.998]))

    drawn: ScalarMappable
    if values.ndim == 1:
        drawn = ax.scatter(values["x"], values["y"], 12, values.values, cmap=cmap, norm=norm)
    else:
        drawn = _show_grid(ax, values, cmap, norm)
        if observed.ndim == 1:  # scattered data over their fit on a grid
            dots = ax.scatter(observed["x"], observed["y"], 10, observed.values, cmap=cmap, norm=norm)
            dots.set(edgecolor="white", linewidth=0.3)
    ax.set_aspect("equal" if 0.2 < ax.get_data_ratio() < 5 else "auto")
    ax.figure.colorbar(drawn, ax=ax, label="sd of the noise" if view == "residual" else "")


def _show_grid(ax: Axes, values: xr.DataArray, cmap: str, norm: Normalize) -> ScalarMappable:
    x = values["x"].values
    y = values["y"].values
    stride = math.ceil(max(len(x), len(y)) / MOST_SIDE)
    thinned = _flattened(values.values)[::stride, ::stride]
    extent = *_outer_edges(x), *_outer_edges(y)
    return ax.imshow(thinned, cmap, norm, extent=extent, origin="lower", interpolation="nearest")


def _outer_edges(centres: np.ndarray) -> tuple[float, float]:
    """Where a row of equal cells with these centres begins and ends."""
    step = np.ptp(centres) / (len(centres) - 1) if len(centres) > 1 else 1.0
    return centres[0] - step / 2, centres[-1] + step / 2


def _flattened(values: np.ndarray) -> np.ndarray:
    """A map as it is or, of a volume, the value that is farthest from zero along z."""
    if values.ndim < 3:
        return values
    farthest = np.nan_to_num(np.abs(values)).argmax(axis=0, keepdims=True)
    return np.take_along_axis(values, farthest, axis=0)[0]


def _above_residuals(fit: Fit, rows: pd.DataFrame) -> Figure:
    """The figure for one curve of peaks: the fit above its residuals."""
    figure = new_figure(11.5, 6, DPI, "constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    draw_fit(above, fit, "fit")
    draw_fit(below, fit, "residual")
    above.set_xlabel("")
    below.set_ylabel("residual / noise")
    doubtful = rows["x"][rows["probability"].between(DOUBTFUL, 0.5)]
    at_the_foot = {"transform": above.get_xaxis_transform(), "scalex": False, "scaley": False}
    above.plot(doubtful, np.full(len(doubtful), 0.015), "^", color="0.5", markersize=4, **at_the_foot)
    title = f"{(rows['probability'] > 0.5).sum()} of probability above 0.5"
    if len(doubtful):
        title += f"; triangles mark {len(doubtful)} from {DOUBTFUL} up"
    above.set_title(title, loc="left", fontsize="medium")
    return figure


def _in_panels(fits: Sequence[Fit], rows: pd.DataFrame) -> Figure:
    """A figure with a panel for each fit, and one for the catalogue if no fit can show it."""
    needs_own_panel = not any(fit.is_among_objects for fit in fits)
    heights = [6.5 if fit.is_map else 3.4 for fit in fits]
    if needs_own_panel:
        heights.append(2.8)
    figure = new_figure(9, sum(heights), DPI, "constrained")
    axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for ax, fit in zip(axes, fits, strict=False):
        draw_fit(ax, fit, "fit")
        ax.set_title(f"{fit.name}: the data and the posterior mean", loc="left", fontsize="medium")
        if fit.is_among_objects:
            _mark_objects(ax, rows[rows["probability"] > 0.5], fit.is_map)
    if needs_own_panel:
        _draw_catalogue(axes[-1], rows)
    return figure


def _mark_objects(ax: Axes, rows: pd.DataFrame, on_a_map: bool) -> None:
    if on_a_map:
        ax.plot(rows["x"], rows["y"], "+", color="cyan", scalex=False, scaley=False)
    else:
        for x in rows["x"]:
            ax.axvline(x, color="C3", linewidth=0.8, linestyle="--")


def _draw_catalogue(ax: Axes, rows: pd.DataFrame) -> None:
    """Plot the first two measured columns, with bars of two standard deviations each way."""
    measured = [str(name) for name in rows if f"{name}_sd" in rows]
    if not measured:
        ax.set_axis_off()
        return
    x = measured[0]
    y = measured[1] if len(measured) > 1 else "probability"
    is_likely = rows["probability"] > 0.5
    for label, colour, group in (
        ("above 0.5", "C3", rows[is_likely]),
        ("at most 0.5", "0.7", rows[~is_likely]),
    ):
        if group.empty:
            continue
        x_bars = 2 * group[f"{x}_sd"]
        y_bars = 2 * group.get(f"{y}_sd", 0.0)
        ax.errorbar(group[x], group[y], y_bars, x_bars, fmt="o", color=colour, label=f"probability {label}")
    if len(rows):
        ax.legend(frameon=False)
        if 0 < 30 * rows[x].min() < rows[x].max():
            ax.set_xscale("log")
    ax.set(xlabel=x, ylabel=y)
    ax.set_title("The catalogue", loc="left", fontsize="medium")
