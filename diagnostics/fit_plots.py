"""Pictures of a run's parameters and of its fit to the data. Each draws on axes and returns them."""

from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.common.pages import new_axes
from mppkit.diagnostics import reading
from mppkit.outputs.fits import View, draw_fit, fits_in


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


def plot_fit(
    source: reading.Source, what: View = "fit", ax: Any = None, *, observation: str | None = None
) -> Any:
    """The data, their posterior mean with its band, or the residuals in units of the noise.

    A volume is seen along z. Of several observations it shows the first, or the one that is named.
    """
    run, ax = reading.as_run(source), new_axes(ax)
    if not (fits := {fit.name: fit for fit in fits_in(run.trace)}):
        raise mpp.InputError("only a run with a signal, or a likelihood that can predict, has a fit")
    if observation is not None and observation not in fits:
        raise mpp.InputError(f"the run has no fit of '{observation}'; choose from: {', '.join(fits)}")
    fit = fits[observation or next(iter(fits))]
    if what == "residual" and "residual" not in fit.at_points:
        raise mpp.InputError(f"'{fit.name}' is no signal, so it has no residuals")
    draw_fit(ax, fit, what, y_runs_down=bool(reading.image_shape(run)))
    return ax
