"""A birth that continues a chain, and the death that undoes it.

The birth draws several candidates and keeps one in proportion to its evidence. The death draws the
candidates that the birth would have passed over, so the ratio is exact (configurational bias).
"""

import math
from typing import Any

from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.evidence import Evidence, evidence_of, mean_evidence
from mppkit.models.segments.geometry import end_point, nearest_end
from mppkit.models.segments.proposals import ChainKernel, Sizes, attached, beside, beside_log_density


def _draw(move: mpp.Move, spread: float, sizes: Sizes) -> tuple[float, float]:
    """A candidate's turn and length. The turn is Laplacian, since outlines have corners."""
    u = move.uniform(-1.0, 1.0)
    turn = math.copysign(spread * math.log(1.0 - abs(u) * (1.0 - math.exp(-math.pi / spread))), u)
    return turn, move.uniform(sizes.shortest, sizes.longest)


def _log_density(turn: float, spread: float, sizes: Sizes) -> float:
    """Of `_draw`, and of the width."""
    scale = 2 * spread * (1.0 - math.exp(-math.pi / spread)) * (sizes.longest - sizes.shortest)
    return sizes.log_width_density - abs(turn) / spread - math.log(scale)


def _appeal(x: float, y: float, heading: float, length: float, guide: Evidence, greed: float) -> float:
    x1, y1 = x + length * math.cos(heading), y + length * math.sin(heading)
    angle = heading - math.pi * math.floor(heading / math.pi)
    gain = (mean_evidence(guide, x, y, x1, y1, length, angle) - guide.threshold) * length
    return math.exp(min(max(greed * gain, -30.0), 30.0))


def _extend(move: mpp.Move, spread: float, tries: int, guide: Evidence, greed: float, sizes: Sizes) -> float:
    a, end = move.pick(), move.integer(2)
    alone, x, y = beside(move, a, end, sizes)
    if not alone:
        return -math.inf
    ahead = a.angle + (1 - end) * math.pi
    turn = length = appeal = total = 0.0
    for _ in range(tries):
        new_turn, new_length = _draw(move, spread, sizes)
        new_appeal = _appeal(x, y, ahead + new_turn, new_length, guide, greed)
        total += new_appeal
        if move.uniform() * total <= new_appeal:
            turn, length, appeal = new_turn, new_length, new_appeal
    dx, dy = length * math.cos(ahead + turn), length * math.sin(ahead + turn)
    if len(attached(move, x + dx, y + dy, sizes)):
        return -math.inf
    b = move.add()
    move.draw_marks(b)
    b.x, b.y, b.length, b.angle = x + dx / 2, y + dy / 2, length, ahead + turn
    density = beside_log_density(a, end, x, y, sizes) + _log_density(turn, spread, sizes)
    return math.log(move.n / (move.n + 1) * total / (tries * appeal)) - density


def _retract(move: mpp.Move, spread: float, tries: int, guide: Evidence, greed: float, sizes: Sizes) -> float:
    b, tip = move.pick(), move.integer(2)
    move.remove(b)
    (x, y), (tip_x, tip_y) = end_point(b, 1 - tip), end_point(b, tip)
    if len(attached(move, tip_x, tip_y, sizes)):
        return -math.inf
    anchors = attached(move, x, y, sizes)
    if len(anchors) != 1 or not move.can_pick(anchors[0]):
        return -math.inf
    a, end = anchors[0], nearest_end(anchors[0], x, y)[0]
    ahead = a.angle + (1 - end) * math.pi
    turn = (b.angle + (1 - tip) * math.pi - ahead + math.pi) % (2 * math.pi) - math.pi
    appeal = total = _appeal(x, y, ahead + turn, b.length, guide, greed)
    for _ in range(tries - 1):
        other_turn, other_length = _draw(move, spread, sizes)
        total += _appeal(x, y, ahead + other_turn, other_length, guide, greed)
    density = beside_log_density(a, end, x, y, sizes) + _log_density(turn, spread, sizes)
    return math.log(move.n / (move.n - 1) * tries * appeal / total) + density


class Extend(ChainKernel):
    """Continues a chain at a loose end, turning by about `turn` radians, or takes its last segment back.

    Given oriented evidence, it chooses among `tries` candidates by exp(-`greed` x data energy).
    """

    turn: mpp.Positive = 0.4
    tries: int = Field(6, ge=1, le=1000)
    greed: mpp.NonNegative = 1.5

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        weight, evidence = evidence_of(scene)
        guide = evidence._replace(spacing=2 * evidence.spacing)  # a rough reading is enough to choose by
        choice = {"guide": guide, "greed": self.greed * weight, "tries": self.tries if weight else 1}
        return super().prepare(scene) | choice

    @staticmethod
    def propose(
        move: mpp.Move, turn: float, tries: int, guide: Evidence, greed: float, sizes: Sizes
    ) -> float:
        if move.n == 0:
            return -math.inf
        if move.onward():
            return _extend(move, turn, tries, guide, greed, sizes)
        return _retract(move, turn, tries, guide, greed, sizes)
