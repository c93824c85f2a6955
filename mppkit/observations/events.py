"""The number of events that a signal leads one to expect, which is the integral of its rate.

A plain sum is integrated object by object, and steps on a line stretch by stretch. Any other rate is summed
over a grid of nodes, which join the events as further points.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.engine.cells import grid_positions
from mppkit.engine.observing import sorted_objects
from mppkit.observations.adding import differs
from mppkit.observations.coverage import is_covered
from mppkit.observations.data import Data
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Triple, along, centre_of
from mppkit.observations.noise import LEAST_MEAN, below_zero
from mppkit.parts.data_arguments import Column
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

UNSIGNED_INDICES = True
NODES_PER_EVENT, NODES_PER_SPREAD, FEWEST_NODES, MOST_NODES = 4, 3, 2048, 4_000_000

# Gauss-Legendre nodes crowded towards the object, to suit any width down to a hundredth of the reach.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(20)
_NODES, _SHARES = ((1 + _ROOTS) / 2) ** 3, 1.5 * _WEIGHTS * ((1 + _ROOTS) / 2) ** 2
_STRETCH_ROOTS, _STRETCH_WEIGHTS = np.polynomial.legendre.leggauss(8)


def _along_axis(axis: int, inner: Callable) -> Callable:
    """The integral of `inner` along one axis through `at`, within the object's reach and the data's box."""

    def edge(part: Any, a: Any, at: Triple, inside: float, outside: float) -> float:
        """Where it ends, as a disc does. Nodes on both sides of that would be off by a tenth."""
        for _ in range(16):
            middle = (inside + outside) / 2
            is_inside = inner(part, a, along(at, axis, middle)) != 0.0
            inside, outside = (middle, outside) if is_inside else (inside, middle)
        return outside

    def integral(part: Any, a: Any, at: Triple, centre: Triple, reach: Triple) -> float:
        low = max(centre[axis] - reach[axis], part.low[axis])
        high = min(centre[axis] + reach[axis], part.high[axis])
        middle, total = min(max(centre[axis], low), high), 0.0
        for side in range(2 if low < high else 0):
            end = high if side else low
            if not inner(part, a, along(at, axis, end)) and inner(part, a, along(at, axis, middle)):
                end = edge(part, a, at, middle, end)
            for k in range(len(_NODES)):
                place = along(at, axis, middle + (end - middle) * _NODES[k])
                total += abs(end - middle) * _SHARES[k] * inner(part, a, place)
        return total

    return integral


def object_by_object(shape: Footprint, dimensions: int, separable: bool) -> Callable:
    value, reach_of = shape.value, shape.reach_of

    def over(axis: int, inner: Callable) -> Callable:
        integral = _along_axis(axis, inner)
        return lambda part, a, at: integral(part, a, at, centre_of(a), reach_of(part, a))

    along_x, along_y, along_z = (over(axis, value) for axis in range(3))
    whole = reduce(lambda inner, axis: over(axis, inner), range(1, dimensions), along_x)

    def is_product(part: Any, a: Any, peak: float) -> bool:
        (x, y, z), reach = centre_of(a), reach_of(part, a)
        for share in 0.03, 0.12, 0.4:
            dx, dy, dz = share * reach[0], share * reach[1], share * reach[2] * (dimensions > 2)
            product = value(part, a, (x + dx, y, z)) * value(part, a, (x, y + dy, z)) / peak
            if differs(
                value(part, a, (x + dx, y + dy, z + dz)),
                product * value(part, a, (x, y, z + dz)) / peak,
                peak,
            ):
                return False
        return True

    def integral(part: Any, a: Any) -> float:
        """The number of events that an object is expected to add."""
        centre = centre_of(a)
        peak = value(part, a, centre) if separable else 0.0
        if not (peak and is_product(part, a, peak)):
            return whole(part, a, centre)
        product = along_x(part, a, centre) * along_y(part, a, centre) / peak
        return product * along_z(part, a, centre) / peak if dimensions > 2 else product

    return integral


def as_declared(own_integral: Callable, arguments_of: Callable, dimensions: int) -> Callable:
    """By the signal's own formula."""

    def integral(part: Any, a: Any) -> float:
        return own_integral(a, part.low[:dimensions], part.high[:dimensions], *arguments_of(part))

    return integral


def medians_of(events: Data, wanted: Mapping[str, Column]) -> tuple[float, ...]:
    """Of each column, or its default if the table lacks it."""
    return tuple(
        float(np.median(events.columns[name]) if len(events.columns.get(name, ())) else how.default or 0.0)
        for name, how in wanted.items()
    )


def as_probes(events: Data, probes: Data) -> Data:
    """Places at which to predict: each with a random event's columns, and no exposure outside the window."""
    count, random = probes.values.size, np.random.default_rng(0)
    rows = random.integers(max(events.values.size, 1), size=count)
    columns = {
        name: column[rows] if len(column) else np.zeros(count) for name, column in events.columns.items()
    }
    columns |= dict(zip(events.axes, probes.places().T, strict=True))
    if events.coverage is None:
        return replace(probes, columns=columns)
    is_seen = is_covered(events.coverage, events.bounds, probes.places())
    return replace(probes, columns=columns, exposures=is_seen.astype(float))


def stretch_by_stretch(shape: Footprint, link: Callable, is_nearest: bool) -> Callable:
    """On a line, where an object owns the stretch up to the next one or half-way to its neighbours."""
    value = shape.value

    def over(part: Any, a: Any, low: float, high: float) -> float:
        total, linking = 0.0, unpack(part.link_arguments)
        for k in range(len(_STRETCH_ROOTS)):
            x = (low + high + (high - low) * _STRETCH_ROOTS[k]) / 2
            rate = link(part.background + value(part, a, (x, 0.0, 0.0)), *linking)
            total += _STRETCH_WEIGHTS[k] * (rate if rate >= 0.0 else math.inf)
        return total * (high - low) / 2

    def expected(move: Any, part: Any, proposed: bool) -> float:
        objects, total = sorted_objects(move, proposed), 0.0
        start, high = part.low[0], part.high[0]
        for k in range(len(objects) - 1, -1, -1):
            low = objects[k].x
            if is_nearest:
                low = (low + objects[k - 1].x) / 2 if k else start
            low = max(low, start)
            if low < high:
                total += over(part, objects[k], low, high)
                high = low
        if start < high:
            rate = link(part.background + part.otherwise, *unpack(part.link_arguments))
            total += (high - start) * (rate if rate >= 0.0 else math.inf)
        return total

    return expected


def log_density_with_nodes(observed: float, mean: float) -> float:
    """An event is 1, and its mean the rate. A node is 0, and its mean what its cell is expected to hold."""
    at_event = math.log(mean if mean > LEAST_MEAN else LEAST_MEAN)
    return at_event if observed else below_zero(mean) - mean


def with_nodes(events: Data, spread: float) -> tuple[Data, np.ndarray]:
    """The events and the nodes by rising x, and where among those each event is.

    A node has the median of each column.
    """
    area, sides, count = area_of(events.bounds), np.array(sides_of(events.bounds)), events.values.size
    wanted = max(NODES_PER_EVENT * count, area * (NODES_PER_SPREAD / spread) ** len(sides), FEWEST_NODES)
    cells = np.ceil(sides / side_of(area / min(wanted, MOST_NODES), len(sides))).astype(int)
    nodes = np.column_stack([*grid_positions(cell_centres(events.bounds, cells)).values()])
    sizes = np.full(len(nodes), area / len(nodes))
    if events.coverage is not None:
        from skimage.transform import resize_local_mean

        sizes *= resize_local_mean(events.coverage.astype(float), cells[::-1]).ravel()
        nodes, sizes = nodes[sizes > 0], sizes[sizes > 0]
    positions = np.vstack([events.places(), nodes])
    order = np.argsort(positions[:, 0], kind="stable")
    is_event = order < count
    exposures = np.ones(count) if events.exposures is None else events.exposures
    columns = {
        name: np.r_[column, np.full(len(nodes), np.median(column) if count else 0.0)][order]
        for name, column in events.columns.items()
    }
    both = replace(
        events,
        values=is_event.astype(float),
        positions=positions[order],
        rows=None,
        exposures=np.r_[exposures, sizes][order],
        columns=columns | dict(zip(events.axes, positions[order].T, strict=True)),
    )
    return both, np.argsort(order)[:count]
