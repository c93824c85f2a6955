"""What a run's report.html holds."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import mppkit as mpp
from mppkit.common.pages import Block, Listing, Picture, html_report
from mppkit.common.plotting import figure_png, new_figure
from mppkit.diagnostics import plots, reading
from mppkit.diagnostics.findings import Verdict, is_probe
from mppkit.diagnostics.fit_plots import plot_fit, plot_parameter
from mppkit.diagnostics.headline import count_in_words
from mppkit.diagnostics.verdict import diagnose
from mppkit.outputs.fits import View, fits_in

MOST_VARIABLES = 4
MOST_PARAMETERS = 12
# These limit the work for the maps, by the number of dimensions.
MOST_CELLS = {1: 1000, 2: 600, 3: 96}
MOST_DRAWS = {1: 1000, 2: 1000, 3: 200}
MOST_OBJECTS = {1: 200_000, 2: 200_000, 3: 20_000}
FEWEST_DRAWS = 8
MOST_SUPPORT_DRAWS = 200

DPI = 110
PLOT_WIDTH = 5.6  # inches
OVERLAY_SIDE = 1200  # pixels

ON_COOLING = (
    "Cooling is a search for the lowest energy. "
    "It is judged by whether it came to rest and whether the chains found the same result."
)
ON_PROBES = (
    "A probe is the distance from a fixed point to the nearest object. "
    "It shows chains that agree in count and differ in place."
)
FIT_CAPTIONS: dict[View, str] = {
    "data": "Data",
    "fit": "Fit: the posterior mean",
    "residual": "Residuals: they should be noise",
}


def report(source: reading.Source, title: str = "") -> str:
    """Make the HTML page that `mppkit diagnose` writes: the result, the verdict and every plot.

    The pictures are embedded, so the page needs no other file.

    Args:
        source: a run, or the folder that it was saved in.
        title: a name for the run, which is added to the heading.

    Returns:
        The page as text.

    Example:
        ```python
        Path("report.html").write_text(diagnostics.report(run), encoding="utf-8")
        ```
    """
    run = reading.as_run(source)
    verdict = diagnose(run)
    attrs = run.trace.attrs
    sizes = run.trace["posterior"].sizes
    how = f"{attrs['solver']}, {sizes['chain']} x {sizes['draw']} draws, seed {attrs['seed']}"
    return html_report(
        f"mppkit report: {title}" if title else "mppkit report",
        answer=f"{count_in_words(run)} ({how}).",
        conclusion=[verdict.line, *verdict.remarks()],
        passed=verdict.trusted,
        sections={
            "Result": list(_result(run)),
            "Data and fit": list(_fit(run)),
            "Parameters": list(_parameters(run)),
            "Checks": list(_checks(run, verdict)),
            "Energy and moves": list(_energy_and_moves(run)),
            "Chains": list(_cooling_chains(run) if reading.cools(run) else _sampling_chains(run, verdict)),
            "Model": [Listing(attrs["model"])],
        },
    )


def _result(run: mpp.Run) -> Iterator[Picture]:
    yield _overlay(run)
    if "configurations" in run.trace.children and "position" not in run.trace.attrs:
        yield from _maps(run)
    if not reading.cools(run):
        yield _plotted("Distribution of the count", partial(plots.plot_count, run), height=4.2)


def _overlay(run: mpp.Run) -> Picture:
    import PIL.Image

    from mppkit.outputs.picture import png

    picture = PIL.Image.fromarray(run.overlay())
    picture.thumbnail((OVERLAY_SIDE, OVERLAY_SIDE))
    return Picture("Overlay: the reported objects", png(np.asarray(picture), 3), large=True)


def _maps(run: mpp.Run) -> Iterator[Picture]:
    """The probability map and the support, from fewer draws and cells if the run is large."""
    dimensions = len(reading.axes(run))
    affordable = MOST_OBJECTS[dimensions] / max(len(run.objects), 1)
    draws = int(np.clip(affordable, FEWEST_DRAWS, MOST_DRAWS[dimensions]))
    is_large = max(reading.image_shape(run), default=0) > MOST_CELLS[dimensions]
    cells = MOST_CELLS[dimensions] if is_large else None
    among = "the draws at the final temperature" if reading.cools(run) else "the posterior's draws"
    probability = partial(plots.plot_probability, run, cells=cells, draws=draws)
    yield _plotted(f"Probability map, from {among}", probability, height=4.2)
    support = partial(plots.plot_support, run, draws=min(draws, MOST_SUPPORT_DRAWS))
    yield _plotted("Support: how often the draws have each reported object", support, height=4.2)


def _fit(run: mpp.Run) -> Iterator[Picture]:
    fits = fits_in(run.trace)
    for fit in fits:
        prefix = f"{fit.name}. " if len(fits) > 1 else ""
        for view, caption in FIT_CAPTIONS.items():
            if view == "residual" and "residual" not in fit.at_points:
                continue
            yield _plotted(prefix + caption, partial(plot_fit, run, view, observation=fit.name), height=3.8)


def _parameters(run: mpp.Run) -> Iterator[Picture]:
    for name in list(reading.parameters(run))[:MOST_PARAMETERS]:
        yield _plotted(f"Posterior of {name}", partial(plot_parameter, run, name), height=2.4)


def _checks(run: mpp.Run, verdict: Verdict) -> Iterator[Block]:
    yield from verdict.tables()
    if reading.cools(run):
        yield ON_COOLING
    elif any(map(is_probe, verdict.variables)):
        yield ON_PROBES


def _energy_and_moves(run: mpp.Run) -> Iterator[Picture]:
    stats = reading.group(run, "sample_stats")
    yield _plotted("Energy by term", partial(plots.plot_energy, run))
    if reading.cools(run):
        yield _plotted("Energy against temperature, for each chain", partial(plots.plot_cooling, run))
    if "acceptance" in stats:
        yield _plotted("Acceptance by kernel", partial(plots.plot_acceptance, run))
    if "swap_rate" in stats:
        yield _plotted("Swap rates between neighbouring replicas", partial(plots.plot_swaps, run))


def _sampling_chains(run: mpp.Run, verdict: Verdict) -> Iterator[Picture]:
    """Trace and rank plots of the count, the energy, and then the variables that mix worst."""
    variables = verdict.variables
    if not variables:
        return
    worst_first = sorted(variables, key=lambda name: -np.nan_to_num(variables[name].r_hat))
    # A term that only counts the objects has the same summary as the count, and would repeat its plots.
    name_by_summary: dict[str, str] = {}
    for name in ["n_objects", "energy", *worst_first]:
        name_by_summary.setdefault(str(variables[name]), name)
    for name in list(name_by_summary.values())[:MOST_VARIABLES]:
        yield _plotted(f"Trace of {name}", partial(plots.plot_trace, run, name), height=2.2)
        yield _plotted(f"Rank plot of {name}: flat is good", partial(plots.plot_rank, run, name), height=2.2)


def _cooling_chains(run: mpp.Run) -> Iterator[Picture]:
    # The terms are in the plot of the energy.
    terms = [name for name, variable in reading.variables(run).items() if "weight" in variable.attrs]
    for name in reading.scalars(run):
        if name == "energy":
            yield _plotted("Trace of energy", partial(plots.plot_trace, run, name), height=2.4)
        elif name not in terms and np.nanstd(reading.history(run, name)) > 0:
            yield _plotted(f"{name} against temperature", partial(plots.plot_cooling, run, name), height=2.4)


def _plotted(caption: str, plot: Callable[..., object], height: float = 3.2) -> Picture:
    """Call a plotting function with new axes as its `ax`. The height is in inches."""
    figure = new_figure(PLOT_WIDTH, height, DPI)
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    figure.subplots_adjust(left=0.16, right=0.96, bottom=0.5 / height, top=1 - 0.2 / height)
    plot(ax=ax)
    if ax.get_legend():  # working out a layout doubles the time, and only a legend needs it
        figure.set_layout_engine("constrained")
    return Picture(caption, figure_png(figure))
