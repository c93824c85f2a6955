"""Plots of a run's parameters and of its fit to the data."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import mppkit as mpp
from mppkit.common.pages import new_axes
from mppkit.diagnostics import reading
from mppkit.outputs.fit_plots import draw_fit
from mppkit.outputs.fits import View, fits_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS = 40
BINS_PER_PRIOR_BIN = 4  # few of the prior's draws fall within the posterior's range


def plot_parameter(source: reading.Source, name: str, ax: Axes | None = None) -> Axes:
    """Plot a histogram of a parameter's posterior, with its prior over the same range.

    Args:
        source: a run, or the folder that it was saved in.
        name: the parameter, or one member of an array, such as `rates[1]`.
        ax: the matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_parameter(run, "density")
        ```
    """
    run = reading.as_run(source)
    known = reading.parameters(run)
    if name not in known:
        raise mpp.InputError(f"the run has no parameter '{name}'; choose from: {', '.join(known) or 'none'}")
    posterior = known[name].ravel()
    prior = reading.parameters(run, "prior")[name].ravel()
    edges = np.histogram_bin_edges(posterior, BINS)
    prior_edges = edges[::BINS_PER_PRIOR_BIN]
    prior_density = np.histogram(prior, prior_edges)[0] / len(prior) / np.diff(prior_edges)

    ax = new_axes(ax)
    ax.hist(posterior, edges.tolist(), density=True, alpha=0.8, label="posterior")
    ax.stairs(prior_density, prior_edges, baseline=None, color="black", label="prior")
    ax.set(xlabel=name, ylabel="density")
    ax.legend(frameon=False)
    return ax


def plot_fit(
    source: reading.Source, what: View = "fit", ax: Axes | None = None, *, observation: str | None = None
) -> Axes:
    """Plot the data, the fit or the residuals of a run. A volume is seen along z.

    Args:
        source: a run, or the folder that it was saved in.
        what: `data`; `fit`, for the posterior mean with its band; or `residual`, in units of the noise.
        ax: the matplotlib axes to draw on. By default, those of a new figure.
        observation: which of several observations to show. By default, the first.

    Returns:
        The axes.

    Example:
        ```python
        diagnostics.plot_fit(run, "residual")
        ```
    """
    run = reading.as_run(source)
    fits = {fit.name: fit for fit in fits_in(run.trace)}
    if not fits:
        raise mpp.InputError("only a run with a signal, or a likelihood that can predict, has a fit")
    if observation is not None and observation not in fits:
        raise mpp.InputError(f"the run has no fit of '{observation}'; choose from: {', '.join(fits)}")
    fit = fits[observation or next(iter(fits))]
    if what == "residual" and "residual" not in fit.at_points:
        raise mpp.InputError(f"'{fit.name}' is no signal, so it has no residuals")
    ax = new_axes(ax)
    draw_fit(ax, fit, what, y_runs_down=bool(reading.image_shape(run)))
    return ax
