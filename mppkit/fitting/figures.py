"""A fit's pictures. They use no pyplot, so they need no display and leave a notebook's figures alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.pages import figure_png
from mppkit.fitting.quadrature import Quadrature

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_POINTS_DRAWN, MOST_KEYS = 20_000, 10


def png(panels: Sequence[Callable[[Any], Any]], width: float = 5.0, height: float = 3.2) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):  # a label may have dollar signs
        figure = Figure((width * len(panels), height), 100, layout="constrained")
        for panel, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
            panel(ax)
        if len(panels) == 1 and ax.get_aspect() == "auto" and ax.get_ylabel():  # a layout doubles the time
            figure.set_layout_engine(None)
            figure.subplots_adjust(left=0.17, right=0.96, bottom=0.15, top=0.9)
        return figure_png(figure)


def overview(tests: "xr.DataTree | None", table: "pd.DataFrame") -> bytes:
    first = (lambda ax: ax.set_axis_off()) if tests is None else partial(envelope, test=tests["L"])
    return png([first, *[partial(profile, table=table)] * bool(len(table))], height=4)


def envelope(ax: Any, test: Any) -> Any:
    r, symbol = test["r"].values, test.attrs["symbol"]
    names = "observed", "low", "mean", "high", "independent"
    observed, low, mean, high, independent = (test[name].values - r * (symbol == "L") for name in names)
    ax.fill_between(r, low, high, color="0.85", label=f"95% of {test.attrs['simulations']} simulations")
    ax.plot(r, independent, color="0.5", linewidth=0.5)
    ax.plot(r, mean, "--", color="tab:blue", label="their mean")
    ax.plot(r, observed, color="black", label=f"observed, p = {float(test['p_value']):.3g}")
    ax.plot(r[outside := (observed < low) | (observed > high)], observed[outside], ".", color="tab:red")
    ax.set(xlabel="distance r", ylabel="L(r) - r" if symbol == "L" else symbol, xlim=(0, r.max()))
    if symbol == "pair correlation" and np.isfinite(later := np.fmax(observed, high)[len(r) // 20 :]).any():
        ax.set_ylim(0, 1.1 * max(np.nanmax(later), 1))  # it is divided by r, and so is wild near 0
    ax.legend(frameon=False, fontsize="x-small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def profile(ax: Any, table: "pd.DataFrame") -> None:
    plain = len(table.columns) == 3 and table.dtypes.iloc[0].kind in "if"
    table = table.sort_values(table.columns[0]) if plain else table
    values = table["log_pseudolikelihood"]
    ax.plot(table.iloc[:, 0] if plain else table.index + 1, values - values.max(), ".-k")
    ax.set(xlabel=table.columns[0] if plain else "trial", ylabel="log pseudolikelihood, less the best")
    ax.locator_params(nbins=6)


def residuals(ax: Any, values: "xr.DataArray") -> None:
    shares, label = 100 * values / values.attrs["intensity"], "residual, % of the mean intensity"
    if values.ndim == 1:
        ax.plot(values["x"], shares, color="black")
        ax.axhline(0, color="0.5", linewidth=0.5)
        ax.set(xlabel="x", ylabel=label)
        return
    if values.ndim == 3:
        shares, label = shares.mean("z"), f"{label}, mean over z"
    most = max(float(np.abs(shares).max()), 10)
    mesh = ax.pcolormesh(values["x"], values["y"], shares, cmap="RdBu_r", vmin=-most, vmax=most)
    ax.figure.colorbar(mesh, label=label)
    ax.set_facecolor("0.8")
    _as_a_map(ax)


def pattern(ax: Any, sample: Quadrature) -> None:
    """Points of the border are faint. A volume is seen along z; on a line, each type has a row."""
    kind, objects = sample.scene.model.object, sample.pattern.objects
    objects = objects[:: len(objects) // MOST_POINTS_DRAWN + 1]
    name, mark = next(iter(kind.record_layout.categories().items()), ("", None))
    opacity, size = np.where(sample.edge.region.holds(objects), 1, 0.3), np.clip(5000 / len(objects), 0.5, 12)
    for k, label in enumerate(mark.names if mark else [""]):
        if (own := objects[name] == k if mark else np.ones(len(objects), bool)).any():
            heights = objects["y"][own] if len(kind.axes) > 1 else np.full(own.sum(), k)
            ax.scatter(objects["x"][own], heights, size, f"C{k}", alpha=opacity[own], linewidths=0)
            ax.scatter([], [], 16, f"C{k}", label=f" {label[:20]}")  # a leading underscore would hide it
    for ring in getattr(sample.scene.model.window.polygon, "rings", ()):
        ax.fill(*ring.T, fill=False, edgecolor="0.4", linewidth=0.8)
    if mark and mark.count <= MOST_KEYS:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    if len(kind.axes) > 1:
        _as_a_map(ax)
    else:
        ax.set(xlabel="x", yticks=[])


def _as_a_map(ax: Any) -> None:
    ax.set(xlabel="x", ylabel="y", aspect="equal")
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 9))
    ax.locator_params(nbins=4)
