"""Each plot draws a run, or the folder of one, on matplotlib axes (new ones by default) and returns them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.common.pages import new_axes
from mppkit.diagnostics import reading, summaries

MOST_POINTS = 1000
MOST_LABELS = 12
RANK_BINS = 20


def plot_trace(source: reading.Source, variable: str = "n_objects", ax: Any = None) -> Any:
    """Each chain's path, with the warm-up shaded. `variable` is a row of the verdict's table."""
    run, ax = reading.as_run(source), new_axes(ax)
    kept = _variable(run, variable)
    values = kept if variable in reading.probes(run) else reading.history(run, variable)
    stride, skipped = math.ceil(values.shape[1] / MOST_POINTS), values.shape[1] - kept.shape[1]
    steps = np.arange(values.shape[1]) + reading.warmup_length(run) - skipped
    ax.plot(steps[::stride], values[:, ::stride].T, linewidth=0.7, alpha=0.8)
    _time_axis(run, ax, variable)
    return ax


def plot_rank(source: reading.Source, variable: str = "n_objects", ax: Any = None) -> Any:
    """Each chain's histogram of its ranks among all chains. They are all flat if the chains agree."""
    run, ax = reading.as_run(source), new_axes(ax)
    if reading.cools(run):
        raise mpp.InputError("ranks say nothing about a run that cools: use plot_cooling")
    values = _variable(run, variable)
    # Ties are broken at random: a count's shared ranks would leave even a perfect histogram ragged.
    order = np.lexsort([np.random.default_rng(0).random(values.size), values.ravel()])
    shares = (np.argsort(order).reshape(values.shape) + 0.5) / values.size
    edges = np.linspace(0, 1, RANK_BINS + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in shares])
    scale = 0.9 / counts.max()
    for chain, heights in enumerate(counts):
        ax.stairs(chain + scale * heights, edges, baseline=chain, fill=True, color=f"C{chain}", alpha=0.8)
    ax.hlines(np.arange(len(counts)) + scale * counts.mean(), 0, 1, "black", "dashed", linewidth=0.6)
    ax.set(xlabel=f"rank of {_text(variable)}", ylabel="chain")
    ax.set_yticks(range(0, len(counts), math.ceil(len(counts) / 8)))
    return ax


def plot_energy(source: reading.Source, ax: Any = None) -> Any:
    """The energy and each term's share of it against the step, as means over the chains."""
    run, ax = reading.as_run(source), new_axes(ax)
    curves = {"energy": reading.history(run, "energy")}
    for name, variable in reading.variables(run).items():
        if variable.attrs.get("tempered") and 0 < abs(variable.attrs["weight"]) < math.inf:
            curves[str(name)] = variable.attrs["weight"] * reading.history(run, str(name))
    lines = [ax.plot(*_smoothed(values), linewidth=1.1)[0] for values in curves.values()]
    lines[0].set(color="black", linewidth=1.8, zorder=1.9)
    _legend(ax, lines, curves)
    _time_axis(run, ax, "energy")
    return ax


def plot_cooling(source: reading.Source, variable: str = "energy", ax: Any = None) -> Any:
    """Each chain against the falling temperature, with a dot where it ended."""
    run, ax = reading.as_run(source), new_axes(ax)
    _variable(run, variable, probes=False)
    paths = zip(
        reading.history(run, "temperature", "sample_stats"), reading.history(run, variable), strict=True
    )
    for temperatures, values in paths:
        known = np.isfinite(temperatures)
        ax.plot(temperatures[known], values[known], linewidth=0.9, marker="o", markevery=[-1], markersize=4)
    ax.set(xscale="log", xlabel="temperature", ylabel=_text(variable))
    ax.xaxis.set(inverted=True, major_formatter="{x:g}", major_locator=_round_numbers(ax), minor_formatter="")
    return ax


def plot_acceptance(source: reading.Source, ax: Any = None) -> Any:
    """The share of each kernel's proposals that were accepted, over time."""
    return _plot_rates(reading.as_run(source), "acceptance", "kernel", ax)


def plot_swaps(source: reading.Source, ax: Any = None) -> Any:
    """For `tempering`, how often each replica swaps with the next hotter one, over time."""
    return _plot_rates(reading.as_run(source), "swap_rate", "pair", ax)


def plot_count(source: reading.Source, ax: Any = None) -> Any:
    """The distribution of the number of objects."""
    law, ax = summaries.count_distribution(source), new_axes(ax)
    counts = np.arange(law.index.min(), law.index.max() + 2)
    ax.stairs(law.reindex(counts[:-1], fill_value=0), counts - 0.5, fill=True)
    ax.set(xlabel="n_objects", ylabel="probability", xlim=(counts[0] - 1.5, counts[-1] + 0.5))
    ax.locator_params(axis="x", integer=True)
    return ax


def plot_probability(
    source: reading.Source, ax: Any = None, *, cells: int | None = None, draws: int | None = None
) -> Any:
    """`probability_map` as a picture; of a volume, its highest value along each line of sight."""
    from mppkit.outputs.solids import flattened

    run, ax, label = reading.as_run(source), new_axes(ax), "probability of being covered"
    shares, ends = summaries.probability_map(run, cells=cells, draws=draws).values, _ends(run)
    if shares.ndim == 1:
        ax.stairs(shares, np.linspace(ends[0, 0], ends[0, 1], len(shares) + 1), fill=True)
        ax.set(xlim=ends[0], xlabel="x", ylabel=label)
        return ax
    for panel, view in _panels(run, ax):
        seen, extent = flattened(shares, view) if shares.ndim == 3 else shares, ends[[*view]].ravel()
        style = {"vmin": 0, "vmax": shares.max() or 1, "origin": "lower", "aspect": panel.get_aspect()}
        shown = panel.imshow(seen, "magma", extent=extent, **style)
    ax.figure.colorbar(shown, ax=ax, label=label, shrink=0.8)
    return ax


def plot_support(source: reading.Source, ax: Any = None, *, draws: int | None = None) -> Any:
    """The reported objects, coloured by their `support`. On a line it is their height."""
    from matplotlib.collections import LineCollection, PolyCollection

    from mppkit.outputs.solids import flattened, shadows

    run, ax = reading.as_run(source), new_axes(ax)
    support = summaries.support(run, draws=draws)["support"].to_numpy()
    if reading.axes(run) == "x":
        places = run.result.outlines[..., 0].mean(axis=1)
        ax.vlines(places, 0, support, linewidth=0.8)
        ax.plot(places, support, "o", markersize=3)
        ax.set(xlim=_ends(run)[0], ylim=(0, 1.05), xlabel="x", ylabel="support")
        return ax
    for panel, view in _panels(run, ax):
        geometry, outlines = shadows(run.result.geometry, run.result.outlines, view)
        if geometry == "point":
            shown = panel.scatter(*outlines[:, 0].T, s=min(20, 20_000 / max(len(outlines), 1)), linewidths=0)
        else:
            kind: Any = LineCollection if geometry == "line" else PolyCollection
            shown = panel.add_collection(kind(outlines))
        shown.set(array=support, cmap="viridis_r", clim=(0, 1))
        if (window := run.result.window) is not None:
            cells = flattened(window, view) if window.ndim == 3 else window
            outside, extent = np.ma.masked_array(cells, cells), _ends(run)[[*view]].ravel()
            style = {"vmin": -1, "vmax": 5, "origin": "lower", "aspect": panel.get_aspect()}
            panel.imshow(outside, "Greys", extent=extent, **style)
    ax.figure.colorbar(shown, ax=ax, label="support", shrink=0.8)
    return ax


def _text(name: object) -> str:
    """Keeps matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")


def _variable(run: mpp.Run, name: str, probes: bool = True) -> np.ndarray:
    known = reading.scalars(run) | (reading.probes(run) if probes else {})
    if name not in known:
        raise mpp.InputError(f"no variable '{name}'; there are {', '.join(known)}")
    return known[name]


def _smoothed(values: np.ndarray, points: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """Steps and means, over the chains and over blocks of steps."""
    stride = math.ceil(values.shape[1] / points)
    starts, known = np.arange(0, values.shape[1], stride), np.isfinite(values)
    totals, counts = (
        np.add.reduceat(part.sum(axis=0), starts) for part in (np.where(known, values, 0), known)
    )
    return starts, totals / np.where(counts, counts, np.nan)


def _round_numbers(ax: Any) -> Any:
    from matplotlib.ticker import LogLocator

    low, high = sorted(ax.get_xlim())
    return LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5))


def _plot_rates(run: mpp.Run, name: str, by: str, ax: Any) -> Any:
    if name not in reading.group(run, "sample_stats"):
        raise mpp.InputError(f"the solver '{run.trace.attrs['solver']}' records no {name}")
    ax, rates = new_axes(ax), np.moveaxis(reading.history(run, name, "sample_stats"), 2, 0)
    lines = [ax.plot(*_smoothed(values), linewidth=1.1)[0] for values in rates]
    _legend(ax, lines, run.trace["sample_stats"][by].to_numpy(), by)
    _time_axis(run, ax, name.replace("_", " "))
    ax.set_ylim(bottom=0)
    return ax


def _legend(ax: Any, lines: list, names: Iterable, title: str | None = None) -> None:
    for k, line in enumerate(lines):
        line.set_linestyle("solid" if k < 10 else "dashed")  # the colours repeat
    labels = [_text(name) for name in names][:MOST_LABELS]
    style = {"fontsize": "small", "title_fontsize": "small", "frameon": False, "title": title}
    ax.legend(lines[:MOST_LABELS], labels, loc="upper left", bbox_to_anchor=(1, 1), **style)


def _time_axis(run: mpp.Run, ax: Any, label: str) -> None:
    warmup, cools = reading.warmup_length(run), reading.cools(run)
    if warmup:
        ax.axvspan(0, warmup, color="0.93", zorder=0)
    shaded = f" ({'cooling' if cools else 'warm-up'} shaded)" * bool(warmup)
    ax.set(xlabel=f"{'step' if cools else 'draw'}{shaded}", ylabel=_text(label))


def _ends(run: mpp.Run) -> np.ndarray:
    return np.reshape(summaries.map_bounds(run), (-1, 2))


def _panels(run: mpp.Run, ax: Any) -> list[tuple[Any, tuple[int, int]]]:
    """Axes for the plane, or for each projection of a volume, with the window's axes that they show."""
    from mppkit.outputs.solids import VIEWS

    ends, panels, downwards = _ends(run), [ax], bool(reading.image_shape(run))
    if len(ends) == 3:
        steps = run.result.calibration.proportions if run.result.calibration else 1
        sides = np.ptp(ends, axis=1) * steps
        (x, y, z), gap = np.maximum(sides, sides.max() / 8), sides.max() / 10
        ax.set(
            xlim=(0, x + gap + z), ylim=(0, y + gap + z), aspect="equal", frame_on=False, xticks=[], yticks=[]
        )
        places = (0, z + gap, x, y), (x + gap, z + gap, z, y), (0, 0, x, z)
        panels = [ax.inset_axes(place, transform=ax.transData) for place in places]
        panels[0].set(ylabel="y", xticks=[])
        panels[1].set(xlabel="z", yticks=[])
        panels[2].set(xlabel="x", ylabel="z")
    for panel, (across, down) in zip(panels, VIEWS, strict=False):
        aspect = "equal" if panel is ax else "auto"
        panel.set(xlim=ends[across], ylim=ends[down][:: -1 if downwards else 1], aspect=aspect)
    return list(zip(panels, VIEWS, strict=False))
