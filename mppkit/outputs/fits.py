"""Each observation's data beside its posterior mean, as the trace holds them, and pictures of that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mppkit.outputs.components import draw_components, label_components, total_of
from mppkit.outputs.result import Result

if TYPE_CHECKING:
    import xarray as xr

MOST_SIDE, MOST_PANELS, DPI = 1200, 6, 110
DOUBTFUL = 0.2  # the least probability of a row that a curve's picture marks
MOST_DOTS = 1200  # more samples are drawn as a line
GAP = 20  # times the usual step between samples, beyond which a curve is broken
View = Literal["data", "fit", "residual"]


@dataclass(frozen=True, eq=False)
class Fit:
    """One observation's variables, without the prefix that they have if there are several.

    Attributes:
        at_points: the `mean` at the data, its band from `lower` to `upper`, and any `residual` and
            `background`.
        on_grid: the mean and its band between the data, or None.
        components: for one curve to which objects add, that of each likely one. Else None.
    """

    name: str
    observed: xr.DataArray
    at_points: xr.Dataset
    on_grid: xr.Dataset | None
    components: xr.Dataset | None = None

    @property
    def holds(self) -> str:
        """`values`, `events` counted in bins, or a `sample` whose density is fitted."""
        return self.observed.attrs.get("holds", "values")


def fits_in(trace: xr.DataTree) -> list[Fit]:
    if "fit" not in trace.children:
        return []
    fits = []
    components = trace["components"].to_dataset() if "components" in trace.children else None
    for key, observed in trace["observed_data"].to_dataset().data_vars.items():
        name = str(key).removesuffix("_data")
        prefix = f"{name}_" if f"{name}_mean" in trace["fit"] else ""
        at_points, on_grid = (_own(trace, group, prefix) for group in ("fit", "grid"))
        if at_points is not None:
            fits.append(Fit(name, _unprefixed(observed, prefix), at_points, on_grid, components))
    return fits


def _own(trace: xr.DataTree, group: str, prefix: str) -> xr.Dataset | None:
    if group not in trace.children or f"{prefix}mean" not in trace[group]:
        return None
    names = {prefix + name: name for name in ("mean", "lower", "upper", "residual", "background")}
    own = trace[group].to_dataset()[[name for name in names if name in trace[group]]]
    return _unprefixed(own.rename({name: names[str(name)] for name in own.data_vars}), prefix)


def _unprefixed(values: Any, prefix: str) -> Any:
    if not prefix:
        return values
    return values.rename({name: name.removeprefix(prefix) for name in {*values.dims, *values.coords}})


def draw_fit(ax: Any, fit: Fit, view: View, y_runs_down: bool = False) -> None:
    if "y" in fit.observed.coords:
        _draw_map(ax, fit, view)
        if y_runs_down:
            ax.invert_yaxis()
    else:
        _draw_curve(ax, fit, view)


def _draw_curve(ax: Any, fit: Fit, view: View) -> None:
    x, y = fit.observed["x"].values, fit.observed.values
    ax.set_xlabel(fit.observed.attrs.get("along", "x"), parse_math=False)
    if fit.components is not None and fit.holds == "values":
        return _draw_spectrum(ax, fit, fit.components, view)
    if view == "residual":
        ax.plot(x, fit.at_points["residual"], ".", markersize=2, color="0.45")
        ax.axhline(0, linewidth=1.2)
        ax.set_ylabel("residual, in sd of the noise")
        return
    if fit.holds == "sample":
        ax.hist(y, max(round(4 * math.sqrt(len(y))), 10), density=True, color="0.8")
        ax.set_ylabel("density")
    elif fit.holds == "events" and fit.on_grid is not None:
        ax.bar(x, y / (x[1] - x[0]), x[1] - x[0], color="0.8")
        ax.set_ylabel("rate")
    else:
        ax.plot(x, y, ".", markersize=3 if len(x) < 2000 else 1, color="0.45")
    if view == "fit":
        curve = (fit.at_points if fit.on_grid is None else fit.on_grid).sortby("x")
        if "lower" in curve:
            ax.fill_between(curve["x"], curve["lower"], curve["upper"], alpha=0.35, linewidth=0)
        ax.plot(curve["x"], curve["mean"], linewidth=1.0)
        if fit.components is not None and fit.on_grid is not None:
            draw_components(ax, fit.components, x, np.zeros(len(x)))


def _draw_spectrum(ax: Any, fit: Fit, components: xr.Dataset, view: View) -> None:
    """From the first value to the last: a window leaves the others missing."""
    seen = np.flatnonzero(np.isfinite(fit.observed.values))
    shown = {"x": slice(seen[0], seen[-1] + 1)}
    observed, at_points = fit.observed.isel(shown), fit.at_points.isel(shown)
    x, y, mean = observed["x"].values, observed.values, at_points["mean"].values
    ax.set_xlim(x[0], x[-1])
    if view == "residual":
        ax.axhspan(-2, 2, color="0.92", linewidth=0)
        ax.axhline(0, color="black", linewidth=0.6)
        ax.plot(*_broken(x, at_points["residual"].values), color="0.4", linewidth=0.5)
        ax.set_ylabel("residual / noise")
        return
    ax.set_ylabel(components.attrs["heading"], parse_math=False)
    if len(x) <= MOST_DOTS:
        ax.plot(x, y, ".", markersize=3, color="0.55", label="data")
    else:
        ax.plot(*_broken(x, y), linewidth=0.6, color="0.65", label="data")
    if view == "data":
        return
    if "background" in at_points:
        baseline = at_points["background"].values
        ax.plot(*_broken(x, baseline), "--", color="C3", linewidth=1.0, label="baseline", zorder=3)
    else:
        baseline = mean - total_of(components, x)
    draw_components(ax, components, x, baseline)
    ax.plot(*_broken(x, mean), color="black", linewidth=0.9, label="fit", zorder=4)
    label_components(ax, components, x, np.fmax(y, mean))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)


def _broken(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With NaN in each stretch that has no samples, and not merely fewer than its neighbours."""
    steps = np.diff(x)
    ends = np.flatnonzero(steps) + 1  # samples may share an x
    steps = steps[ends - 1]
    if len(steps):
        around = np.maximum(np.r_[0.0, steps[:-1]], np.r_[steps[1:], 0.0])
        ends = ends[steps > GAP * np.maximum(around, np.median(steps))]
    return np.insert(x.astype(float), ends, np.nan), np.insert(y.astype(float), ends, np.nan)


def _draw_map(ax: Any, fit: Fit, view: View) -> None:
    """A volume is seen along z."""
    low, high = np.nanquantile(_flattened(fit.observed.values), [0.002, 0.998])
    colours: dict[str, Any] = {"cmap": "magma", "vmin": low, "vmax": high}
    if view == "residual":
        colours = {"cmap": "RdBu_r", "vmin": -5, "vmax": 5}
    mean = (fit.at_points if fit.on_grid is None else fit.on_grid)["mean"]
    shown = {"data": fit.observed, "fit": mean}[view] if view != "residual" else fit.at_points["residual"]
    if shown.ndim == 1:
        picture = ax.scatter(shown["x"], shown["y"], 12, shown.values, **colours)
    else:
        x, y = shown["x"].values, shown["y"].values
        half_x, half_y = (np.ptp(at) / (2 * len(at) - 2) if len(at) > 1 else 0.5 for at in (x, y))
        extent = x[0] - half_x, x[-1] + half_x, y[0] - half_y, y[-1] + half_y
        stride = -(-max(len(x), len(y)) // MOST_SIDE)
        thinned = _flattened(shown.values)[::stride, ::stride]
        picture = ax.imshow(thinned, extent=extent, origin="lower", interpolation="nearest", **colours)
        if fit.observed.ndim == 1:
            ax.scatter(
                fit.observed["x"],
                fit.observed["y"],
                10,
                fit.observed.values,
                edgecolors="white",
                linewidths=0.3,
                **colours,
            )
    ax.set_aspect("equal" if 0.2 < ax.get_data_ratio() < 5 else "auto")
    ax.figure.colorbar(picture, ax=ax, label="sd of the noise" if view == "residual" else "")


def _flattened(values: np.ndarray) -> np.ndarray:
    """Of a volume, the value that is farthest from zero along z."""
    if values.ndim < 3:
        return values
    return np.take_along_axis(values, np.nan_to_num(np.abs(values)).argmax(0)[None], 0)[0]


@dataclass(frozen=True, eq=False)
class Fitted:
    """What stands for the image in a run's picture, when there is none to draw the objects on."""

    fits: Sequence[Fit]
    path: Path | None = None
    calibration, shape = None, ()


def plot_fits(result: Result, fits: Sequence[Fit]) -> np.ndarray:
    """Each fit with the catalogue's likely rows on it or, if they do not lie among the data, beneath."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    rows = result.tables.get("catalogue", result.objects.assign(probability=1.0))
    if fits and fits[0].components is not None:
        figure = _above_residuals(fits[0], rows)
    else:
        figure = _in_panels(fits[:MOST_PANELS], rows)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _above_residuals(fit: Fit, rows: Any) -> Any:
    from matplotlib.figure import Figure

    figure = Figure((11.5, 6), DPI, layout="constrained")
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


def _in_panels(fits: Sequence[Fit], rows: Any) -> Any:
    from matplotlib.figure import Figure

    are_apart = not any(fit.observed.attrs.get("among_objects") for fit in fits)
    heights = [6.5 if "y" in fit.observed.coords else 3.4 for fit in fits]
    if are_apart:
        heights.append(2.8)
    figure = Figure((9, sum(heights)), DPI, layout="constrained")
    axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for ax, fit in zip(axes, fits, strict=False):
        draw_fit(ax, fit, "fit")
        ax.set_title(f"{fit.name}: the data and the posterior mean", loc="left", fontsize="medium")
        if fit.observed.attrs.get("among_objects"):
            _mark_objects(ax, rows[rows["probability"] > 0.5], "y" in fit.observed.coords)
    if are_apart:
        _draw_catalogue(axes[-1], rows)
    return figure


def _mark_objects(ax: Any, rows: Any, on_a_map: bool) -> None:
    if on_a_map:
        ax.plot(rows["x"], rows["y"], "+", color="cyan", scalex=False, scaley=False)
    else:
        for x in rows["x"]:
            ax.axvline(x, color="C3", linewidth=0.8, linestyle="--")


def _draw_catalogue(ax: Any, rows: Any) -> None:
    """By the first two of its measured columns, with bars of two standard deviations each way."""
    names = [name for name in rows if f"{name}_sd" in rows][:2]
    if not names:
        ax.set_axis_off()
        return
    x, y = (*names, "probability")[:2]
    for label, own in rows.groupby(np.where(rows["probability"] > 0.5, "above 0.5", "at most 0.5")):
        bars = {f"{axis}err": 2 * own.get(f"{name}_sd", 0.0) for axis, name in (("x", x), ("y", y))}
        colour = "C3" if label == "above 0.5" else "0.7"
        ax.errorbar(own[x], own[y], **bars, fmt="o", color=colour, label=f"probability {label}")
    if len(rows):
        ax.legend(frameon=False)
        if 0 < 30 * rows[x].min() < rows[x].max():
            ax.set_xscale("log")
    ax.set(xlabel=x, ylabel=y)
    ax.set_title("The catalogue", loc="left", fontsize="medium")
