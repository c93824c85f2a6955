"""The terms of a network of lines: ends that may branch, and the width."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.segments.evidence import Evidence, in_cells
from mppkit.models.segments.geometry import Segment, nearest_end, squared_distance_to
from mppkit.models.segments.interactions import Costs
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.segments.ridges import ridges_of

JOINED = 1024  # an end's total counts the ends that it joins in this unit, and the sides it touches in ones


def _contact(b: Segment, x: float, y: float, epsilon: float) -> int:
    if squared_distance_to(b, x, y) >= epsilon**2:
        return 0
    return JOINED if nearest_end(b, x, y)[1] < epsilon**2 else 1


def _kind_of_end(x: float, y: float, total: float, interior: Any) -> tuple[int, int]:
    if total >= JOINED:
        return 0, 0
    xmin, xmax, ymin, ymax = interior
    return (1, 0) if total == 0 and xmin < x < xmax and ymin < y < ymax else (0, 1)


class NetworkEnds(Costs, mpp.NeighbourhoodTerm):
    """Costs for each end that no other end joins: `branch` if it touches a segment's side or the window's
    edge, where the line goes on, and otherwise `loose`."""

    is_data = True

    loose: mpp.Finite = 2.0
    branch: mpp.Finite = 1.0

    costs = "loose", "branch"
    totals = 2

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        prepared = super().prepare(scene)
        margin = -math.inf if scene.model.window.periodic else prepared["epsilon"]
        bounds = scene.bounds
        for term in scene.model.energy:
            if isinstance(term, OrientedEvidence):  # a line goes on under a frame too
                bounds = term.specimen_in(scene.require_image()).window(scene)
        return prepared | {"interior": tuple(np.add(bounds, [margin, -margin] * 2).tolist())}

    @staticmethod
    def contribution(a: Segment, b: Segment, epsilon: float) -> tuple[int, int]:
        return _contact(b, a.x0, a.y0, epsilon), _contact(b, a.x1, a.y1, epsilon)

    @staticmethod
    def statistic(a: Segment, total: Any, interior: Any) -> tuple[int, int]:
        first = _kind_of_end(a.x0, a.y0, total[0], interior)
        second = _kind_of_end(a.x1, a.y1, total[1], interior)
        return first[0] + second[0], first[1] + second[1]


class LineWidth(mpp.UnaryTerm):
    """The squared log ratio of a segment's width to that of the line under it, at half its contrast."""

    is_data = True
    knows_crops = True
    length_powers = {}

    def check(self, scene: mpp.SceneView) -> None:
        ridges_of(scene)
        if not getattr(scene.model.object, "width", None):
            raise mpp.InputError("it needs segments with a 'width' range")

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        from mppkit.models.cracks.width_map import log_widths

        ridges, limits = ridges_of(scene), scene.model.object.width  # type: ignore[attr-defined]
        evidence, best = (scene.prepared(ridges)[name] for name in ("evidence", "best"))
        grey = ridges.cells(ridges.specimen_in(scene.require_image()).image)
        widths = log_widths(grey, evidence.values, best, limits[1] / ridges.cell) + np.float32(
            math.log(ridges.cell)
        )
        widths = np.where(np.isnan(widths), np.float32(np.log(limits).mean()), widths)
        return {"log_widths": widths.clip(*np.log(limits).tolist()), "grid": evidence}

    @staticmethod
    def statistic(a: Segment, log_widths: np.ndarray, grid: Evidence) -> float:
        dx, dy = (a.x1 - a.x0) / 4, (a.y1 - a.y0) / 4
        (x0, y0), (x1, y1) = in_cells(grid, a.x - dx, a.y - dy), in_cells(grid, a.x + dx, a.y + dy)
        return (math.log(a.width) - (mpp.pixel(log_widths, x0, y0) + mpp.pixel(log_widths, x1, y1)) / 2) ** 2
