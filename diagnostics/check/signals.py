"""Is a signal's running mean what its function gives, is its reach long enough, and is its noise sound?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.compiler.primitives import unpack
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.laws import TEST as DISTRIBUTION_TEST
from mppkit.diagnostics.check.report import CheckResult, Outcome
from mppkit.objects.base import plain_objects
from mppkit.observations.layouts import along, centre_of, within
from mppkit.observations.signal_functions import as_python

POINTS = 200  # the data points at which the mean is recomputed, over all the stops
STOPS = 10
MOST_OBJECTS = 300
# These two are shares of an object's peak that it may still have just beyond its reach.
MOST_CUT = 0.02
NOTABLE_CUT = 0.002
UNSEEN = 0.2  # a loss below this share of the noise does not matter
LIMIT = 6.0


def check_signal(context: Context, signal: mpp.Signal) -> Iterator[CheckResult]:
    part = context.label(signal)
    (centre,) = context.anywhere(1)
    share = min(MOST_OBJECTS / max(context.scene.size, 1), 1.0)
    chain = seeded_chain(context.bare(region=context.box(centre, share * context.scene.area)), context.random)
    yield CheckResult(part, "mean", *_mean(context, signal, chain))
    if context.scene.reach_of(signal) < math.inf or signal.own_reach_for(context.scene):
        yield CheckResult(part, "reach", *_reach(context, signal))
    is_library_noise = type(signal.noise).__module__.startswith("mppkit.observations")
    if not is_library_noise:
        yield CheckResult(f"noise '{signal.noise.type_name}'", DISTRIBUTION_TEST, *_noise(context, signal))


def _mean(context: Context, signal: mpp.Signal, chain: mpp.Chain) -> Outcome:
    """Recompute the predicted mean at several stops along a run, since any one may find no objects."""
    state = chain.program.state_of(signal)
    proposals = context.times(2000)
    most = 0
    empty = state.mean.ravel() - (signal.otherwise or 0.0)
    chain.begin()
    for _ in range(STOPS):
        objects = plain_objects(chain.advance(proposals, 10.0).objects)
        most = max(most, len(objects))
        fault = _wrong_mean(context, signal, objects, state.mean.ravel() - empty, empty)
        if fault:
            return "fault", fault
    if not most:
        return "note", "never exercised: the run held no objects"
    states = f"{STOPS} states of a chain, the largest with a count of {most}"
    return "ok", f"it matches the objects combined by `{signal.combine}`, in {states}"


def _wrong_mean(
    context: Context, signal: mpp.Signal, objects: list[Any], given: np.ndarray, empty: np.ndarray
) -> str:
    """Say where the chain's `given` mean differs from the signal's function run as Python, or return ""."""
    shape, bundle = as_python(signal, context.scene)
    reaches = [shape.reach_of(bundle, a) for a in objects]
    arguments = unpack(bundle.arguments)
    data = context.scene.data_of(signal)
    places = data.places()
    has_value = np.flatnonzero(np.isfinite(data.values))
    likeliest = has_value[np.argsort(-np.abs(given[has_value]))[: 20 * POINTS]]
    for point in context.random.permutation(likeliest)[: POINTS // STOPS]:
        at: Any = (*places[point].tolist(), 0.0, 0.0)[:3]
        near = [a for a, reach in zip(objects, reaches, strict=True) if within(at, centre_of(a), reach)]
        wanted = _combined(signal, at, near, [shape.at_point(arguments, a, at, point) for a in near])
        if abs(given[point] - wanted) > 1e-7 * np.abs([given, empty]).max():
            return f"at {at[: len(places.T)]} the objects give {given[point]:.7g}; recomputed, {wanted:.7g}"
    return ""


def _combined(signal: mpp.Signal, at: tuple[float, ...], objects: list[Any], values: list[float]) -> float:
    """Combine the objects' values at a point by the definition, with none of the chain's shortcuts."""
    otherwise = signal.otherwise or 0.0
    pairs = list(zip(objects, values, strict=True))
    if signal.combine == "sum":
        return sum(values)
    if signal.combine == "max":
        return max([otherwise, *values])
    if signal.combine == "nearest":
        ranked = [(math.dist(centre_of(a), at), value) for a, value in pairs]
    else:
        ranked = [(at[0] - a.x, value) for a, value in pairs if a.x <= at[0]]
    return min(ranked)[1] if ranked else otherwise


def _reach(context: Context, signal: mpp.Signal) -> Outcome:
    """Compare what random objects give just beyond their reach with their peaks, and with the noise."""
    shape, bundle = as_python(signal, context.scene)
    cut = 0.0  # the largest share of a peak
    loss = 0.0  # the largest value that is more than MOST_CUT of its peak
    for a in plain_objects(context.scene.placed_objects(context.anywhere(context.times(50)))):
        centre = centre_of(a)
        reach = shape.reach_of(bundle, a)
        inner = [along(centre, 0, centre[0] + share * reach[0]) for share in (0, 0.25, 0.5, 0.75)]
        peak = max(abs(shape.value(bundle, a, at)) for at in inner)
        if not (peak > 0 and math.isfinite(max(reach))):
            continue
        for axis in range(context.scene.dimensions):
            beyond = [along(centre, axis, centre[axis] + sign * 1.001 * reach[axis]) for sign in (-1, 1)]
            left = max(abs(shape.value(bundle, a, at)) for at in beyond)
            cut = max(cut, left / peak)
            if left > MOST_CUT * peak:
                loss = max(loss, left)
    message = f"just beyond it an object still has {cut:.2g} of its peak"
    if loss > UNSEEN * _scatter(context, signal):
        return "fault", f"its reach is too short: {message}"
    if loss > 0:
        message += ", which the noise hides"
    return "note" if cut > NOTABLE_CUT else "ok", message


def _scatter(context: Context, signal: mpp.Signal) -> float:
    """Estimate the noise's standard deviation where the data are low. It is 0 if the noise has no draws."""
    low = np.nanquantile(context.scene.data_of(signal).values, 0.1)
    drawn = signal.noise.draw(context.random, np.full(1000, low))
    return 0.0 if drawn is None else _quartile_range(drawn) / 1.35


def _quartile_range(drawn: np.ndarray) -> float:
    return float(np.ptp(np.quantile(drawn, [0.25, 0.75])))


def _noise(context: Context, signal: mpp.Signal) -> Outcome:
    """Test a noise's draws against its density.

    Over draws at one mean, the ratio of their density at another mean to their own density averages 1.
    """
    noise = signal.noise
    mean = float(np.nanmean(context.scene.data_of(signal).values))
    count = max(context.times(5000), 1000)
    drawn = noise.draw(context.random, np.full(count, mean))
    if drawn is None:
        return "note", "it has no `draw`, so a run has no predictions and its residuals are not judged"
    step = 0.2 * (_quartile_range(drawn) or float(drawn.std()))
    arguments = noise.arguments()
    for shift in -step, step:
        log_ratios = [
            noise.log_density(y, mean + shift, *arguments) - noise.log_density(y, mean, *arguments)
            for y in drawn.tolist()
        ]
        ratios = np.exp(log_ratios)
        if not abs(ratios.mean() - 1) <= LIMIT * ratios.std() / math.sqrt(count):
            message = (
                f"its draws do not follow its density at a mean of {mean:.4g}, or that is not normalised"
            )
            return "fault", message
    return "ok", f"{count:,} draws follow its density"
