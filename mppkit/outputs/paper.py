"""Plots with axes: a pattern in its window, and marks over a curve."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from mppkit.outputs.painting import ON_PAPER, colours_of, draw, is_ramp, sizes_of
from mppkit.outputs.rasterise import stroke
from mppkit.outputs.result import Result
from mppkit.parts import Bounds

MARGIN, OVERHANG = 44, 6
OUTSIDE, RIM, CURVE = 232, 110, (60, 60, 60)
LINE_PLOT = 1100, 340
MOST_KEYS, MOST_EVENTS = 10, 200_000
FAINT = 150, 150, 150


@dataclass(frozen=True, eq=False)
class Plotted:
    """Data that are no image: (n, axes) `events` in a `box`."""

    events: np.ndarray | None = None
    box: Bounds = ()
    path: Path | None = None
    calibration, shape = None, ()


class Sheet:
    """A white picture with a frame round `bounds`, in which y runs upwards."""

    def __init__(self, bounds: Bounds, size: tuple[float, float], names: tuple[str, str]) -> None:
        (xmin, xmax, ymin, ymax), (width, height) = bounds, (max(round(side), 1) for side in size)
        self.frame = left, top, right, bottom = 2 * MARGIN, MARGIN, 2 * MARGIN + width, MARGIN + height
        self.scale = np.array([width / (xmax - xmin), -height / (ymax - ymin)])
        self.shift = (left, bottom) - self.scale * (xmin, ymin)
        self.picture = PIL.Image.new("RGB", (right + MARGIN, bottom + MARGIN), "white")
        self.pen = PIL.ImageDraw.Draw(self.picture)
        self.write(f"{xmin:.7g}", (left, bottom + 8), "lt" if width > 120 else "rt")
        self.write(f"{xmax:.7g}", (right, bottom + 8), "rt" if width > 120 else "lt")
        self.write(f"{ymin:.7g}", (left - 8, bottom), "rb" if height > 50 else "rm")
        self.write(f"{ymax:.7g}", (left - 8, top), "rt" if height > 50 else "rb")
        self.write(names[0], ((left + right) / 2, bottom + 22), "mt")
        if height > 50:
            self.write(names[1], (left - 8, (top + bottom) / 2), "rm")

    def write(self, text: str, at: tuple[float, float], anchor: str) -> float:
        """Returns the text's width."""
        self.pen.text(at, text, "dimgrey", anchor=anchor, font_size=14)
        return self.pen.textlength(text, font_size=14)

    def show_window(self, inside: np.ndarray | None) -> None:
        """Shade what is outside, and outline the rest."""
        left, top, right, bottom = self.frame
        if inside is not None:
            cells = PIL.Image.fromarray(np.atleast_2d(inside)[::-1] * np.uint8(255))
            cells = cells.resize((right - left, bottom - top), PIL.Image.Resampling.BILINEAR)
            share = np.asarray(cells) / 255
            padded = np.pad(share, 1, "edge")
            slopes = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
            rim = np.hypot(*slopes).clip(0, 1)
            tone = (OUTSIDE + (255 - OUTSIDE) * share) * (1 - rim**2) + RIM * rim**2
            self.picture.paste(PIL.Image.fromarray(tone.astype(np.uint8)), (left, top))
        self.pen.rectangle(self.frame, outline="grey")

    def explain(self, result: Result) -> None:
        """A key to the colours and sizes, above the frame."""
        x, y = float(self.frame[0]), MARGIN - 20
        if result.colour_by and len(result.objects):
            column, colours = result.objects[result.colour_by], colours_of(result, [], ON_PAPER)[0]
            firsts = column.reset_index(drop=True).dropna().drop_duplicates().sort_values()
            firsts = firsts.iloc[[0, -1]] if is_ramp(column) else firsts
            if len(firsts) <= MOST_KEYS:
                x += self.write(_short(result.colour_by), (x, y), "lm") + 14
                for row, value in firsts.items():
                    self.pen.circle((x, y), 4, tuple(map(int, colours[row])))
                    x += self.write(_short(value), (x + 8, y), "lm") + 24
        if (sizes := sizes_of(result)) is not None:
            self.write(
                f"size: {_short(result.size_by)}, {sizes.min():.3g} to {sizes.max():.3g}", (x, y), "lm"
            )


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else " ".join(str(value).split())[:20]


def plot_pattern(
    result: Result, bounds: Bounds, scale: float, names: tuple[str, str], data: Plotted | None = None
) -> np.ndarray:
    """A result in the plane, at `scale` pixels to its unit, over any events."""
    sheet = Sheet(bounds, ((bounds[1] - bounds[0]) * scale, (bounds[3] - bounds[2]) * scale), names)
    sheet.show_window(result.window)
    if names == ("x", "y"):
        sheet.explain(result)
    axes = [*map("xyz".index, names)]
    if data:
        corners = np.reshape(data.box, (-1, 2))[axes].T * sheet.scale + sheet.shift
        sheet.pen.rectangle(np.sort(corners, axis=0).ravel().tolist(), outline=FAINT)
    canvas = np.array(sheet.picture)
    if data and data.events is not None and len(data.events):
        dots = data.events[:: math.ceil(len(data.events) / MOST_EVENTS), axes] * sheet.scale + sheet.shift
        stroke(canvas, dots, dots, np.tile(FAINT, (len(dots), 1)), 1.4 if len(dots) < 5000 else 0.6)
    # Shapes end just beyond the frame, where the labels begin.
    left, top, right, bottom = np.add(sheet.frame, np.array([-1, -1, 1, 1]) * OVERHANG)
    if result.geometry == "point":
        left, top, right, bottom = 0, 0, *sheet.picture.size
    shown = canvas[top:bottom, left:right].copy()
    draw(shown, result, sheet.scale, sheet.shift - (left, top), ON_PAPER)
    canvas[top:bottom, left:right] = shown
    return canvas


def plot_line(result: Result, bounds: Bounds, curve: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
    """Objects on a line, over the x and y of the data, or else over their own running count."""
    places = result.outlines[..., 0].mean(axis=1)
    x, y = curve or _running_count(places, bounds)
    shown = y[np.isfinite(y) & (x >= bounds[0]) & (x <= bounds[1])]
    sheet = Sheet((bounds[0], bounds[1], *_round_range(shown)), LINE_PLOT, ("x", "" if curve else "count"))
    sheet.show_window(result.window)
    sheet.explain(result)
    (left, _, right, bottom), canvas = sheet.frame, np.array(sheet.picture)
    points = _thinned(np.column_stack([x, y]) * sheet.scale + sheet.shift, left, right)
    known = np.isfinite(points[1:, 1] + points[:-1, 1])
    stroke(canvas, points[:-1][known], points[1:][known], np.tile(CURVE, (known.sum(), 1)), 0.5)

    colours, across = colours_of(result, [], ON_PAPER)[0], places * sheet.scale[0] + sheet.shift[0]
    width = min(max((right - left) / max(len(places), 1) / 6, 0.3), 1.0)
    sizes = sizes_of(result)
    ticks = np.full(len(places), 12.0) if sizes is None else 3 + 37 * (sizes - sizes.min()) / np.ptp(sizes)

    def paint(x0: Any, y0: Any, x1: Any, y1: Any, radius: float, rows: Any = slice(None)) -> None:
        ends = np.column_stack(np.broadcast_arrays(x0, y0, x1, y1))[rows]
        stroke(canvas, ends[:, :2], ends[:, 2:], colours[rows], radius)

    paint(across, bottom, across, bottom - ticks, width)
    if result.geometry != "point":
        # Intervals that follow each other alternate in height, to show their ends.
        ends = np.sort(result.outlines[..., 0]) * sheet.scale[0] + sheet.shift[0]
        level = bottom - 12 - 6 * (np.argsort(np.argsort(places)) % 2)
        paint(ends[:, 0], level, ends[:, -1], level, 1.5)
    if curve:
        heights = np.interp(places, x, y) * sheet.scale[1] + sheet.shift[1]
        paint(across, heights, across, heights, 3.5 * width, np.isfinite(heights))
    return canvas


def _round_range(values: np.ndarray) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    step = 10.0 ** math.floor(math.log10(high - low or abs(high) or 10) - 1)
    return math.floor(low / step) * step, (math.ceil(high / step) + (low == high)) * step


def _running_count(places: np.ndarray, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
    steps = np.sort(places.clip(bounds[0], bounds[1])).repeat(2)
    return np.r_[bounds[0], steps, bounds[1]], np.arange(len(places) + 1.0).repeat(2)


def _thinned(points: np.ndarray, left: int, right: int) -> np.ndarray:
    """A curve within the frame. Of a long one, only the lowest and highest point in each column of pixels."""
    points = points[(points[:, 0] > left - 0.5) & (points[:, 0] < right + 0.5)]
    if len(points) < 4 * (right - left):
        return points
    starts = np.arange(0, len(points), math.ceil(len(points) / (2 * (right - left))))
    extremes = [pick.reduceat(points[:, 1], starts) for pick in (np.fmin, np.fmax)]
    return np.column_stack([points[starts, 0].repeat(2), np.column_stack(extremes).ravel()])
