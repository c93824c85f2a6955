"""The peaks that make up a fitted curve, each standing on the baseline."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

COLOURS = "C0", "C1", "C2", "C4", "C9", "C6"
FAINTEST = 0.004  # of a peak's height, from where it is drawn
LABEL_WIDTH = 0.012  # of the axis
HEADROOM = 0.13


def total_of(components: xr.Dataset, x: np.ndarray) -> np.ndarray:
    total = np.zeros(len(x))
    for places, values in zip(components["place"].values, components["value"].values, strict=True):
        total += np.interp(x, places, values, left=0.0, right=0.0)
    return total


def draw_components(ax: Any, components: xr.Dataset, x: np.ndarray, baseline: np.ndarray) -> None:
    """Neighbours differ in colour."""
    ordered = components.sortby("centre")
    for k, (places, values) in enumerate(zip(ordered["place"].values, ordered["value"].values, strict=True)):
        shown = np.abs(values) > FAINTEST * np.abs(values).max()
        foot, colour = np.interp(places, x, baseline), COLOURS[k % len(COLOURS)]
        ax.fill_between(places, foot, foot + values, shown, color=colour, alpha=0.3, linewidth=0)
        ax.plot(places, np.where(shown, foot + values, np.nan), color=colour, linewidth=0.9)


def label_components(ax: Any, components: xr.Dataset, x: np.ndarray, tops: np.ndarray) -> None:
    """With their positions, above the curve `tops`: the tallest first, and others as there is room."""
    centres, heights = components["centre"].values, np.abs(components["value"].values).max(axis=1)
    span, taken = float(np.ptp(x)) or 1.0, list[float]()
    decimals = max(math.ceil(3 - math.log10(span)), 0)
    for centre in centres[np.argsort(-heights)]:
        near = np.abs(x - centre) < LABEL_WIDTH * span / 2
        if x[0] <= centre <= x[-1] and all(abs(centre - other) > LABEL_WIDTH * span for other in taken):
            top = np.nanmax(tops[near], initial=np.interp(centre, x, tops))
            style = {"rotation": 90, "ha": "center", "va": "bottom", "fontsize": 7, "color": "0.2"}
            ax.annotate(f"{centre:.{decimals}f}", (centre, top), (0, 4), textcoords="offset points", **style)
            taken.append(centre)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + HEADROOM * (high - low))
