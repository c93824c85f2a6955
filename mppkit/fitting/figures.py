"""The plots of a fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mppkit.common.plotting import figure_png, new_figure
from mppkit.fitting.quadrature import Quadrature

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

DPI = 100
MOST_POINTS_DRAWN = 20_000
MOST_KEYS = 10  # with more types than this, there is no legend

Panel = Callable[["Axes"], object]
"""A function that draws one plot on the given axes."""


def png(panels: Sequence[Panel], width: float = 5.0, height: float = 3.2) -> bytes:
    """Draw the panels side by side, each of this size in inches, as the content of a PNG file."""
    import matplotlib

    with matplotlib.rc_context({"text.parse_math": False}):  # a label may have dollar signs
        figure = new_figure(width * len(panels), height, DPI, "constrained")
        axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for panel, ax in zip(panels, axes, strict=True):
            panel(ax)
        is_one_curve = len(panels) == 1 and axes[0].get_aspect() == "auto" and axes[0].get_ylabel()
        if is_one_curve:  # fixed margins will do, and working out a layout doubles the time
            figure.set_layout_engine(None)
            figure.subplots_adjust(left=0.2, right=0.96, bottom=0.15, top=0.9)
        return figure_png(figure)


def overview(tests: xr.DataTree | None, table: pd.DataFrame) -> bytes:
    """The picture that is saved beside a fitted model: the L function, and the profile if there is one."""
    panels: list[Panel] = []
    if tests is None:
        panels.append(lambda ax: ax.set_axis_off())
    else:
        panels.append(partial(envelope, test=tests.children["L"]))
    if len(table):
        panels.append(partial(profile, table=table))
    return png(panels, height=4)


def envelope(ax: Axes, test: xr.Dataset | xr.DataTree) -> Axes:
    """Plot a summary function in its global envelope, with red dots where it leaves the envelope."""
    r = np.asarray(test["r"])
    symbol = test.attrs["symbol"]
    offset = r if symbol == "L" else np.zeros(len(r))
    names = "observed", "low", "mean", "high", "independent"
    observed, low, mean, high, independent = (np.asarray(test[name]) - offset for name in names)
    is_outside = (observed < low) | (observed > high)

    ax.fill_between(r, low, high, color="0.85", label=f"95% of {test.attrs['simulations']} simulations")
    ax.plot(r, independent, color="0.5", linewidth=0.5)
    ax.plot(r, mean, "--", color="tab:blue", label="their mean")
    ax.plot(r, observed, color="black", label=f"observed, p = {float(test['p_value']):.3g}")
    ax.plot(r[is_outside], observed[is_outside], ".", color="tab:red")
    ax.set(xlabel="distance r", ylabel="L(r) - r" if symbol == "L" else symbol, xlim=(0, r.max()))
    if symbol == "pair correlation":  # it is divided by r, and so is wild near 0
        away_from_zero = np.fmax(observed, high)[len(r) // 20 :]
        if np.isfinite(away_from_zero).any():
            ax.set_ylim(0, 1.1 * max(np.nanmax(away_from_zero), 1))
    ax.legend(frameon=False, fontsize="x-small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def profile(ax: Axes, table: pd.DataFrame) -> None:
    """Plot the log pseudolikelihood against the profiled number or, if there are several, trial by trial."""
    is_one_number = len(table.columns) == 3 and table.dtypes.iloc[0].kind in "if"
    if is_one_number:
        label = table.columns[0]
        table = table.sort_values(label)
        x = table[label].to_numpy()
    else:
        label = "trial"
        x = table.index.to_numpy() + 1
    values = table["log_pseudolikelihood"]
    ax.plot(x, values - values.max(), ".-k")
    ax.set(xlabel=label, ylabel="log pseudolikelihood, less the best")
    ax.locator_params(nbins=6)


def residuals(ax: Axes, values: xr.DataArray) -> None:
    """Plot smoothed residuals as a curve or a map. A volume is averaged over z."""
    percent = 100 * values / values.attrs["intensity"]
    label = "residual, % of the mean intensity"
    if values.ndim == 1:
        ax.plot(values["x"], percent, color="black")
        ax.axhline(0, color="0.5", linewidth=0.5)
        ax.set(xlabel="x", ylabel=label)
        return
    if values.ndim == 3:
        percent = percent.mean("z")
        label += ", mean over z"
    limit = max(float(np.abs(percent).max()), 10)
    mesh = ax.pcolormesh(values["x"], values["y"], percent, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(mesh, label=label)
    ax.set_facecolor("0.8")
    _as_a_map(ax)


def pattern(ax: Axes, sample: Quadrature) -> None:
    """Plot the points, faintly in the border. A volume is seen along z. On a line, each type has a row."""
    model = sample.scene.model
    is_map = len(model.object.axes) > 1
    stride = len(sample.pattern.objects) // MOST_POINTS_DRAWN + 1
    objects = sample.pattern.objects[::stride]
    opacity = np.where(sample.edge.region.holds(objects), 1, 0.3)
    size = np.clip(5000 / len(objects), 0.5, 12)

    # The first categorical mark chooses the colours.
    name, mark = next(iter(model.object.record_layout.categories().items()), ("", None))
    types = objects[name] if mark else np.zeros(len(objects))
    for k, label in enumerate(mark.names if mark else [""]):
        chosen = types == k
        if not chosen.any():
            continue
        heights = objects["y"][chosen] if is_map else types[chosen]
        ax.scatter(objects["x"][chosen], heights, size, f"C{k}", alpha=opacity[chosen], linewidths=0)
        ax.scatter([], [], 16, f"C{k}", label=f" {label[:20]}")  # a leading underscore would hide it
    for ring in getattr(model.window.polygon, "rings", ()):
        ax.fill(*ring.T, fill=False, edgecolor="0.4", linewidth=0.8)
    if mark and mark.count <= MOST_KEYS:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    if is_map:
        _as_a_map(ax)
    else:
        ax.set(xlabel="x", yticks=[])


def _as_a_map(ax: Axes) -> None:
    ax.set(xlabel="x", ylabel="y", aspect="equal")
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 9))
    ax.locator_params(nbins=4)
