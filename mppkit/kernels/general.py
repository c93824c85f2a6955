"""Moves for any likelihood. They assume nothing of what an object does to the data."""

import math
from typing import Any

import numpy as np

from mppkit.engine.move import CATEGORICAL, Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_death import BirthDeath
from mppkit.parts import SceneView
from mppkit.parts.view import ranges_of
from mppkit.parts.wording import suggestion
from mppkit.space import Distribution, Mark, ends

UNSIGNED_INDICES = True
FIRST_STEP = 0.03  # of a range
LEEWAY = 1.5  # the log of the factor by which a step may be longer or shorter than the tuned one
WIDE_RATIO = 100.0  # a positive range whose ends are this far apart is crossed by factors


def general_kernels(scene: SceneView) -> list[Kernel]:
    kind = scene.model.object
    kernels = adjusting_kernels(scene, of_position=kind.position != {})
    if scene.model.n is None:
        kernels.append(BirthDeath(weight=2 * len(kernels), name="birth_from_prior"))
    return kernels


def adjusting_kernels(scene: SceneView, of_position: bool) -> list[Kernel]:
    kind = scene.model.object
    names = [name for name, mark in kind.marks().items() if np.ptp(ends(mark))]
    if of_position:
        names = [*kind.axes, *names]
    return [Adjust(column=name, name=f"adjust_{name}"[:64] if name.isascii() else None) for name in names]


def grows_by_factors(mark: Mark) -> bool:
    if not isinstance(mark, Distribution):
        return False
    low, high = mark.widest_support()
    return (low == 0 and high == math.inf) or (low > 0 and high > WIDE_RATIO * low)


class Adjust(Kernel):
    """Changes one coordinate or mark of one object. Tuning may scale its step by a factor of 10,000."""

    column: str

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        kind = scene.model.object
        if self.column not in kind.columns:
            raise InputError(f"unknown column '{self.column}'; {suggestion(self.column, kind.columns)}")
        mark = kind.marks().get(self.column)
        by_factors = mark is not None and grows_by_factors(mark)
        low, high = ranges_of(scene.bounds)[self.column] if mark is None else ends(mark)
        return {
            "index": kind.dtype.names.index(self.column),
            "length": FIRST_STEP * (5.0 if by_factors else float(high - low)),
            "by_factors": by_factors,
        }

    @staticmethod
    def propose(move: Move, index: int, length: float, by_factors: bool) -> float:
        a = move.replace(move.pick())
        k = index - move.first_mark
        if k >= 0 and move.marks[k].kind == CATEGORICAL:
            move.nudge_mark(a, k, 1.0)
            return 0.0
        # Objects differ in how well they are known, so no one length suits them all.
        shift = move.uniform(-1.0, 1.0) * length * move.step**2 * math.exp(move.uniform(-LEEWAY, LEEWAY))
        if by_factors:
            move.floats[a.slot, index] *= math.exp(shift)
            return shift
        move.floats[a.slot, index] += shift
        return 0.0
