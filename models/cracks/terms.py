"""The terms of a network of lines: ends that may branch, and the width."""

import math

import numpy as np

import mppkit as mpp
from mppkit.models.segments.connected import epsilon_for, width_range
from mppkit.models.segments.evidence import Evidence, in_cells
from mppkit.models.segments.geometry import nearest_end, squared_distance_to
from mppkit.models.segments.interactions import Costs
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.segments.ridges import ridges_of

JOINED = 1024  # an end's total counts the ends that it joins in this unit, and the sides it touches in ones

Box = tuple[float, float, float, float]


def _contact(b: mpp.ObjectRecord, x: float, y: float, epsilon: float) -> int:
    """Give what segment `b` adds to the total of an end at (x, y)."""
    if squared_distance_to(b, x, y) >= epsilon**2:
        return 0
    _, squared_gap = nearest_end(b, x, y)
    return JOINED if squared_gap < epsilon**2 else 1


def _loose_or_branch(x: float, y: float, total: float, interior: Box) -> tuple[int, int]:
    """Count an end as loose, as a branch, or as neither if it is joined."""
    if total >= JOINED:
        return 0, 0
    xmin, xmax, ymin, ymax = interior
    if total == 0 and xmin < x < xmax and ymin < y < ymax:
        return 1, 0
    return 0, 1


class NetworkEnds(Costs, mpp.NeighbourhoodTerm):
    """Charges for each end that no other end joins, and less where a line branches or leaves the image.

    Use it in place of `FreeEnds` for lines that form a network.

    Attributes:
        loose: The cost of an end that touches nothing.
        branch: The cost of an end that touches another segment's side, or the edge of the window.
    """

    is_data = True

    loose: mpp.Finite = 2.0
    branch: mpp.Finite = 1.0

    costs = "loose", "branch"
    totals = 2

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        bounds = scene.bounds
        for term in scene.model.energy:
            if isinstance(term, OrientedEvidence):  # a line goes on under a frame too
                bounds = term.specimen_in(scene.require_image()).window(scene)
        margin = -math.inf if scene.model.window.periodic else epsilon_for(self, scene)
        interior = np.add(bounds, [margin, -margin, margin, -margin])
        return super().prepare(scene) | {"interior": tuple(interior.tolist())}

    @staticmethod
    def contribution(a: mpp.ObjectRecord, b: mpp.ObjectRecord, epsilon: float) -> tuple[int, int]:
        return _contact(b, a.x0, a.y0, epsilon), _contact(b, a.x1, a.y1, epsilon)

    @staticmethod
    def statistic(a: mpp.ObjectRecord, total: np.ndarray, interior: Box) -> tuple[int, int]:
        loose0, branch0 = _loose_or_branch(a.x0, a.y0, total[0], interior)
        loose1, branch1 = _loose_or_branch(a.x1, a.y1, total[1], interior)
        return loose0 + loose1, branch0 + branch1


class LineWidth(mpp.UnaryTerm):
    """Draws each segment's `width` towards that of the line under it.

    The statistic is the squared log of their ratio, where the line's width is taken at half its contrast.
    The segments need a range for `width`, and the model a `Ridges` term. To measure widths without sampling
    them, use the output `Widths`.
    """

    is_data = True
    knows_crops = True
    length_powers = {}

    def check(self, scene: mpp.SceneView) -> None:
        ridges_of(scene)
        _required_widths(scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        from mppkit.models.cracks.width_map import log_widths

        ridges = ridges_of(scene)
        narrowest, widest = _required_widths(scene)
        prepared = scene.prepared(ridges)
        evidence = prepared["evidence"]
        grey = ridges.cells(ridges.specimen_in(scene.require_image()).image)
        logs = log_widths(grey, evidence.values, prepared["best"], widest / ridges.cell)
        logs = logs + np.float32(math.log(ridges.cell))  # from cells to pixels
        limits = np.log([narrowest, widest])
        logs = np.where(np.isnan(logs), np.float32(limits.mean()), logs)
        return {"log_widths": logs.clip(*limits.tolist()), "grid": evidence}

    @staticmethod
    def statistic(a: mpp.ObjectRecord, log_widths: np.ndarray, grid: Evidence) -> float:
        # The line is read a quarter of the way from each end.
        dx, dy = (a.x1 - a.x0) / 4, (a.y1 - a.y0) / 4
        x0, y0 = in_cells(grid, a.x - dx, a.y - dy)
        x1, y1 = in_cells(grid, a.x + dx, a.y + dy)
        log_width = (mpp.pixel(log_widths, x0, y0) + mpp.pixel(log_widths, x1, y1)) / 2
        return (math.log(a.width) - log_width) ** 2


def _required_widths(scene: mpp.SceneView) -> tuple[float, float]:
    widths = width_range(scene)
    if not widths:
        raise mpp.InputError("it needs segments with a 'width' range")
    return widths
