"""A birth that continues a chain, and the death that undoes it.

The birth draws several candidates and keeps one in proportion to its weight, which follows the evidence. The
death draws the candidates that the birth would have passed over, so the ratio is exact (configurational
bias).
"""

import math

from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.evidence import Evidence, evidence_of, mean_evidence
from mppkit.models.segments.geometry import end_point, nearest_end, outward_angle
from mppkit.models.segments.proposals import ChainKernel, Sizes, attached, beside, beside_log_density

MOST_LOG_WEIGHT = 30.0


def _draw_candidate(move: mpp.Move, spread: float, sizes: Sizes) -> tuple[float, float]:
    """Draw a turn and a length. The turn has a Laplace distribution within pi, as outlines have corners."""
    u = move.uniform(-1.0, 1.0)
    mass = 1.0 - math.exp(-math.pi / spread)
    turn = math.copysign(spread * math.log(1.0 - abs(u) * mass), u)
    return turn, move.uniform(sizes.shortest, sizes.longest)


def _candidate_log_density(turn: float, spread: float, sizes: Sizes) -> float:
    """Give the log density of a candidate's turn, length and width."""
    mass = 1.0 - math.exp(-math.pi / spread)
    normalising_constant = 2 * spread * mass * (sizes.longest - sizes.shortest)
    return sizes.log_width_density - abs(turn) / spread - math.log(normalising_constant)


def _weight(x: float, y: float, heading: float, length: float, guide: Evidence, greed: float) -> float:
    """Weigh a candidate that starts at (x, y) by what its data term would gain."""
    x1, y1 = x + length * math.cos(heading), y + length * math.sin(heading)
    angle = heading - math.pi * math.floor(heading / math.pi)
    gain = (mean_evidence(guide, x, y, x1, y1, length, angle) - guide.threshold) * length
    return math.exp(min(max(greed * gain, -MOST_LOG_WEIGHT), MOST_LOG_WEIGHT))


def _extend(move: mpp.Move, spread: float, tries: int, guide: Evidence, greed: float, sizes: Sizes) -> float:
    anchor = move.pick()
    end = move.integer(2)
    is_alone, x, y = beside(move, anchor, end, sizes)
    if not is_alone:
        return -math.inf
    ahead = outward_angle(anchor, end)
    turn = length = weight = total_weight = 0.0
    for _ in range(tries):
        new_turn, new_length = _draw_candidate(move, spread, sizes)
        new_weight = _weight(x, y, ahead + new_turn, new_length, guide, greed)
        total_weight += new_weight
        if move.uniform() * total_weight <= new_weight:
            turn = new_turn
            length = new_length
            weight = new_weight
    dx, dy = length * math.cos(ahead + turn), length * math.sin(ahead + turn)
    if len(attached(move, x + dx, y + dy, sizes)):
        return -math.inf
    new = move.add()
    move.draw_marks(new)
    new.x, new.y = x + dx / 2, y + dy / 2
    new.length = length
    new.angle = ahead + turn
    log_density = beside_log_density(anchor, end, x, y, sizes) + _candidate_log_density(turn, spread, sizes)
    return math.log(move.n / (move.n + 1) * total_weight / (tries * weight)) - log_density


def _retract(move: mpp.Move, spread: float, tries: int, guide: Evidence, greed: float, sizes: Sizes) -> float:
    last = move.pick()
    tip = move.integer(2)
    move.remove(last)
    x, y = end_point(last, 1 - tip)
    tip_x, tip_y = end_point(last, tip)
    if len(attached(move, tip_x, tip_y, sizes)):
        return -math.inf
    anchors = attached(move, x, y, sizes)
    if len(anchors) != 1 or not move.can_pick(anchors[0]):
        return -math.inf
    anchor = anchors[0]
    end, _ = nearest_end(anchor, x, y)
    ahead = outward_angle(anchor, end)
    turn = (outward_angle(last, tip) - ahead + math.pi) % (2 * math.pi) - math.pi
    weight = _weight(x, y, ahead + turn, last.length, guide, greed)
    total_weight = weight
    for _try in range(tries - 1):
        other_turn, other_length = _draw_candidate(move, spread, sizes)
        total_weight += _weight(x, y, ahead + other_turn, other_length, guide, greed)
    log_density = beside_log_density(anchor, end, x, y, sizes) + _candidate_log_density(turn, spread, sizes)
    return math.log(move.n / (move.n - 1) * tries * weight / total_weight) + log_density


class Extend(ChainKernel):
    """Adds a segment at a chain's loose end, or takes a chain's last segment back.

    If the model has an `OrientedEvidence` term, the new segment is chosen among several candidates, each
    with the weight exp(-`greed` x its data energy).

    Attributes:
        turn: The typical angle between the new segment and the last one, in radians.
        tries: The number of candidates.
        greed: How strongly the evidence decides among them. At 0 it is ignored.
    """

    turn: mpp.Positive = 0.4
    tries: int = Field(6, ge=1, le=1000)
    greed: mpp.NonNegative = 1.5

    knows_crops = True

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        weight, evidence = evidence_of(scene)
        return {
            **super().prepare(scene),
            "guide": evidence._replace(spacing=2 * evidence.spacing),  # a rough reading is enough to choose
            "greed": self.greed * weight,
            "tries": self.tries if weight else 1,
        }

    @staticmethod
    def propose(
        move: mpp.Move, turn: float, tries: int, guide: Evidence, greed: float, sizes: Sizes
    ) -> float:
        if move.n == 0:
            return -math.inf
        if move.onward():
            return _extend(move, turn, tries, guide, greed, sizes)
        return _retract(move, turn, tries, guide, greed, sizes)
