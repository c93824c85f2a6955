"""Compiled: drawing a blob near a guess at its (radius, aspect, angle), and the density of doing so.

The noise has heavy tails, which keeps a move's reverse open from blobs that are far from the guess.
"""

import math
from typing import NamedTuple

import mppkit as mpp
from mppkit.models.blobs.blob import Blob

NOISE = 0.05  # the scale of the noise on a guess, relative to its size


class Free(NamedTuple):
    """Which marks can vary. The others are copied."""

    radius: bool
    aspect: bool
    angle: bool


def free_marks(kind: Blob) -> Free:
    marks = kind.marks()

    def varies(name: str) -> bool:
        return name in marks and marks[name].low < marks[name].high

    return Free(varies("radius"), varies("aspect"), "angle" in marks)


def draw_shape(
    move: mpp.Move, a: mpp.ObjectRecord, guess: tuple[float, float, float], free: Free, aim: float = 1.0
) -> None:
    """Draw the free marks of `a` near a guess.

    With `aim` 0 the angle is uniform. With 1, the longer the guess, the closer it keeps to its angle.
    """
    radius, aspect, angle = guess
    if free.radius:
        a.radius = draw_size(move, radius, NOISE)
    if free.aspect:
        a.aspect = draw_size(move, aspect, 2 * NOISE)
    if free.angle:
        a.angle = draw_turn(move, angle, aim * (1 - aspect**-3))


def shape_density(
    a: mpp.ObjectRecord, guess: tuple[float, float, float], free: Free, aim: float = 1.0
) -> float:
    """The density with which `draw_shape` gives the marks of `a`."""
    radius, aspect, angle = guess
    density = 1.0
    if free.radius:
        density *= size_density(a.radius, radius, NOISE)
    if free.aspect:
        density *= size_density(a.aspect, aspect, 2 * NOISE)
    if free.angle:
        density *= turn_density(a.angle - angle, aim * (1 - aspect**-3))
    return density


def place_density(a: mpp.ObjectRecord, x: float, y: float, radius: float) -> float:
    """The density of the position of `a`, if `draw_near` drew it about (x, y) for a blob of this radius."""
    return _density(a.x - x, NOISE * radius) * _density(a.y - y, NOISE * radius)


def draw_near(move: mpp.Move, centre: float, scale: float) -> float:
    """Draw from Student's t with two degrees of freedom."""
    u = move.uniform(-1.0, 1.0)
    return centre + scale * u * math.sqrt(2 / max(1 - u * u, 1e-300))


def _density(error: float, scale: float) -> float:
    base = 2 + (error / scale) ** 2
    return 1 / (scale * base * math.sqrt(base))


def draw_size(move: mpp.Move, centre: float, scale: float) -> float:
    """Draw a positive number whose logarithm is near that of `centre`."""
    return centre * math.exp(min(max(draw_near(move, 0.0, scale), -100.0), 100.0))


def size_density(size: float, centre: float, scale: float) -> float:
    return _density(math.log(size / centre), scale) / size


def draw_turn(move: mpp.Move, centre: float, focus: float) -> float:
    """Draw from the wrapped Cauchy distribution of period pi: uniform at focus 0, and a point at 1."""
    return centre + math.atan((1 - focus) / (1 + focus) * math.tan(math.pi * move.uniform(-0.5, 0.5)))


def turn_density(error: float, focus: float) -> float:
    return (1 - focus * focus) / (math.pi * (1 + focus * focus - 2 * focus * math.cos(2 * error)))
