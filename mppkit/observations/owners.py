"""Compiled: the entry of a signal in which each point takes the value of one object, its owner.

Each point remembers its owner's claim and value. A move chooses the points that it may win or lose, and the
objects near them compete for those again.
"""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import per_axis, unpack
from mppkit.engine.changes import begin, changed
from mppkit.engine.entries import ACCEPT, CHANGE, RECOMPUTE
from mppkit.engine.move import Move
from mppkit.engine.observing import is_removed
from mppkit.observations.adding import within_reach
from mppkit.observations.data import Triple
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, centre_of
from mppkit.observations.territories import Box, Rule
from mppkit.observations.trial import Scoring, aligned_zeros, copy_back, copy_out, coverer, trial_of
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
NOBODY = -1


def chosen_points(n_points: int) -> dict[str, object]:
    """Return the further fields of such a signal's trial.

    Each chosen point has a position, an index in the trial (`copies`) and one in the data (`points`), and
    the claim, value and owner that the move would leave it.
    """
    numbers = {name: aligned_zeros(n_points + 1) for name in ("x", "y", "z", "claims", "values")}
    indices = {name: np.zeros(n_points + 1, int) for name in ("copies", "points", "owners")}
    return {"n_chosen": 0, "expected": 0.0, "extents": np.zeros((8, 3)), **numbers, **indices}


def no_events(move: Move, part: Bundle, proposed: bool) -> float:
    return 0.0


def _clipped_middle(low: float, high: float, least: float, most: float) -> float:
    return (max(low, least) + min(high, most)) / 2


def _clipped_half(low: float, high: float, least: float, most: float) -> float:
    """Return half the length of a clipped interval, with room for rounding."""
    return max(min(high, most) - max(low, least), 0.0) / 2 + 1e-12 * (abs(least) + abs(most))


def _lesser(first: float, second: float) -> float:
    return min(first, second)


def _greater(first: float, second: float) -> float:
    return max(first, second)


def owner_entry(
    footprint: Footprint, scoring: Scoring, layout: Layout, rule: Rule, expected: Callable
) -> Callable:
    """Return the entry. `expected(move, part, proposed)` is the expected number of events."""
    reach_of = footprint.reach_of
    at_point = footprint.at_point
    loss = scoring.loss
    evaluate_all = scoring.evaluate_all
    highest, lowest, territory, rivals_near, by_value = rule
    cover = coverer(layout)
    strip_of = layout.strip
    place = layout.place

    if_near = within_reach(at_point)

    def claim(arguments: tuple, a: ObjectRecord, reach: Triple, at: Triple, point: int) -> float:
        if by_value:
            return if_near(arguments, a, reach, at, point, -math.inf)
        return highest(centre_of(a), reach, (at, at))

    def cover_territory(move: Move, trial: Bundle, part: Bundle, a: ObjectRecord) -> None:
        low, high = territory(move, trial, a, reach_of(part, a))
        middle = per_axis(_clipped_middle, low, high, part.low, part.high)
        cover(trial, part.points, middle, per_axis(_clipped_half, low, high, part.low, part.high))

    def choose(move: Move, trial: Bundle, part: Bundle) -> None:
        """List the covered points at which a changed object has, or would have, the highest claim."""
        strip = strip_of(part.points, 0.0, 0.0)
        height = part.points.shape[1]
        count = 0
        for r in range(trial.n_runs):
            run = trial.runs[r]
            row = run.row
            first = run.first
            length = run.end - run.first
            line = row % height
            plane = row // height
            best = trial.losses
            for k in range(length):
                best[k] = -math.inf
            for j in range(move.n_removed + move.n_added):
                a = move.objects[changed(move, j)[0]]
                centre = centre_of(a)
                reach = reach_of(part, a)
                for k in range(length):
                    at = place(strip, first + k, row, line, plane)
                    best[k] = max(best[k], highest(centre, reach, (at, at)))
            for k in range(length):  # each is written, and then kept or not: a branch would be a coin toss
                trial.x[count], trial.y[count], trial.z[count] = place(strip, first + k, row, line, plane)
                trial.points[count] = first + k
                trial.copies[count] = run.start + k
                count += best[k] >= part.claims[first + k]
        trial.n_chosen = count

    def box_of_chosen(trial: Bundle) -> Box:
        low = high = trial.x[0], trial.y[0], trial.z[0]
        for k in range(trial.n_chosen):
            at = trial.x[k], trial.y[k], trial.z[k]
            low, high = per_axis(_lesser, low, at), per_axis(_greater, high, at)
        return low, high

    def compete(move: Move, trial: Bundle, part: Bundle) -> None:
        """Find the claim and the value at each chosen point, once the move is made."""
        box = box_of_chosen(trial)
        arguments = unpack(part.arguments)
        count = trial.n_chosen
        x = trial.x
        y = trial.y
        z = trial.z
        claims = trial.claims
        owners = trial.owners
        rivals = rivals_near(move, box, part.reach)
        assured = -math.inf  # some rival claims every point of the box at least this strongly
        for j in range(len(rivals)):
            if not is_removed(move, rivals[j].slot):
                assured = max(assured, lowest(centre_of(rivals[j]), reach_of(part, rivals[j]), box))
        for k in range(count):
            claims[k] = part.otherwise if by_value else -math.inf
            owners[k] = NOBODY
        for j in range(len(rivals)):
            a = rivals[j]
            reach = reach_of(part, rivals[j])
            best = highest(centre_of(a), reach, box)
            if best < assured or best == -math.inf or is_removed(move, a.slot):
                continue
            for k in range(count):
                # Both are always read and written, since a store under a branch would not vectorise.
                own = claim(arguments, a, reach, (x[k], y[k], z[k]), trial.points[k])
                so_far = claims[k]
                owner = owners[k]
                claims[k], owners[k] = (own, j) if own > so_far else (so_far, owner)
        for k in range(count):
            if owners[k] == NOBODY:
                trial.values[k] = part.otherwise
            elif by_value:
                trial.values[k] = claims[k]
            else:
                trial.values[k] = at_point(arguments, rivals[owners[k]], (x[k], y[k], z[k]), trial.points[k])

    def change(move: Move, part: Bundle) -> float:
        trial = trial_of(move, part)
        trial.n_runs = 0
        for j in range(move.n_removed + move.n_added):
            cover_territory(move, trial, part, move.objects[changed(move, j)[0]])
        copy_out(trial, part)
        choose(move, trial, part)
        if trial.n_chosen:
            compete(move, trial, part)
        for k in range(trial.n_chosen):
            trial.mean[trial.copies[k]] += trial.values[k] - part.values[trial.points[k]]
        trial.expected = expected(move, part, True)
        return loss(trial, part) + (trial.expected - part.expected[0])

    def accept(move: Move, part: Bundle) -> None:
        trial = trial_of(move, part)
        copy_back(trial, part)
        for k in range(trial.n_chosen):
            point = trial.points[k]
            part.claims[point] = trial.claims[k]
            part.values[point] = trial.values[k]
        part.expected[0] = trial.expected

    def recompute(move: Move, part: Bundle) -> float:
        """Add each owner's value to the background. Return minus the log likelihood, up to a constant."""
        trial = trial_of(move, part)
        arguments = unpack(part.arguments)
        strip = strip_of(part.points, 0.0, 0.0)
        height = part.points.shape[1]
        begin(move)
        for point in range(len(part.mean)):
            part.claims[point] = part.otherwise if by_value else -math.inf
            part.values[point] = part.otherwise
        for slot in range(move.n_stored):
            a = move.objects[slot]
            reach = reach_of(part, move.objects[slot])
            a.slot = slot
            trial.n_runs = 0
            cover_territory(move, trial, part, a)
            for r in range(trial.n_runs):
                row = trial.runs[r].row
                for point in range(trial.runs[r].first, trial.runs[r].end):
                    at = place(strip, point, row, row % height, row // height)
                    own = claim(arguments, a, reach, at, point)
                    if own > part.claims[point]:
                        part.claims[point] = own
                        part.values[point] = own if by_value else at_point(arguments, a, at, point)
        for point in range(len(part.mean)):
            part.mean[point] += part.values[point]
        part.expected[0] = expected(move, part, False)
        return part.expected[0] - evaluate_all(trial_of(move, part), part)

    def entry(move: Move, part: Bundle) -> float:
        if move.request == CHANGE:
            return change(move, part)
        if move.request == RECOMPUTE:
            return recompute(move, part)
        if move.request == ACCEPT:
            accept(move, part)
        return 0.0

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
