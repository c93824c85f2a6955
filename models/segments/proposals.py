"""What the moves of connected segments share."""

import math
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.segments.connected import epsilon_for, lengths, width_range
from mppkit.models.segments.geometry import end_point, nearest_end

# The widest gap of a new joint along each axis, in epsilons. Below sqrt(1/2), the joint is always connected.
GAP_SPREAD = 0.7


class Sizes(NamedTuple):
    """What a move needs to know of the model's segments."""

    epsilon: float
    shortest: float
    longest: float
    log_width_density: float  # of a width from `draw_marks`; 0 if there is none, or it is constant


class ChainKernel(mpp.Kernel, abstract=True):
    """A move that knows which ends are connected.

    Attributes:
        epsilon: Two ends are connected if they are closer than this. By default it is the terms' value.
    """

    epsilon: mpp.Positive | None = None

    length_powers = {"epsilon": 1}

    def check(self, scene: mpp.SceneView) -> None:
        epsilon_for(self, scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        narrowest, widest = width_range(scene) or (0.0, 0.0)
        log_width_density = -math.log(widest - narrowest) if narrowest < widest else 0.0
        shortest, longest = lengths(scene)
        return {"sizes": Sizes(epsilon_for(self, scene), shortest, longest, log_width_density)}


def attached(move: mpp.Move, x: float, y: float, sizes: Sizes) -> np.ndarray:
    """Find the segments that have an end within epsilon of a point, less those that the move has removed."""
    near = move.near(x, y, sizes.longest / 2 + sizes.epsilon)
    count = 0
    for k in range(len(near)):
        _, squared_gap = nearest_end(near[k], x, y)
        # Every segment is copied, and the next overwrites it unless it counts. That spares a branch.
        near[count] = near[k]
        count += squared_gap < sizes.epsilon**2
    return near[:count]


def jitter(move: mpp.Move, size: float) -> tuple[float, float]:
    """Draw a step that is uniform from -size to size along each axis."""
    return move.uniform(-size, size), move.uniform(-size, size)


def jitter_log_density(dx: float, dy: float, size: float) -> float:
    if max(abs(dx), abs(dy)) <= size + 1e-9:
        return -math.log(4 * size * size)
    return -math.inf


def beside(move: mpp.Move, a: mpp.ObjectRecord, end: int, sizes: Sizes) -> tuple[bool, float, float]:
    """Draw a point by an end. Give whether a segment ending there would join that end alone, and its x, y."""
    dx, dy = jitter(move, GAP_SPREAD * sizes.epsilon)
    x, y = end_point(a, end)
    is_alone = len(attached(move, x + dx, y + dy, sizes)) == 1
    return is_alone, x + dx, y + dy


def beside_log_density(a: mpp.ObjectRecord, end: int, x: float, y: float, sizes: Sizes) -> float:
    """Give the log density with which `beside` draws the point (x, y)."""
    end_x, end_y = end_point(a, end)
    return jitter_log_density(x - end_x, y - end_y, GAP_SPREAD * sizes.epsilon)
