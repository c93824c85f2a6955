"""What the moves of connected segments share."""

import math
from typing import Any, NamedTuple

import mppkit as mpp
from mppkit.models.segments.connected import epsilon_for, lengths
from mppkit.models.segments.geometry import Segment, end_point, nearest_end

GAP_SPREAD = 0.7  # of epsilon: the widest gap of a new joint, each way; below sqrt(1/2), so it is connected


class Sizes(NamedTuple):
    epsilon: float
    shortest: float
    longest: float
    log_width_density: float  # of a width from `draw_marks`; 0 if segments have none


class ChainKernel(mpp.Kernel, abstract=True):
    """A move that knows which ends are connected. `epsilon` defaults to that of the model's terms."""

    epsilon: mpp.Positive | None = None

    length_powers = {"epsilon": 1}

    def check(self, scene: mpp.SceneView) -> None:
        epsilon_for(self, scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        width = getattr(scene.model.object, "width", None)
        log_density = -math.log(width[1] - width[0]) if width else 0.0
        return {"sizes": Sizes(epsilon_for(self, scene), *lengths(scene), log_density)}


def attached(move: mpp.Move, x: float, y: float, sizes: Sizes) -> Any:
    """The segments that have an end within epsilon of a point, less those that the move has removed."""
    near, count = move.near(x, y, sizes.longest / 2 + sizes.epsilon), 0
    for k in range(len(near)):
        wanted = nearest_end(near[k], x, y)[1] < sizes.epsilon**2
        near[count] = near[k]  # copying regardless spares a branch
        count += wanted
    return near[:count]


def jitter(move: mpp.Move, size: float) -> tuple[float, float]:
    return move.uniform(-size, size), move.uniform(-size, size)


def jitter_log_density(dx: float, dy: float, size: float) -> float:
    return -math.log(4 * size * size) if max(abs(dx), abs(dy)) <= size + 1e-9 else -math.inf


def beside(move: mpp.Move, a: Segment, end: int, sizes: Sizes) -> tuple[bool, float, float]:
    """A random point by an end, and whether a segment ending there would be connected to that end alone."""
    dx, dy = jitter(move, GAP_SPREAD * sizes.epsilon)
    x, y = end_point(a, end)
    return len(attached(move, x + dx, y + dy, sizes)) == 1, x + dx, y + dy


def beside_log_density(a: Segment, end: int, x: float, y: float, sizes: Sizes) -> float:
    ex, ey = end_point(a, end)
    return jitter_log_density(x - ex, y - ey, GAP_SPREAD * sizes.epsilon)
