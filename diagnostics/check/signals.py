"""Is a signal's running mean what its function gives, is its reach long enough, and is its noise sound?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.compiler.primitives import unpack
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.objects.base import plain_objects
from mppkit.observations.layouts import along, centre_of, within

POINTS, STOPS, MOST_OBJECTS = 200, 10, 300
MOST_CUT, NOTABLE_CUT = 0.02, 0.002  # of an object's peak, just beyond its reach
UNSEEN = 0.2  # of the noise
LIMIT = 6.0


def check_signal(context: Context, signal: mpp.Signal) -> Iterator[CheckResult]:
    part, (centre,) = context.label(signal), context.anywhere(1)
    share = min(MOST_OBJECTS / max(context.scene.size, 1), 1.0)
    chain = seeded_chain(context.bare(region=context.box(centre, share * context.scene.area)), context.random)
    yield CheckResult(part, "mean", *_mean(context, signal, chain))
    if context.scene.reach_of(signal) < math.inf or signal.own_reach_for(context.scene):
        yield CheckResult(part, "reach", *_reach(context, signal))
    yield from (
        CheckResult(f"noise '{signal.noise.type_name}'", "law", *found) for found in _noise(context, signal)
    )


def _mean(context: Context, signal: mpp.Signal, chain: mpp.Chain) -> tuple[Any, str]:
    """At several stops along a run, since any one of them may find no objects."""
    state, proposals, most = chain.program.state_of(signal), context.times(2000), 0
    empty = state.mean.ravel() - (signal.otherwise or 0.0)
    chain.begin()
    for _ in range(STOPS):
        objects = plain_objects(chain.advance(proposals, 10.0).objects)
        most = max(most, len(objects))
        if fault := _wrong_mean(context, signal, objects, state.mean.ravel() - empty, empty):
            return "fault", fault
    if not most:
        return "note", "never exercised: the run held no objects"
    return "ok", f"at {STOPS} stops of a run it is what up to {most} objects give, by `{signal.combine}`"


def _wrong_mean(
    context: Context, signal: mpp.Signal, objects: list[Any], given: np.ndarray, empty: np.ndarray
) -> str:
    """Where what is `given` differs from the function itself, run as Python at some points."""
    (shape, bundle), data = signal.as_python(context.scene), context.scene.data_of(signal)
    reaches, arguments = [shape.reach_of(bundle, a) for a in objects], unpack(bundle.arguments)
    places, has_value = data.places(), np.flatnonzero(np.isfinite(data.values))
    likeliest = has_value[np.argsort(-np.abs(given[has_value]))[: 20 * POINTS]]
    for point in context.random.permutation(likeliest)[: POINTS // STOPS]:
        at: Any = (*places[point].tolist(), 0.0, 0.0)[:3]
        near = [a for a, reach in zip(objects, reaches, strict=True) if within(at, centre_of(a), reach)]
        wanted = _combined(signal, at, near, [shape.at_point(arguments, a, at, point) for a in near])
        if abs(given[point] - wanted) > 1e-7 * np.abs([given, empty]).max():
            return f"at {at[: len(places.T)]} the objects give {given[point]:.7g}; recomputed, {wanted:.7g}"
    return ""


def _combined(signal: mpp.Signal, at: Any, objects: list[Any], values: list[float]) -> float:
    """By the definitions, with none of the chain's shortcuts."""
    otherwise, pairs = signal.otherwise or 0.0, [*zip(objects, values, strict=True)]
    if signal.combine == "sum":
        return sum(values)
    if signal.combine == "max":
        return max([otherwise, *values])
    if signal.combine == "nearest":
        ranked = [(math.dist(centre_of(a), at), value) for a, value in pairs]
    else:
        ranked = [(at[0] - a.x, value) for a, value in pairs if a.x <= at[0]]
    return min(ranked)[1] if ranked else otherwise


def _reach(context: Context, signal: mpp.Signal) -> tuple[Any, str]:
    (shape, bundle), cut, loss = signal.as_python(context.scene), 0.0, 0.0
    for a in plain_objects(context.scene.placed_objects(context.anywhere(context.times(50)))):
        centre, reach = centre_of(a), shape.reach_of(bundle, a)
        inner = [along(centre, 0, centre[0] + share * reach[0]) for share in (0, 0.25, 0.5, 0.75)]
        peak = max(abs(shape.value(bundle, a, at)) for at in inner)
        for axis in range(context.scene.dimensions) if peak > 0 and math.isfinite(max(reach)) else ():
            beyond = (along(centre, axis, centre[axis] + sign * 1.001 * reach[axis]) for sign in (-1, 1))
            left = max(abs(shape.value(bundle, a, at)) for at in beyond)
            cut, loss = max(cut, left / peak), max(loss, left * (left > MOST_CUT * peak))
    message = f"just beyond it an object still has {cut:.2g} of its peak"
    if loss > UNSEEN * _scatter(context, signal):
        return "fault", f"its reach is too short: {message}"
    return "note" if cut > NOTABLE_CUT else "ok", message + ", which the noise hides" * (loss > 0)


def _scatter(context: Context, signal: mpp.Signal) -> float:
    """The noise's sd where the data are low, from its quartiles. It is 0 for noise with no draws."""
    low = np.nanquantile(context.scene.data_of(signal).values, 0.1)
    drawn = signal.noise.draw(context.random, np.full(1000, low))
    return 0.0 if drawn is None else _quartile_range(drawn) / 1.35


def _quartile_range(drawn: np.ndarray) -> float:
    return float(np.ptp(np.quantile(drawn, [0.25, 0.75])))


def _noise(context: Context, signal: mpp.Signal) -> Iterator[tuple[Any, str]]:
    """Over draws at one mean, the ratio of the density at another mean to their own averages 1."""
    noise, values = signal.noise, context.scene.data_of(signal).values
    if type(noise).__module__.startswith("mppkit.observations"):
        return
    mean, count = float(np.nanmean(values)), max(context.times(5000), 1000)
    if (drawn := noise.draw(context.random, np.full(count, mean))) is None:
        yield "note", "it has no `draw`, so a run has no predictions and its residuals are not judged"
        return
    step = 0.2 * (_quartile_range(drawn) or float(drawn.std()))
    arguments = noise.arguments()
    for shift in -step, step:
        ratios = np.exp(
            [
                noise.log_density(y, mean + shift, *arguments) - noise.log_density(y, mean, *arguments)
                for y in drawn.tolist()
            ]
        )
        if not abs(ratios.mean() - 1) <= LIMIT * ratios.std() / math.sqrt(count):
            yield (
                "fault",
                f"its draws do not follow its density at a mean of {mean:.4g}, or that is not normalised",
            )
            return
    yield "ok", f"{count:,} draws follow its density"
