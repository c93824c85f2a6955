"""Compiled: the entry of a signal whose objects add up."""

import math
from collections.abc import Callable
from typing import Any

from mppkit.compiler.primitives import unpack
from mppkit.engine.changes import changed
from mppkit.engine.entries import ACCEPT, CHANGE, PLACES, PREVIEW, PROFILE, RECOMPUTE, SCORES, SLOPE
from mppkit.observations.adding import adder
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, centre_of, within
from mppkit.observations.slopes import score_finder, slope_adder
from mppkit.observations.trial import Scoring, coverer, trial_of

UNSIGNED_INDICES = True


def no_integral(part: Any, a: Any) -> float:
    return 0.0


def _half_a_pixel(points: Any, axis: int) -> float:
    return 0.5 * points.side(axis)


def _no_width(points: Any, axis: int) -> float:
    return 0.0


def sum_entry(
    shape: Footprint,
    scoring: Scoring,
    layout: Layout,
    dimensions: int,
    separable: bool,
    integral: Callable,
    faintness: Callable,
) -> Callable:
    """`integral(part, a)` counts the events that an object adds. `faintness(trial, part, a)` is its cost."""
    value, reach_of, spread, at_point = shape
    density, copy_out, loss, copy_back, evaluate_all = scoring[:5]
    cover, add = coverer(layout), adder(at_point, layout, dimensions, separable)
    find_scores, add_slope = score_finder(value, scoring), slope_adder(add, reach_of, scoring)
    span, strip_of, run, place = layout.span, layout.strip, layout.run, layout.place
    half_width = _half_a_pixel if layout.are_pixels else _no_width

    def put_on_trial(move: Any, part: Any) -> None:
        """The points that the move reaches, with its change. For SCORES it may have added nothing yet."""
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

    def change(move: Any, part: Any) -> float:
        trial, cost = trial_of(move, part), 0.0
        for j in range(move.n_removed + move.n_added):
            slot, sign = changed(move, j)
            a = move.objects[slot]
            cost += sign * (integral(part, a) + faintness(trial, part, a))
        return cost + loss(trial, part)

    def recompute(move: Any, part: Any) -> float:
        """Add every object to the background. Returns minus the log likelihood, but for its constant."""
        trial, cost = trial_of(move, part), 0.0
        for slot in range(move.n_stored):
            a = move.objects[slot]
            add(trial, part, unpack(part.arguments), a, reach_of(part, a), 1.0, False)
            cost += integral(part, a) + faintness(trial, part, a)
        for axis in range(dimensions):
            part.lengths[axis] = spread(part, part.typical[0], axis)
        return cost - evaluate_all(trial, part)

    def preview(move: Any, part: Any) -> float:
        """What the point by the object `move.target` would gain from it, once the removed ones are gone."""
        a, points, given = move.objects[move.target], part.points, unpack(part.arguments)
        centre, reach = centre_of(a), reach_of(part, a)
        plane = span(points, 2, centre[2], half_width(points, 2))[0]
        line = span(points, 1, centre[1], half_width(points, 1))[0]
        if plane == points.shape[2] or line == points.shape[1]:
            return 0.0
        row = plane * points.shape[1] + line
        strip = strip_of(points, centre[0], min(reach[0], max(0.5 * part.lengths[0], half_width(points, 0))))
        first, end = run(strip, row)
        if first >= end:
            return 0.0
        point = (first + end) >> 1
        at = place(strip, point, row, line, plane)
        if not within(at, centre, reach):
            return 0.0
        observed, mean = part.observed[point], part.mean[point]
        for j in range(move.n_removed):
            b = move.objects[move.removed[j]]
            if within(at, centre_of(b), reach_of(part, b)):
                mean -= at_point(given, b, at, point)
        noise, linking = unpack(part.noise_arguments), unpack(part.link_arguments)
        gain = density(part, point, observed, mean + at_point(given, a, at, point), noise, linking)
        gain -= density(part, point, observed, mean, noise, linking)
        return gain if math.isfinite(gain) and observed < math.inf else 0.0

    def profile(move: Any, part: Any) -> float:
        """Put the values of `move.target` at the places in the scratch's first row into its second.

        Returns one over the error that the data leave in each, by the noise at the middle point.
        """
        a, rows, given = move.objects[move.target], move.scratch, unpack(part.arguments)
        low, high = rows[0, 0], rows[0, PLACES - 1]
        first, end = run(strip_of(part.points, (low + high) / 2, (high - low) / 2), 0)
        point = min((first + end) >> 1, len(part.mean) - 1)
        for k in range(PLACES):
            rows[1, k] = at_point(given, a, (rows[0, k], 0.0, 0.0), point)
        seen, noise, linking = part.observed[point], unpack(part.noise_arguments), unpack(part.link_arguments)
        step = 1e-3 * abs(value(part, part.typical[0], centre_of(part.typical[0])))
        curvature = 2.0 * density(part, point, seen, seen + step, noise, linking)
        curvature -= density(part, point, seen, seen, noise, linking)
        curvature -= density(part, point, seen, seen + 2.0 * step, noise, linking)
        return math.sqrt(curvature * (end - first) / PLACES) / step if curvature > 0.0 else 0.0

    def entry(move: Any, part: Any) -> float:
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
