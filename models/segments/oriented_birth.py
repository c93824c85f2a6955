"""Births that follow oriented evidence."""

import math
from typing import Any

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.evidence import BLANK, Evidence, evidence_of, in_cells

DOUBT = 0.02  # what is left of the births at evidence that promises nothing


class OrientedBirth(mpp.Kernel):
    """A birth where the model's oriented evidence is positive, in the direction that it favours, or a death.

    Attributes:
        floor: the share of the positions, and of the directions, that is uniform.
    """

    floor: float = Field(0.05, gt=0, le=1)

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        _, evidence = evidence_of(scene)
        if evidence is BLANK:
            raise mpp.InputError("it needs a term with oriented evidence, such as 'ridges'")
        prepared = (scene.prepared(term) for term in scene.model.energy)
        maps = next(maps for maps in prepared if maps.get("evidence") is evidence)
        appeal = np.maximum(maps["best"] - evidence.threshold, 0) ** 2 * (maps["promise"] + DOUBT)
        rows, columns = appeal.shape
        right = evidence.left + columns / evidence.per_pixel
        bottom = evidence.top + rows / evidence.per_pixel
        births = mpp.BirthMap.of(appeal, (evidence.left, right, evidence.top, bottom), self.floor)
        return {"births": births, "evidence": evidence}

    @staticmethod
    def propose(move: mpp.Move, births: mpp.BirthMap, evidence: Evidence, floor: float) -> float:
        return mpp.birth_or_death(move, _draw, _log_density, births, evidence, floor)


def _draw(
    move: mpp.Move, a: mpp.ObjectRecord, births: mpp.BirthMap, evidence: Evidence, floor: float
) -> float:
    a.x, a.y = mpp.draw_position(move, births)
    move.draw_marks(a)
    if move.uniform() >= floor:
        a.angle = _draw_angle(move, _by_direction(evidence, a), evidence.threshold)
    return _log_density(move, a, births, evidence, floor)


def _log_density(
    move: mpp.Move, a: mpp.ObjectRecord, births: mpp.BirthMap, evidence: Evidence, floor: float
) -> float:
    here = _by_direction(evidence, a)
    n_bins = len(here)
    own_bin = int(a.angle * n_bins / math.pi + 0.5) % n_bins
    share = _appeal(here[own_bin], evidence.threshold) / _total_appeal(here, evidence.threshold)
    over_uniform = floor + (1 - floor) * share * n_bins  # the angle's density, over that of a uniform one
    return math.log(mpp.position_density(move, births, a.x, a.y) * over_uniform) + move.mark_log_density


def _by_direction(evidence: Evidence, a: mpp.ObjectRecord) -> np.ndarray:
    """The evidence for each bin of directions, in the cell of an object's centre."""
    column, row = in_cells(evidence, a.x, a.y)
    return evidence.values[int(row + 0.5), int(column + 0.5)]


def _draw_angle(move: mpp.Move, here: np.ndarray, threshold: float) -> float:
    """A uniform angle within a bin that is chosen in proportion to its appeal."""
    n_bins = len(here)
    left = move.uniform() * _total_appeal(here, threshold)
    chosen = 0
    while chosen < n_bins - 1:
        left -= _appeal(here[chosen], threshold)
        if left < 0:
            break
        chosen += 1
    return (chosen + move.uniform(-0.5, 0.5)) * math.pi / n_bins


def _total_appeal(here: np.ndarray, threshold: float) -> float:
    total = 0.0
    for k in range(len(here)):
        total += _appeal(here[k], threshold)
    return total


def _appeal(evidence: float, threshold: float) -> float:
    return max(evidence - threshold, 0.0) ** 2 + 1e-12
