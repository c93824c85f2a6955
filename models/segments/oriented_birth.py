"""Births that follow oriented evidence."""

import math
from typing import Any

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.evidence import BLANK, Evidence, evidence_of, in_cells

DOUBT = 0.02  # what is left of the births at evidence that promises nothing


def _appeal(evidence: float, threshold: float) -> float:
    return max(evidence - threshold, 0.0) ** 2 + 1e-12


class OrientedBirth(mpp.Kernel):
    """A birth where the model's oriented evidence is positive, in the direction that it favours, or a death.

    A share `floor` of the positions, and of the directions, is uniform.
    """

    floor: float = Field(0.05, gt=0, le=1)

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        evidence = evidence_of(scene)[1]
        if evidence is BLANK:
            raise mpp.InputError("it needs a term with oriented evidence, such as 'ridges'")
        maps = next(own for own in map(scene.prepared, scene.model.energy) if own.get("evidence") is evidence)
        appeal = np.maximum(maps["best"] - evidence.threshold, 0) ** 2 * (maps["promise"] + DOUBT)
        rows, columns = appeal.shape
        left, top = evidence.left, evidence.top
        bounds = left, left + columns / evidence.per_pixel, top, top + rows / evidence.per_pixel
        births = mpp.BirthMap.of(appeal, bounds, self.floor)
        return {"births": births, "evidence": evidence}

    @staticmethod
    def propose(move: mpp.Move, births: mpp.BirthMap, evidence: Evidence, floor: float) -> float:
        born = move.onward()
        if born:
            a = move.add()
            a.x, a.y = mpp.draw_position(move, births)
            move.draw_marks(a)
        else:
            a = move.pick()
            move.remove(a)
        column, row = in_cells(evidence, a.x, a.y)
        here, threshold = evidence.values[int(row + 0.5), int(column + 0.5)], evidence.threshold
        bins, total = len(here), 0.0
        for k in range(bins):
            total += _appeal(here[k], threshold)
        if born and move.uniform() >= floor:
            k, left = 0, move.uniform() * total
            while k < bins - 1 and (left := left - _appeal(here[k], threshold)) >= 0:
                k += 1
            a.angle = (k + move.uniform(-0.5, 0.5)) * math.pi / bins
        share = _appeal(here[int(a.angle * bins / math.pi + 0.5) % bins], threshold) / total
        density = mpp.position_density(move, births, a.x, a.y) * (floor + (1 - floor) * share * bins)
        log_ratio = math.log((move.n + born) * density) + move.mark_log_density
        return -log_ratio if born else log_ratio
