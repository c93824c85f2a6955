"""The expected number of events, which is the integral of a signal's rate.

A plain sum is integrated object by object, and steps on a line stretch by stretch. Any other rate is summed
over a grid of nodes, which join the events as further points.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.cells import grid_positions
from mppkit.engine.move import Move
from mppkit.engine.observing import sorted_objects
from mppkit.observations.adding import differs
from mppkit.observations.coverage import is_covered
from mppkit.observations.data import Data, Triple
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import along, centre_of
from mppkit.observations.noise import LEAST_MEAN, below_zero
from mppkit.parts.data_arguments import Column
from mppkit.parts.record import ObjectRecord
from mppkit.parts.view import area_of, cell_centres, side_of, sides_of

UNSIGNED_INDICES = True
NODES_PER_EVENT = 4
NODES_PER_SPREAD = 3
FEWEST_NODES = 2048
MOST_NODES = 4_000_000

# Gauss-Legendre nodes crowded towards the object, to suit any width down to a hundredth of the reach.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(20)
_NODES = ((1 + _ROOTS) / 2) ** 3
_SHARES = 1.5 * _WEIGHTS * ((1 + _ROOTS) / 2) ** 2
_STRETCH_ROOTS, _STRETCH_WEIGHTS = np.polynomial.legendre.leggauss(8)


def _along_axis(axis: int, inner: Callable) -> Callable:
    """Return the integral of `inner` along one axis through `at`, within the reach and the data's box."""

    def edge(part: Bundle, a: ObjectRecord, at: Triple, inside: float, outside: float) -> float:
        """Find by bisection where the signal ends. Nodes across a disc's edge would err by a tenth."""
        for _ in range(16):
            middle = (inside + outside) / 2
            if inner(part, a, along(at, axis, middle)) != 0.0:
                inside = middle
            else:
                outside = middle
        return outside

    def integral(part: Bundle, a: ObjectRecord, at: Triple, centre: Triple, reach: Triple) -> float:
        low = max(centre[axis] - reach[axis], part.low[axis])
        high = min(centre[axis] + reach[axis], part.high[axis])
        if not low < high:
            return 0.0
        middle = min(max(centre[axis], low), high)
        total = 0.0
        for side in range(2):
            end = high if side else low
            if not inner(part, a, along(at, axis, end)) and inner(part, a, along(at, axis, middle)):
                end = edge(part, a, at, middle, end)
            for k in range(len(_NODES)):
                place = along(at, axis, middle + (end - middle) * _NODES[k])
                total += abs(end - middle) * _SHARES[k] * inner(part, a, place)
        return total

    return integral


def object_by_object(footprint: Footprint, dimensions: int, separable: bool) -> Callable:
    """Return the function that integrates one object's rate over the data's box, by quadrature."""
    value = footprint.value
    reach_of = footprint.reach_of

    def over(axis: int, inner: Callable) -> Callable:
        integral = _along_axis(axis, inner)
        return lambda part, a, at: integral(part, a, at, centre_of(a), reach_of(part, a))

    along_x, along_y, along_z = (over(axis, value) for axis in range(3))
    whole = along_x
    for axis in range(1, dimensions):
        whole = over(axis, whole)

    def is_product(part: Bundle, a: ObjectRecord, peak: float) -> bool:
        x, y, z = centre_of(a)
        reach = reach_of(part, a)
        for share in 0.03, 0.12, 0.4:
            dx = share * reach[0]
            dy = share * reach[1]
            dz = share * reach[2] if dimensions > 2 else 0.0
            product = value(part, a, (x + dx, y, z)) * value(part, a, (x, y + dy, z)) / peak
            product = product * value(part, a, (x, y, z + dz)) / peak
            if differs(value(part, a, (x + dx, y + dy, z + dz)), product, peak):
                return False
        return True

    def integral(part: Bundle, a: ObjectRecord) -> float:
        """The number of events that an object is expected to add."""
        centre = centre_of(a)
        peak = value(part, a, centre) if separable else 0.0
        if not (peak and is_product(part, a, peak)):
            return whole(part, a, centre)
        product = along_x(part, a, centre) * along_y(part, a, centre) / peak
        return product * along_z(part, a, centre) / peak if dimensions > 2 else product

    return integral


def as_declared(own_integral: Callable, arguments_of: Callable, dimensions: int) -> Callable:
    """Return the function that integrates one object's rate by the signal's own formula."""

    def integral(part: Bundle, a: ObjectRecord) -> float:
        return own_integral(a, part.low[:dimensions], part.high[:dimensions], *arguments_of(part))

    return integral


def medians_of(events: Data, wanted: Mapping[str, Column]) -> tuple[float, ...]:
    """Return the median of each wanted column, or its default if the table lacks it."""
    medians = []
    for name, how in wanted.items():
        if len(events.columns.get(name, ())):
            medians.append(float(np.median(events.columns[name])))
        else:
            medians.append(float(how.default or 0.0))
    return tuple(medians)


def as_probes(events: Data, probes: Data) -> Data:
    """Prepare places at which to predict a rate.

    Each gets the columns of a random event, and those outside the window get no exposure.
    """
    count = probes.values.size
    random = np.random.default_rng(0)
    rows = random.integers(max(events.values.size, 1), size=count)
    columns = {
        name: column[rows] if len(column) else np.zeros(count) for name, column in events.columns.items()
    }
    columns |= dict(zip(events.axes, probes.places().T, strict=True))
    if events.coverage is None:
        return replace(probes, columns=columns)
    is_seen = is_covered(events.coverage, events.bounds, probes.places())
    return replace(probes, columns=columns, exposures=is_seen.astype(float))


def stretch_by_stretch(footprint: Footprint, link: Callable, is_nearest: bool) -> Callable:
    """Return the function that integrates a rate on a line, where each object owns a stretch.

    The stretch ends at the next object or, if `is_nearest`, half-way to each neighbour.
    """
    value = footprint.value

    def over(part: Bundle, a: ObjectRecord, low: float, high: float) -> float:
        total = 0.0
        linking = unpack(part.link_arguments)
        for k in range(len(_STRETCH_ROOTS)):
            x = (low + high + (high - low) * _STRETCH_ROOTS[k]) / 2
            rate = link(part.background + value(part, a, (x, 0.0, 0.0)), *linking)
            total += _STRETCH_WEIGHTS[k] * (rate if rate >= 0.0 else math.inf)
        return total * (high - low) / 2

    def expected(move: Move, part: Bundle, proposed: bool) -> float:
        objects = sorted_objects(move, proposed)
        total = 0.0
        start = part.low[0]
        high = part.high[0]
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
    """An event's value is 1, and its mean is the rate. A node's is 0, and its mean is the expected count."""
    at_event = math.log(mean if mean > LEAST_MEAN else LEAST_MEAN)
    return at_event if observed else below_zero(mean) - mean


def with_nodes(events: Data, spread: float) -> tuple[Data, np.ndarray]:
    """Return the events and the nodes as one `Data`, sorted by x, and the index of each event there.

    A node has the median of each column, and the size of its cell as its exposure.
    """
    area = area_of(events.bounds)
    sides = np.array(sides_of(events.bounds))
    count = events.values.size
    for_spread = area * (NODES_PER_SPREAD / spread) ** len(sides)
    wanted = min(max(NODES_PER_EVENT * count, for_spread, FEWEST_NODES), MOST_NODES)
    cells = np.ceil(sides / side_of(area / wanted, len(sides))).astype(int)
    nodes = np.column_stack([*grid_positions(cell_centres(events.bounds, cells)).values()])
    sizes = np.full(len(nodes), area / len(nodes))
    if events.coverage is not None:
        from skimage.transform import resize_local_mean

        sizes *= resize_local_mean(events.coverage.astype(float), cells[::-1]).ravel()
        nodes = nodes[sizes > 0]
        sizes = sizes[sizes > 0]
    positions = np.vstack([events.places(), nodes])
    order = np.argsort(positions[:, 0], kind="stable")
    is_event = order < count
    exposures = np.ones(count) if events.exposures is None else events.exposures
    columns = {}
    for name, column in events.columns.items():
        median = np.median(column) if count else 0.0
        columns[name] = np.r_[column, np.full(len(nodes), median)][order]
    both = replace(
        events,
        values=is_event.astype(float),
        positions=positions[order],
        rows=None,
        exposures=np.r_[exposures, sizes][order],
        columns=columns | dict(zip(events.axes, positions[order].T, strict=True)),
    )
    return both, np.argsort(order)[:count]
