"""Pictures of a run's parameters and of its signal's fit. Each draws on matplotlib axes and returns them."""

from typing import Any, Literal

import numpy as np

import mppkit as mpp
from mppkit.common.pages import new_axes
from mppkit.diagnostics import reading

MOST_SIDE = 1200


def plot_parameter(source: reading.Source, name: str, ax: Any = None) -> Any:
    """A parameter's posterior, over as much of its prior as lies there."""
    run, ax = reading.as_run(source), new_axes(ax)
    if name not in (known := reading.parameters(run)):
        raise mpp.InputError(f"the run has no parameter '{name}'; choose from: {', '.join(known) or 'none'}")
    values, prior = known[name].ravel(), reading.parameters(run, "prior")[name].ravel()
    edges = np.histogram_bin_edges(values, 40)
    ax.hist(values, edges, density=True, alpha=0.8, label="posterior")
    coarse = edges[::4]
    density = np.histogram(prior, coarse)[0] / len(prior) / np.diff(coarse)
    ax.stairs(density, coarse, baseline=None, color="black", label="prior")
    ax.set(xlabel=name, ylabel="density")
    ax.legend(frameon=False)
    return ax


def plot_fit(source: reading.Source, what: Literal["data", "fit", "residual"] = "fit", ax: Any = None) -> Any:
    """The data, their posterior mean, or the residuals in units of the noise. A volume is seen along z."""
    run, ax = reading.as_run(source), new_axes(ax)
    if not (fit := reading.group(run, "fit")):
        raise mpp.InputError("only a run with a signal has a fit")
    (data,), places = reading.group(run, "observed_data").values(), run.trace["fit"].coords
    shown = {"data": data, "fit": fit["mean"], "residual": fit["residual"]}[what]
    if data.ndim == 1:
        ax.plot(places["x"], shown if what == "residual" else data, ".", markersize=2, color="0.45")
        if what != "data":
            ax.plot(places["x"], shown * (what == "fit"), linewidth=1.2)
        ax.set(xlabel="x", ylabel="residual, in sd of the noise" if what == "residual" else "")
        return ax
    low, high = np.nanquantile(_flattened(data), [0.002, 0.998])
    colours = (
        {"cmap": "RdBu_r", "vmin": -5, "vmax": 5}
        if what == "residual"
        else {"cmap": "magma", "vmin": low, "vmax": high}
    )
    x, y = (places[axis].values for axis in "xy")
    half_x, half_y = (np.ptp(at) / (2 * len(at) - 2) if len(at) > 1 else 0.5 for at in (x, y))
    extent = x[0] - half_x, x[-1] + half_x, y[-1] + half_y, y[0] - half_y
    stride = -(-max(len(x), len(y)) // MOST_SIDE)
    thinned = _flattened(shown)[::stride, ::stride]
    picture = ax.imshow(thinned, extent=extent, interpolation="nearest", **colours)
    if not reading.image_shape(run):
        ax.invert_yaxis()
    ax.figure.colorbar(picture, ax=ax, label="sd of the noise" if what == "residual" else "")
    return ax


def _flattened(values: np.ndarray) -> np.ndarray:
    """Of a volume, the value that is farthest from zero along z."""
    if values.ndim == 2:
        return values
    return np.take_along_axis(values, np.nan_to_num(np.abs(values)).argmax(0)[None], 0)[0]
