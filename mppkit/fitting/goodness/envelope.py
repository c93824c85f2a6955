"""The global envelope test by extreme rank lengths (Myllymäki and others, 2017)."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.goodness.geometry import WindowGeometry
from mppkit.fitting.goodness.simulation import Case, Simulator
from mppkit.fitting.goodness.summaries import SUMMARIES, Summary, distances
from mppkit.inference.border import interaction_range
from mppkit.parts.wording import suggestion
from mppkit.space import Periodic

if TYPE_CHECKING:
    import xarray as xr

LEVEL = 0.05
SIMULATIONS = 199
MOST_SIMULATIONS = 19_999
NEIGHBOURS_SHOWN = 30
MOST_TYPES_SHOWN = 3
Request = tuple[str | Callable, Mapping[str, Any]]
"""A summary function, or its name, and its options."""


class Curves(NamedTuple):
    """One summary function, for an observed pattern and its simulations.

    Attributes:
        values: a row for the observed pattern, and then one for each simulation.
        independent: the function's value for independent points.
        mixes: whether the simulations moved far enough from each other.
    """

    summary: Summary
    values: np.ndarray
    independent: np.ndarray
    mixes: bool


def suitable_requests(cases: Sequence[Case]) -> list[Request]:
    """The summary functions that say something about these patterns, given their marks."""
    kind = cases[0].scene.model.object
    objects = np.concatenate([case.objects for case in cases])
    requests: list[Request] = [
        ("l_function", {}),
        ("l_function", {"intensity": "smooth"}),
        ("pair_correlation", {}),
        ("nearest_neighbour", {}),
    ]
    for name, mark in kind.marks().items():
        if np.ptp(objects[name]) and objects[name].min() >= 0 and not isinstance(mark, Periodic):
            requests.append(("mark_correlation", {"mark": name}))
    categories = kind.record_layout.categories()
    if categories:
        name, types = next(iter(categories.items()))
        counts = np.bincount(objects[name])
        commonest = np.argsort(-counts, kind="stable")[:MOST_TYPES_SHOWN]
        labels = [types.names[k] for k in commonest if counts[k] > 1]
        for pair in combinations_with_replacement(labels, 2):
            requests.append(("l_function", {"between": pair, "mark": name}))
    return requests


def curves(cases: Sequence[Case], requests: Sequence[Request], count: int, seed: int | None) -> list[Curves]:
    """Evaluate each request on the observed patterns and on one set of `count` simulations.

    Replicates are averaged, each weighted by its observed number of points.
    """
    if not 1 <= count <= MOST_SIMULATIONS:
        raise InputError(f"an envelope needs from 1 to {MOST_SIMULATIONS:,} simulations")
    random = np.random.default_rng(seed)
    geometries = [WindowGeometry(case.scene) for case in cases]
    waiting = [_summaries_for(request, cases, geometries) for request in requests]
    totals = [np.zeros((count + 2, len(of_request[0].r))) for of_request in waiting]
    weights = [np.zeros(total.shape) for total in totals]
    mixes = True
    for case in cases:
        # A summary's kernel is large, so each is let go after its use.
        summaries = [of_request.pop(0) for of_request in waiting]
        tables, case_mixes = _evaluate(case, summaries, count, random)
        mixes = mixes and case_mixes
        for total, weight, table in zip(totals, weights, tables, strict=True):
            total += len(case.objects) * np.nan_to_num(table)
            weight[~np.isnan(table)] += len(case.objects)

    found = []
    for summary, total, weight in zip(summaries, totals, weights, strict=True):
        mean = total / np.where(weight > 0, weight, np.nan)
        found.append(Curves(summary, values=mean[1:], independent=mean[0], mixes=mixes))
    return found


def _evaluate(
    case: Case, summaries: Sequence[Summary], count: int, random: np.random.Generator
) -> tuple[list[np.ndarray], bool]:
    """A table for each summary, and whether the simulations mix.

    The rows are for independent points, for the observed pattern, and for each simulation.
    """
    tables = [[summary.independent(case.objects), summary(case.objects)] for summary in summaries]
    simulator = Simulator(case, random)
    for pattern in simulator.patterns(count):
        for rows, summary in zip(tables, summaries, strict=True):
            rows.append(summary(pattern))
    return [np.array(rows) for rows in tables], simulator.mixes


def _summaries_for(
    request: Request, cases: Sequence[Case], geometries: Sequence[WindowGeometry]
) -> list[Summary]:
    """The requested function for each case, all at the same distances."""
    function, options = request
    name = str(getattr(function, "__name__", function))
    if name not in SUMMARIES:
        raise InputError(f"unknown summary function '{name}'; {suggestion(name, SUMMARIES)}")
    summary_class = SUMMARIES[name]
    known = {field.name for field in dataclasses.fields(summary_class)} - {"geometry", "observed", "marks"}
    for option in options:
        if option not in known:
            raise InputError(f"{name} has no option '{option}'; {suggestion(option, known)}")
    if np.ndim(options.get("intensity", 0)):
        raise InputError("simulated points have no given intensity; use intensity='smooth'")

    scene = cases[0].scene
    n_points = sum(len(case.objects) for case in cases)
    neighbours = summary_class.neighbours
    least_reach = 0.0
    if neighbours > NEIGHBOURS_SHOWN:  # a test stops short, but not short of the interaction
        neighbours = NEIGHBOURS_SHOWN
        least_reach = 2 * interaction_range(scene)
    options = {**options, "r": distances(options.get("r"), geometries, n_points, neighbours, least_reach)}
    return [
        summary_class(geometry=geometry, observed=case.objects, marks=scene.model.object.marks(), **options)
        for geometry, case in zip(geometries, cases, strict=True)
    ]


def p_values(values: np.ndarray, two_sided: bool = True) -> np.ndarray:
    """For each row, the share of rows that are at least as extreme.

    Each value is ranked within its column. Rows are compared by their most extreme rank, then by the next.
    """
    n_rows, n_columns = values.shape
    order = np.argsort(values.T)
    ordered = np.take_along_axis(values.T, order, 1)
    is_known = ~np.isnan(ordered)
    extremity = _doubled_ranks(ordered)
    if two_sided:
        highest = 2 * (is_known.sum(1, keepdims=True) - 1)
        extremity = np.minimum(extremity, highest - extremity)

    # As big-endian bytes, each row's sorted ranks make one string, and strings sort as the rows should.
    ranks = np.empty(order.shape, ">u2")
    np.put_along_axis(ranks, order, np.where(is_known, extremity, 2 * n_rows), 1)
    keys = np.ascontiguousarray(np.sort(ranks.T)).view(f"S{2 * n_columns}").ravel()
    return np.searchsorted(np.sort(keys), keys, "right") / n_rows


def _doubled_ranks(ordered: np.ndarray) -> np.ndarray:
    """Twice the rank, from 0, of each value in sorted rows. Ties share their mean rank, so twice is whole."""
    places = np.arange(ordered.shape[1])

    def start_of_tie(rows: np.ndarray) -> np.ndarray:
        is_new = np.pad(rows[:, 1:] != rows[:, :-1], ((0, 0), (1, 0)))
        return np.maximum.accumulate(np.where(is_new, places, 0), axis=1)

    end_of_tie = places[-1] - start_of_tie(ordered[:, ::-1])[:, ::-1]
    return start_of_tie(ordered) + end_of_tie


def tested(found: Curves) -> "xr.Dataset":
    """The test of one function. Its envelope is the range of the curves that the test would not reject."""
    import xarray as xr

    p_of_curve = p_values(found.values)
    typical = found.values[p_of_curve > LEVEL]
    simulated = found.values[1:]
    n_known = np.isfinite(simulated).sum(0)
    return xr.Dataset(
        {
            "observed": ("r", found.values[0]),
            "low": ("r", np.fmin.reduce(typical)),
            "mean": ("r", np.nansum(simulated, 0) / np.where(n_known, n_known, np.nan)),
            "high": ("r", np.fmax.reduce(typical)),
            "independent": ("r", found.independent),
            "p_value": p_of_curve[0],
        },
        coords={"r": found.summary.r},
        attrs={
            "function": found.summary.title,
            "symbol": found.summary.symbol,
            "simulations": len(simulated),
            "mixes": int(found.mixes),
        },
    )


def tested_together(found: Sequence[Curves]) -> "xr.DataTree":
    """A test for each function, under a root whose `p_value` allows for their number."""
    import xarray as xr

    by_function = np.column_stack([p_values(function.values) for function in found])
    overall = p_values(by_function, two_sided=False)[0]
    tests = {function.summary.title.replace("/", "|"): tested(function) for function in found}
    return xr.DataTree.from_dict({"/": xr.Dataset({"p_value": overall}), **tests})
