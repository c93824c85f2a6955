"""Is a signal's running mean the sum of its function, is its reach long enough, and is its noise sound?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.objects.base import plain_objects
from mppkit.observations.brush import along, centre_of, within

SITES, MOST_OBJECTS = 200, 300
MOST_CUT, NOTABLE_CUT = 0.02, 0.002  # of an object's peak, just beyond its reach
UNSEEN = 0.2  # of the noise
LIMIT = 6.0


def check_signal(context: Context, signal: mpp.Signal) -> Iterator[CheckResult]:
    part, (centre,) = context.label(signal), context.anywhere(1)
    share = min(MOST_OBJECTS / max(context.scene.size, 1), 1.0)
    chain = seeded_chain(context.bare(region=context.box(centre, share * context.scene.area)), context.random)
    yield CheckResult(part, "mean", *_mean(context, signal, chain))
    yield CheckResult(part, "reach", *_reach(context, signal))
    yield from (
        CheckResult(f"noise '{signal.noise.type_name}'", "law", *found) for found in _noise(context, signal)
    )


def _mean(context: Context, signal: mpp.Signal, chain: mpp.Chain) -> tuple[Any, str]:
    """Against the function itself, run as Python at some sites."""
    canvas, proposals = chain.program.canvas, context.times(20_000)
    empty, (shape, bundle) = canvas.mean.ravel(), signal.as_python(context.scene)
    objects = plain_objects(chain.advance(proposals, 10.0).objects)
    added, places = canvas.mean.ravel() - empty, context.scene.data.places()  # type: ignore[union-attr]
    reaches = [shape.reach_of(bundle, a) for a in objects]
    likeliest = np.argsort(-np.abs(added))[: 20 * SITES]
    for site in context.random.permutation(likeliest)[:SITES]:
        at: Any = (*places[site].tolist(), 0.0, 0.0)[:3]
        near = [a for a, reach in zip(objects, reaches, strict=True) if within(at, centre_of(a), reach)]
        wanted = sum(shape.value(bundle, a, at) for a in near)
        if abs(added[site] - wanted) > 1e-7 * np.abs([added, empty]).max():
            return (
                "fault",
                f"at {at[: len(places.T)]} the objects add {added[site]:.7g}; recomputed, {wanted:.7g}",
            )
    return "ok", f"after {proposals:,} proposals it is the sum of {len(objects)} objects' signals"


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
    low = np.nanquantile(context.scene.data.values, 0.1)  # type: ignore[union-attr]
    drawn = signal.noise.draw(context.random, np.full(1000, low))
    return 0.0 if drawn is None else _quartile_range(drawn) / 1.35


def _quartile_range(drawn: np.ndarray) -> float:
    return float(np.ptp(np.quantile(drawn, [0.25, 0.75])))


def _noise(context: Context, signal: mpp.Signal) -> Iterator[tuple[Any, str]]:
    """Over draws at one mean, the ratio of the density at another mean to their own averages 1."""
    noise, values = signal.noise, context.scene.data.values  # type: ignore[union-attr]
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
