"""The peaks that make up a fitted curve, each standing on the baseline."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

COLOURS = "C0", "C1", "C2", "C4", "C9", "C6"
FAINTEST = 0.004  # of a peak's height, from where it is drawn
LABEL_WIDTH = 0.012  # of the axis
HEADROOM = 0.13  # of the axis, for the labels


def total_of(components: xr.Dataset, x: np.ndarray) -> np.ndarray:
    """The sum of all the peaks at these x."""
    total = np.zeros(len(x))
    for places, values in zip(components["place"].values, components["value"].values, strict=True):
        total += np.interp(x, places, values, left=0.0, right=0.0)
    return total


def draw_components(ax: Axes, components: xr.Dataset, x: np.ndarray, baseline: np.ndarray) -> None:
    """Draw each peak on the baseline, in another colour than its neighbours."""
    ordered = components.sortby("centre")
    for k, (places, values) in enumerate(zip(ordered["place"].values, ordered["value"].values, strict=True)):
        is_visible = np.abs(values) > FAINTEST * np.abs(values).max()
        foot = np.interp(places, x, baseline)
        colour = COLOURS[k % len(COLOURS)]
        ax.fill_between(places, foot, foot + values, is_visible, color=colour, alpha=0.3, linewidth=0)
        ax.plot(places, np.where(is_visible, foot + values, np.nan), color=colour, linewidth=0.9)


def label_components(ax: Axes, components: xr.Dataset, x: np.ndarray, tops: np.ndarray) -> None:
    """Write the peaks' positions above the curve `tops`: the tallest first, and others if there is room."""
    heights = np.abs(components["value"].values).max(axis=1)
    span = float(np.ptp(x)) or 1.0
    width = LABEL_WIDTH * span
    decimals = max(math.ceil(3 - math.log10(span)), 0)
    labelled: list[float] = []
    for centre in components["centre"].values[np.argsort(-heights)]:
        has_room = all(abs(centre - other) > width for other in labelled)
        if not (has_room and x[0] <= centre <= x[-1]):
            continue
        is_beneath = np.abs(x - centre) < width / 2
        top = np.nanmax(tops[is_beneath], initial=np.interp(centre, x, tops))
        label = ax.annotate(f"{centre:.{decimals}f}", (centre, top), (0, 4), textcoords="offset points")
        label.set(rotation=90, ha="center", va="bottom", fontsize=7, color="0.2")
        labelled.append(centre)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + HEADROOM * (high - low))
