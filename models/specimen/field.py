"""A field of view that does not fill its picture: a dish, an eyepiece's circle, or a turned scan."""

import math

import numpy as np

from mppkit.models.filters import box_mean
from mppkit.models.pixels import resampled

CELLS = 160  # along the shorter side, at most
LEAST_SPAN = 0.8  # of that side: the least that a dish spans
PLAIN_SPAN = 0.9  # from this span, it is a dish even if it is empty
ROUNDNESS = 0.012  # the most that a dish's outline strays from a circle, in radii
WIDEST_RIM = 0.1  # of the shorter side


def round_or_turned_field(grey: np.ndarray) -> np.ndarray | None:
    """Mark the plain surround that reaches the corners, and the rim within it. None if there is none."""
    from scipy import ndimage

    step = math.ceil(min(grey.shape) / CELLS)
    cells = box_mean(resampled(grey, step), 3)
    level, spread = _corner_level(cells)
    inside = _field_within(np.abs(cells - level) <= max(8 * spread, 0.02))
    if inside is None:
        return None
    y, x = np.nonzero(inside)
    span = (min(np.ptp(y), np.ptp(x)) + 1) / min(cells.shape)
    if span < LEAST_SPAN:
        return None
    disc = _disc_of(inside)
    if disc is not None:
        inside = inside & disc
    elif spread != 0 or not _is_turned(inside):
        return None
    depth = ndimage.distance_transform_edt(inside).astype(np.float32)
    rim = _rim(cells, depth, level)
    if rim is None:
        return None
    if span < PLAIN_SPAN and not _holds_something(cells, depth > rim + 2):
        return None
    return resampled(depth, 1 / step)[: len(grey), : grey.shape[1]] <= rim


def _corner_level(cells: np.ndarray) -> tuple[float, float]:
    """The median brightness of the four corners, and its median absolute deviation."""
    side = max(min(cells.shape) // 24, 2)
    corners = np.array([cells[::down, ::across][:side, :side] for down in (1, -1) for across in (1, -1)])
    level = np.median(corners)
    return level, np.median(np.abs(corners - level))


def _field_within(is_like_corners: np.ndarray) -> np.ndarray | None:
    """The largest piece that is left without the surround, unless the surround is tiny or nearly all."""
    from scipy import ndimage

    labels, _ = ndimage.label(is_like_corners)
    at_corners = labels[[0, 0, -1, -1], [0, -1, 0, -1]]
    inside = ~np.isin(labels, np.setdiff1d(at_corners, 0))
    if not 0.3 < inside.mean() < 0.99:
        return None
    labels, _ = ndimage.label(inside)
    return labels == np.bincount(labels[inside]).argmax()


def _disc_of(inside: np.ndarray) -> np.ndarray | None:
    """The disc whose circle is most of the outline, if there is one. A tab or a lip may stick out of it."""
    y, x = np.nonzero((inside[1:, 1:] != inside[:-1, 1:]) | (inside[1:, 1:] != inside[1:, :-1]))
    # Fit x^2 + y^2 = 2 a x + 2 b y + c, each time without the fifth of the outline that fitted worst.
    powers = np.column_stack([2 * x, 2 * y, np.ones(len(x))])
    on = np.ones(len(x), bool)
    for _ in range(3):
        a, b, c = np.linalg.lstsq(powers[on], (x * x + y * y)[on])[0]
        radius = np.sqrt(c + a * a + b * b)
        errors = np.abs(np.hypot(x - a, y - b) - radius)
        on = errors <= np.quantile(errors, 0.8)
    if errors[on].max() > 0.5 + ROUNDNESS * radius:
        return None
    rows, columns = np.indices(inside.shape) - 0.5
    return np.hypot(columns - a, rows - b) < radius + 1


def _is_turned(inside: np.ndarray) -> bool:
    """Whether the field is convex and touches the picture's sides, as a turned scan does."""
    from scipy.spatial import ConvexHull

    touches = sum(edge.any() for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1]))
    return bool(touches >= 3 and inside.sum() > 0.99 * ConvexHull(np.argwhere(inside)).volume)


def _rim(cells: np.ndarray, depth: np.ndarray, level: float) -> int | None:
    """How deep the brightness still follows the outline. None if it changes gradually, as in a vignette."""
    layers = np.ceil(depth)
    count = min(int(WIDEST_RIM * min(cells.shape)) + 4, int(depth.max()))
    profile = np.array([level, *(np.median(cells[layers == k]) for k in range(1, count))])
    steps = np.abs(profile[2:] - profile[:-2])
    whole = np.ptp([*profile, np.median(cells[depth >= depth.max() / 2])])
    if not len(steps) or steps.max() < 0.4 * whole or not whole:
        return None
    return int(np.flatnonzero(steps > 0.08 * steps.max())[-1]) + 2


def _holds_something(cells: np.ndarray, within: np.ndarray) -> bool:
    deviations = np.abs(cells[within] - np.median(cells[within]))
    return (deviations > 9 * np.median(deviations)).mean() > 0.003
