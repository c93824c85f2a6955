"""report.html: the verdict and the plots in one file that needs no other."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.common.pages import embedded, figure_png, rendered
from mppkit.diagnostics import plots, reading
from mppkit.diagnostics.findings import Verdict
from mppkit.diagnostics.fit_plots import plot_fit, plot_parameter
from mppkit.diagnostics.verdict import diagnose
from mppkit.outputs.fits import View, fits_in

MOST_VARIABLES, MOST_PARAMETERS = 4, 12
MOST_CELLS = 1000, 600, 96  # on a line, in the plane and in a volume
MOST_DRAWS = 1000, 1000, 200
MOST_OBJECTS = 200_000, 200_000, 20_000
DPI, OVERLAY_SIDE = 110, 1200


class Picture(NamedTuple):
    caption: str
    source: str


def report(source: reading.Source, title: str = "") -> str:
    """The page for a run, or the folder of one."""
    run = reading.as_run(source)
    verdict = diagnose(run)
    sections = {
        "Result": _result(run),
        "Parameters": _parameters(run),
        "Data and fit": _fit(run),
        "Energy and moves": _course(run),
        "Chains": _chains(run, verdict),
    }
    return rendered(
        Path(__file__).with_name("report.html"),
        name=title,
        summary=repr(run).removeprefix("<Run: ").removesuffix(">"),
        verdict=verdict,
        cools=reading.cools(run),
        sections={heading: pictures for heading, drawn in sections.items() if (pictures := list(drawn))},
        model=run.trace.attrs["model"],
    )


def _result(run: mpp.Run) -> Iterator[Picture]:
    from mppkit.outputs.picture import png

    yield Picture("Overlay: the reported objects", embedded(png(_shrunk(run.overlay()), 3)))
    if "configurations" in run.trace.children and "position" not in run.trace.attrs:
        k = len(reading.axes(run)) - 1
        draws = int(np.clip(MOST_OBJECTS[k] / max(len(run.objects), 1), 8, MOST_DRAWS[k]))
        cells = MOST_CELLS[k] if max(reading.image_shape(run), default=0) > MOST_CELLS[k] else None
        among = "the draws at the final temperature" if reading.cools(run) else "the posterior's draws"
        probability = partial(plots.plot_probability, run, cells=cells, draws=draws)
        yield _drawn(f"Probability map, from {among}", probability, height=4.2)
        support = partial(plots.plot_support, run, draws=min(draws, 200))
        yield _drawn("Support: how often the draws have each reported object", support, height=4.2)
    if not reading.cools(run):
        yield _drawn("Distribution of the count", partial(plots.plot_count, run), height=4.2)


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    import PIL.Image

    picture = PIL.Image.fromarray(pixels)
    picture.thumbnail((OVERLAY_SIDE, OVERLAY_SIDE))
    return np.asarray(picture)


def _parameters(run: mpp.Run) -> Iterator[Picture]:
    for name in [*reading.parameters(run)][:MOST_PARAMETERS]:
        yield _drawn(f"Posterior of {name}", partial(plot_parameter, run, name), height=2.4)


def _fit(run: mpp.Run) -> Iterator[Picture]:
    captions: dict[View, str] = {
        "data": "Data",
        "fit": "Fit: the posterior mean",
        "residual": "Residuals: they should be noise",
    }
    fits = fits_in(run.trace)
    for fit in fits:
        for what, caption in captions.items():
            if what != "residual" or what in fit.at_points:
                plot = partial(plot_fit, run, what, observation=fit.name)
                yield _drawn(f"{fit.name}. {caption}" if len(fits) > 1 else caption, plot, height=3.8)


def _course(run: mpp.Run) -> Iterator[Picture]:
    stats = reading.group(run, "sample_stats")
    yield _drawn("Energy by term", partial(plots.plot_energy, run))
    if reading.cools(run):
        yield _drawn("Energy against temperature, for each chain", partial(plots.plot_cooling, run))
    if "acceptance" in stats:
        yield _drawn("Acceptance by kernel", partial(plots.plot_acceptance, run))
    if "swap_rate" in stats:
        yield _drawn("Swap rates between neighbouring replicas", partial(plots.plot_swaps, run))


def _chains(run: mpp.Run, verdict: Verdict) -> Iterator[Picture]:
    """The count, the energy, and then the variables that mix worst."""
    if reading.cools(run):
        yield from _cooling_chains(run)
        return
    worst = sorted(verdict.variables, key=lambda name: -np.nan_to_num(verdict.variables[name].r_hat))
    distinct: dict[str, str] = {}  # a term that only counts the objects would repeat their plots
    for name in ["n_objects", "energy", *worst] if worst else []:
        distinct.setdefault(str(verdict.variables[name]), name)
    for name in [*distinct.values()][:MOST_VARIABLES]:
        yield _drawn(f"Trace of {name}", partial(plots.plot_trace, run, name), height=2.2)
        yield _drawn(f"Rank plot of {name}: flat is good", partial(plots.plot_rank, run, name), height=2.2)


def _cooling_chains(run: mpp.Run) -> Iterator[Picture]:
    for name in reading.scalars(run):
        is_term = "weight" in run.trace["posterior"][name].attrs  # those are in the plot of the energy
        if name == "energy":
            yield _drawn("Trace of energy", partial(plots.plot_trace, run, name), height=2.4)
        elif not is_term and np.nanstd(reading.history(run, name)) > 0:
            yield _drawn(f"{name} against temperature", partial(plots.plot_cooling, run, name), height=2.4)


def _drawn(caption: str, plot: Callable[..., Any], height: float = 3.2) -> Picture:
    """Uses no pyplot, so it needs no display and leaves a notebook's figures alone."""
    from matplotlib.figure import Figure

    figure = Figure((5.6, height), DPI)
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    figure.subplots_adjust(left=0.16, right=0.96, bottom=0.5 / height, top=1 - 0.2 / height)
    if plot(ax=ax).get_legend():  # working out a layout doubles the time, and only a legend needs it
        figure.set_layout_engine("constrained")
    return Picture(caption, embedded(figure_png(figure)))
