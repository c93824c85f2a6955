"""Compiled: a signal's entry, which keeps the mean up to date as objects come and go."""

import math
from collections.abc import Callable
from typing import Any

from mppkit.compiler.primitives import unpack
from mppkit.engine.changes import changed
from mppkit.engine.entries import ACCEPT, CHANGE, PLACES, PREVIEW, PROFILE, REPAINT
from mppkit.observations.brush import brush, centre_of, copy_back, copy_out, total, weigher, within
from mppkit.observations.footprint import Footprint, integrator
from mppkit.observations.noise import Events, Noise

UNSIGNED_INDICES = True


def _nothing(part: Any, a: Any) -> float:
    return 0.0


def signal_entry(shape: Footprint, noise: Noise, sites: Any, dimensions: int, separable: bool) -> Callable:
    (value, reach_of, spread, unpacked), strip_of = shape, sites.strip
    cover, paint = brush(unpacked, sites, dimensions, separable)
    log_density, (weigh, loss) = (
        noise.log_density,
        weigher(noise.log_density, noise.log_survival, sites.have_errors),
    )
    integral = (
        integrator(shape, dimensions, separable and dimensions > 1) if isinstance(noise, Events) else _nothing
    )
    span, run, point, half_pixel = sites.span, sites.run, sites.point, 0.5 * sites.are_pixels
    have_errors = sites.have_errors

    def change(move: Any, part: Any) -> float:
        sheet, cost = move.sheet, 0.0
        sheet.n_runs = 0
        for j in range(move.n_removed + move.n_added):
            a = move.objects[changed(move, j)[0]]
            cover(sheet, part.sites, centre_of(a), reach_of(part, a))
        copy_out(sheet, part)
        for j in range(move.n_removed + move.n_added):
            slot, sign = changed(move, j)
            a = move.objects[slot]
            paint(sheet, part, unpack(part.arguments), a, reach_of(part, a), sign, True)
            cost += sign * integral(part, a)
        return cost + loss(sheet, part)

    def repaint(move: Any, part: Any) -> float:
        """Add every object to the background. Returns minus the log likelihood, but for its constant."""
        cost = 0.0
        for slot in range(move.n_stored):
            a = move.objects[slot]
            paint(move.sheet, part, unpack(part.arguments), a, reach_of(part, a), 1.0, False)
            cost += integral(part, a)
        for axis in range(dimensions):
            move.lengths[axis] = spread(part, part.typical[0], axis)
        weigh(part, 0, len(part.fit), part, 0)
        return cost - total(part.fit, len(part.fit))

    def preview(move: Any, part: Any) -> float:
        """What the site by the object `move.target` would gain from it, once the removed ones are gone."""
        a, sites = move.objects[move.target], part.sites
        centre, reach = centre_of(a), reach_of(part, a)
        plane, line = span(sites, 2, centre[2], half_pixel)[0], span(sites, 1, centre[1], half_pixel)[0]
        if plane == sites.shape[2] or line == sites.shape[1]:
            return 0.0
        row = plane * sites.shape[1] + line
        strip = strip_of(sites, centre[0], min(reach[0], max(0.5 * move.lengths[0], half_pixel)))
        first, end = run(strip, row)
        site = (first + end) >> 1
        at = point(strip, site, row, line, plane) if first < end else centre
        if first >= end or not within(at, centre, reach):
            return 0.0
        observed, mean, arguments = part.observed[site], part.mean[site], unpack(part.noise_arguments)
        for j in range(move.n_removed):
            b = move.objects[move.removed[j]]
            if within(at, centre_of(b), reach_of(part, b)):
                mean -= value(part, b, at)
        raised = mean + value(part, a, at)
        gain = log_density(observed, raised, *arguments) - log_density(observed, mean, *arguments)
        return gain if math.isfinite(gain) and observed < math.inf else 0.0

    def profile(move: Any, part: Any) -> float:
        """Put the values of `move.target` at the places in the scratch's first row into its second.

        Returns one over the error that the data leave in each, by the noise at the middle site.
        """
        a, rows, given = move.objects[move.target], move.scratch, unpack(part.arguments)
        for k in range(PLACES):
            rows[1, k] = unpacked(given, a, (rows[0, k], 0.0, 0.0))
        low, high, arguments = rows[0, 0], rows[0, PLACES - 1], unpack(part.noise_arguments)
        first, end = run(strip_of(part.sites, (low + high) / 2, (high - low) / 2), 0)
        seen = part.observed[(first + end) >> 1]
        sharpness = part.sharpness[(first + end) >> 1] if have_errors else 1.0
        step = 1e-3 * abs(value(part, part.typical[0], centre_of(part.typical[0])))
        loss = log_density(seen, seen, *arguments) - log_density(seen, seen + step, *arguments)
        return sharpness * math.sqrt(2.0 * loss * (end - first) / PLACES) / step if loss > 0.0 else 0.0

    def entry(move: Any, part: Any) -> float:
        if move.request == CHANGE:
            return change(move, part)
        if move.request == PREVIEW:
            return preview(move, part)
        if move.request == REPAINT:
            return repaint(move, part)
        if move.request == ACCEPT:
            copy_back(move.sheet, part)
        if dimensions == 1 and move.request == PROFILE:
            return profile(move, part)
        return 0.0

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
