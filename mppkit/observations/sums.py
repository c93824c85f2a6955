"""Compiled: the entry of a signal whose objects add up."""

import math
from collections.abc import Callable

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.changes import changed
from mppkit.engine.entries import ACCEPT, CHANGE, PLACES, PREVIEW, PROFILE, RECOMPUTE, SCORES, SLOPE
from mppkit.engine.move import Move
from mppkit.observations.adding import adder
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, centre_of, within
from mppkit.observations.slopes import score_finder, slope_adder
from mppkit.observations.trial import Scoring, coverer, trial_of
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True


def no_integral(part: Bundle, a: ObjectRecord) -> float:
    return 0.0


def _half_a_pixel(points: Bundle, axis: int) -> float:
    return 0.5 * points.side(axis)


def _no_width(points: Bundle, axis: int) -> float:
    return 0.0


def sum_entry(
    footprint: Footprint,
    scoring: Scoring,
    layout: Layout,
    dimensions: int,
    separable: bool,
    integral: Callable,
    faintness: Callable,
) -> Callable:
    """Return the entry, which answers each of the chain's requests.

    `integral(part, a)` is the expected number of events that an object adds. `faintness(trial, part, a)` is
    what it pays for standing out too little from the noise.
    """
    value, reach_of, spread, at_point = footprint
    density = scoring.density
    copy_out = scoring.copy_out
    loss = scoring.loss
    copy_back = scoring.copy_back
    evaluate_all = scoring.evaluate_all
    cover = coverer(layout)
    add = adder(at_point, layout, dimensions, separable)
    find_scores = score_finder(value, scoring)
    add_slope = slope_adder(add, reach_of, scoring)
    span = layout.span
    strip_of = layout.strip
    run = layout.run
    place = layout.place
    half_width = _half_a_pixel if layout.are_pixels else _no_width

    def put_on_trial(move: Move, part: Bundle) -> None:
        """Copy the points that the move reaches, and add its change.

        A kernel may ask for SCORES before it has added any object. The mean is then left as it is.
        """
        trial = trial_of(move, part)
        trial.n_runs = 0
        for j in range(move.n_removed + move.n_added):
            a = move.objects[changed(move, j)[0]]
            cover(trial, part.points, centre_of(a), reach_of(part, a))
        copy_out(trial, part)
        if move.request == SCORES and move.n_added == 0:
            return
        for j in range(move.n_removed + move.n_added):
            slot, sign = changed(move, j)
            a = move.objects[slot]
            add(trial, part, unpack(part.arguments), a, reach_of(part, a), sign, True)

    def change(move: Move, part: Bundle) -> float:
        trial = trial_of(move, part)
        cost = 0.0
        for j in range(move.n_removed + move.n_added):
            slot, sign = changed(move, j)
            a = move.objects[slot]
            cost += sign * (integral(part, a) + faintness(trial, part, a))
        return cost + loss(trial, part)

    def recompute(move: Move, part: Bundle) -> float:
        """Add every object to the background. Return minus the log likelihood, up to a constant."""
        trial = trial_of(move, part)
        cost = 0.0
        for slot in range(move.n_stored):
            a = move.objects[slot]
            add(trial, part, unpack(part.arguments), a, reach_of(part, a), 1.0, False)
            cost += integral(part, a) + faintness(trial, part, a)
        for axis in range(dimensions):
            part.lengths[axis] = spread(part, part.typical[0], axis)
        return cost - evaluate_all(trial, part)

    def preview(move: Move, part: Bundle) -> float:
        """Return what the nearest data point would gain from the object `move.target`.

        The objects that the move removes are left out of the mean.
        """
        a = move.objects[move.target]
        points = part.points
        arguments = unpack(part.arguments)
        centre = centre_of(a)
        reach = reach_of(part, a)
        plane = span(points, 2, centre[2], half_width(points, 2))[0]
        line = span(points, 1, centre[1], half_width(points, 1))[0]
        if plane == points.shape[2] or line == points.shape[1]:
            return 0.0
        row = plane * points.shape[1] + line
        nearby = min(reach[0], max(0.5 * part.lengths[0], half_width(points, 0)))
        strip = strip_of(points, centre[0], nearby)
        first, end = run(strip, row)
        if first >= end:
            return 0.0
        point = (first + end) >> 1
        at = place(strip, point, row, line, plane)
        if not within(at, centre, reach):
            return 0.0
        observed = part.observed[point]
        mean = part.mean[point]
        for j in range(move.n_removed):
            b = move.objects[move.removed[j]]
            if within(at, centre_of(b), reach_of(part, b)):
                mean -= at_point(arguments, b, at, point)
        noise = unpack(part.noise_arguments)
        linking = unpack(part.link_arguments)
        gain = density(part, point, observed, mean + at_point(arguments, a, at, point), noise, linking)
        gain -= density(part, point, observed, mean, noise, linking)
        return gain if math.isfinite(gain) and observed < math.inf else 0.0

    def profile(move: Move, part: Bundle) -> float:
        """Evaluate `move.target` at the places in the first row of `move.scratch`, into its second row.

        Return one over the error that the data leave in each value, going by the noise at the middle point.
        """
        a = move.objects[move.target]
        rows = move.scratch
        arguments = unpack(part.arguments)
        low, high = rows[0, 0], rows[0, PLACES - 1]
        first, end = run(strip_of(part.points, (low + high) / 2, (high - low) / 2), 0)
        point = min((first + end) >> 1, len(part.mean) - 1)
        for k in range(PLACES):
            rows[1, k] = at_point(arguments, a, (rows[0, k], 0.0, 0.0), point)
        observed = part.observed[point]
        noise = unpack(part.noise_arguments)
        linking = unpack(part.link_arguments)
        step = 1e-3 * abs(value(part, part.typical[0], centre_of(part.typical[0])))
        curvature = 2.0 * density(part, point, observed, observed + step, noise, linking)
        curvature -= density(part, point, observed, observed, noise, linking)
        curvature -= density(part, point, observed, observed + 2.0 * step, noise, linking)
        return math.sqrt(curvature * (end - first) / PLACES) / step if curvature > 0.0 else 0.0

    def entry(move: Move, part: Bundle) -> float:
        if move.request == CHANGE or move.request == SCORES:
            put_on_trial(move, part)
            return change(move, part) if move.request == CHANGE else find_scores(move, part)
        if move.request == SLOPE:
            return add_slope(move, part)
        if move.request == PREVIEW:
            return preview(move, part)
        if move.request == RECOMPUTE:
            return recompute(move, part)
        if move.request == ACCEPT:
            copy_back(trial_of(move, part), part)
        if dimensions == 1 and move.request == PROFILE:
            return profile(move, part)
        return 0.0

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
