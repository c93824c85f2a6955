"""The global envelope test by extreme rank lengths (Myllymäki and others, 2017)."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.goodness.frame import Frame
from mppkit.fitting.goodness.simulation import Case, Simulator
from mppkit.fitting.goodness.summaries import SUMMARIES, Summary, distances
from mppkit.fitting.region import finite_range
from mppkit.parts.wording import suggestion
from mppkit.space import Periodic

if TYPE_CHECKING:
    import xarray as xr

LEVEL = 0.05
SIMULATIONS, MOST_SIMULATIONS = 199, 19_999
NEIGHBOURS_SHOWN, MOST_TYPES_SHOWN = 30, 3
Request = tuple[str | Callable, Mapping[str, Any]]
"""A summary function, or its name, and its options."""


class Curves(NamedTuple):
    """A summary's `values` for the observed pattern, and then for each simulation."""

    summary: Summary
    values: np.ndarray
    independent: np.ndarray
    mixes: bool


def suitable_requests(cases: Sequence[Case]) -> list[Request]:
    """The summary functions that say something about these patterns, given their marks."""
    kind, objects = cases[0].scene.model.object, np.concatenate([case.objects for case in cases])
    requests: list[Request] = [("l_function", {}), ("l_function", {"intensity": "smooth"})]
    requests += [("pair_correlation", {}), ("nearest_neighbour", {})]
    for name, mark in kind.marks().items():
        if np.ptp(objects[name]) and objects[name].min() >= 0 and not isinstance(mark, Periodic):
            requests.append(("mark_correlation", {"mark": name}))
    for name, mark in list(kind.record_layout.categories().items())[:1]:
        counts = np.bincount(objects[name])
        commonest = np.argsort(-counts, kind="stable")[:MOST_TYPES_SHOWN]
        pairs = combinations_with_replacement([mark.names[k] for k in commonest if counts[k] > 1], 2)
        requests += [("l_function", {"between": pair, "mark": name}) for pair in pairs]
    return requests


def curves(cases: Sequence[Case], requests: Sequence[Request], count: int, seed: int | None) -> list[Curves]:
    """From one set of simulations. Replicates are averaged, each by its observed number of points."""
    if not 1 <= count <= MOST_SIMULATIONS:
        raise InputError(f"an envelope needs from 1 to {MOST_SIMULATIONS:,} simulations")
    random, frames = np.random.default_rng(seed), [Frame(case.scene) for case in cases]
    prepared = [_prepared(request, cases, frames) for request in requests]
    sums, mixes = [np.zeros((2, count + 2, len(own[0].r))) for own in prepared], True
    for case in cases:
        summaries = [own.pop(0) for own in prepared]  # their kernels are large, so each is dropped after use
        rows = [[summary.independent(case.objects), summary(case.objects)] for summary in summaries]
        simulator = Simulator(case, random)
        mixes &= simulator.mixes
        for pattern in simulator.patterns(count):
            for own, summary in zip(rows, summaries, strict=True):
                own.append(summary(pattern))
        for total, own in zip(sums, rows, strict=True):
            total += len(case.objects) * np.array([np.nan_to_num(own), ~np.isnan(own)])
    means = [total / np.where(weight > 0, weight, np.nan) for total, weight in sums]
    return [Curves(summary, mean[1:], mean[0], mixes) for summary, mean in zip(summaries, means, strict=True)]


def _prepared(request: Request, cases: Sequence[Case], frames: Sequence[Frame]) -> list[Summary]:
    name, options = str(getattr(request[0], "__name__", request[0])), dict(request[1])
    if name not in SUMMARIES:
        raise InputError(f"unknown summary function '{name}'; {suggestion(name, SUMMARIES)}")
    kind, scene, count = SUMMARIES[name], cases[0].scene, sum(len(case.objects) for case in cases)
    known = {field.name for field in dataclasses.fields(kind)} - {"frame", "observed", "marks"}
    for option in options.keys() - known:
        raise InputError(f"{name} has no option '{option}'; {suggestion(option, known)}")
    if np.ndim(options.get("intensity", 0)):
        raise InputError("simulated points have no given intensity; use intensity='smooth'")
    least = 2 * finite_range(scene) * (kind.neighbours > NEIGHBOURS_SHOWN)
    options["r"] = distances(options.get("r"), frames, count, min(kind.neighbours, NEIGHBOURS_SHOWN), least)
    return [
        kind(frame=frame, observed=case.objects, marks=scene.model.object.marks(), **options)
        for frame, case in zip(frames, cases, strict=True)
    ]


def p_values(values: np.ndarray, two_sided: bool = True) -> np.ndarray:
    """For each row, the share of rows that are at least as extreme: by their lowest rank, then the next."""
    order, places = np.argsort(values.T), np.arange(len(values))
    ordered = np.take_along_axis(values.T, order, 1)
    rises = ordered[:, 1:] != ordered[:, :-1]
    # Ties share the mean of their ranks. They are doubled, to stay whole.
    first = np.maximum.accumulate(np.pad(rises, ((0, 0), (1, 0))) * places, 1)
    last = (
        len(values) - 1 - np.maximum.accumulate(np.pad(rises[:, ::-1], ((0, 0), (1, 0))) * places, 1)[:, ::-1]
    )
    below, known = first + last, ~np.isnan(ordered)
    extreme = np.minimum(below, 2 * known.sum(1, keepdims=True) - 2 - below) if two_sided else below
    ranks = np.empty(order.shape, ">u2")  # in this byte order, rows compare as their bytes do
    np.put_along_axis(ranks, order, np.where(known, extreme, 2 * len(values)), 1)
    rows = np.ascontiguousarray(np.sort(ranks.T)).view(f"S{2 * len(ranks)}").ravel()
    return np.searchsorted(np.sort(rows), rows, "right") / len(values)


def tested(found: Curves) -> "xr.Dataset":
    """The envelope is the range of the curves that the test would not reject."""
    import xarray as xr

    shares, simulated = p_values(found.values), found.values[1:]
    typical, known = found.values[shares > LEVEL], np.isfinite(simulated).sum(0)
    columns = {
        "observed": found.values[0],
        "low": np.fmin.reduce(typical),
        "mean": np.nansum(simulated, 0) / np.where(known, known, np.nan),
        "high": np.fmax.reduce(typical),
        "independent": found.independent,
    }
    return xr.Dataset(
        {name: ("r", values) for name, values in columns.items()} | {"p_value": shares[0]},  # type: ignore[operator]
        {"r": found.summary.r},
        {
            "function": found.summary.title,
            "symbol": found.summary.symbol,
            "simulations": len(simulated),
            "mixes": int(found.mixes),
        },
    )


def tested_together(found: Sequence[Curves]) -> "xr.DataTree":
    """A test for each function, under a root whose `p_value` allows for their number."""
    import xarray as xr

    overall = p_values(np.column_stack([p_values(own.values) for own in found]), two_sided=False)[0]
    tests = {own.summary.title.replace("/", "|"): tested(own) for own in found}
    return xr.DataTree.from_dict({"/": xr.Dataset({"p_value": overall}), **tests})
