"""The catalogue of a run, from its chains' stored draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mppkit.common.convergence import unmixed_share
from mppkit.common.thinning import evenly
from mppkit.inference.draws import Draw
from mppkit.kernels.general import grows_by_factors
from mppkit.observations import Observation, Signal
from mppkit.observations.signal_traits import roles_of
from mppkit.observations.traits import leading_signal
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE, MOST_DRAWS, catalogue
from mppkit.parts.view import sides_of
from mppkit.runs.stored_draws import stored_draw, stored_indices
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Categorical, Mark, ends
from mppkit.space.marks import circle_of

if TYPE_CHECKING:
    import pandas as pd

    from mppkit.outputs.matching import Stack
    from mppkit.runs.sources import Sources

WIDER = 1.15  # a source is `wide` if it is surely this many times as wide as the median one
COMPARED_PAIRS = 20  # of draws, to measure how much a mark changes between draws


class _Catalogue(NamedTuple):
    rows: "pd.DataFrame"
    draws: list[np.ndarray]
    """The objects of each draw that the rows were made from."""


@dataclass
class _Latest:
    """A scene's last catalogue, with the records that it was made from."""

    records: Sequence[Record] | None = None
    catalogue: _Catalogue | None = None


class _Coordinate(NamedTuple):
    """A mark that serves as the coordinate by which objects without a position are matched."""

    name: str
    values: np.ndarray
    bounds: tuple[float, float]


def has_catalogue(scene: Scene) -> bool:
    """Whether the objects are sampled given data."""
    return scene.has_data and scene.model.solver.mode == "samples" and not scene.model.observed


def outlined(result: Result, scene: Scene) -> Result:
    """Add the outlines of the catalogue's rows to a result. Points need none."""
    kind = scene.model.object
    rows = result.tables.get(CATALOGUE)
    if rows is None or kind.geometry == "point" or not set(kind.record_layout.columns) <= set(rows):
        return result
    return replace(result, catalogue_outlines=kind.outline(rows))


def catalogued(result: Result, scene: Scene, records: Sequence[Record]) -> Result:
    """Add a catalogue to a result, if the model has one and any draw was stored after the warm-up."""
    if not has_catalogue(scene):
        return result
    found = _cached_catalogue(scene, records)
    if found is None:
        return result
    return replace(result, tables={**result.tables, CATALOGUE: found.rows}, draws=found.draws)


def unmixed_sources(scene: Scene, records: Sequence[Record], spent: float = 1.0) -> float:
    """Give the share of a signal's sources that fail the verdict's limits, or 1 if there is no signal."""
    if not has_catalogue(scene) or _leading_signal(scene) is None:
        return 1.0
    found = _cached_catalogue(scene, records)
    rows = None if found is None else found.rows
    mean_count = np.mean([record.variables["n_objects"][record.n_warmup :].mean() for record in records])
    return unmixed_share(rows, len(records), float(mean_count), spent)


def periods_of(scene: Scene) -> dict[str, float]:
    """Give the period of each column that wraps round: angles, and the axes of a periodic window."""
    periods = {name: high - low for name, (low, high) in _circular_marks(scene).items()}
    if scene.model.window.periodic:
        for axis, side in zip(scene.model.object.axes, sides_of(scene.bounds), strict=True):
            periods[axis] = float(side)
    return periods


def _circular_marks(scene: Scene) -> dict[str, tuple[float, float]]:
    circles = {name: circle_of(mark) for name, mark in scene.model.object.marks().items()}
    return {name: circle for name, circle in circles.items() if circle}


def _leading_signal(scene: Scene) -> Signal | None:
    """A mosaic's whole scene has no data to ask its signal about, since its tiles have them."""
    return leading_signal(scene) if scene.datasets else None


def _new_cache(scene: Scene) -> _Latest:
    return _Latest()


def _cached_catalogue(scene: Scene, records: Sequence[Record]) -> _Catalogue | None:
    """The last catalogue is kept, since the one that shows that a run has mixed is also its result."""
    latest = scene.derived(_new_cache)
    if latest.records is not records:
        latest.catalogue = _catalogue(scene, records)
        latest.records = records
    return latest.catalogue


def _catalogue(scene: Scene, records: Sequence[Record]) -> _Catalogue | None:
    """Match the objects of some stored draws. There is no catalogue if no draw was stored."""
    indices = [stored_indices(record) for record in records]
    most_per_chain = max(MOST_DRAWS // len(records), 1)
    chosen = [
        (record, index)
        for record, own in zip(records, indices, strict=True)
        for index in evenly(own, most_per_chain)
    ]
    if not chosen:
        return None
    objects, counts, measures = _objects_of(scene, chosen)

    kind = scene.model.object
    layout = kind.record_layout
    derived = {name: objects[name] for name in kind.exported}
    for name, values in measures.items():
        if name not in layout.columns:
            derived.setdefault(name, values)

    # ESS and R-hat need chains of equal length, and columns whose names are still free.
    are_equal = len({len(own) for own in indices}) == 1
    names_are_free = {"ess", "r_hat"}.isdisjoint([*layout.columns, *derived])
    n_chains = len(records) if are_equal and names_are_free else 0

    stack = _stack(scene, objects, counts)
    matched_as = None if _has_position(scene) else _placed_by_marks(stack, scene)
    kind_column = "type" if len(layout.each_kind()) > 1 else None
    mixing_columns = _mixing_columns(scene, has_position=matched_as is None)
    rows = catalogue(stack, derived, matched_as, kind_column, n_chains, mixing_columns)
    rows = _with_wide(_near_valid_pixels(rows, scene), scene)
    return _Catalogue(layout.labelled(rows), np.split(objects, counts.cumsum()[:-1]))


def _objects_of(
    scene: Scene, chosen: Sequence[tuple[Record, int]]
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Give the objects of some draws end to end, each draw's count, and what a signal measures of them."""
    if scene.datasets and any(isinstance(term, Signal) for term in scene.model.energy):
        draws = [stored_draw(scene, record, index - record.n_warmup) for record, index in chosen]
        sources = _resolved_sources(scene, draws)
        return sources.objects, sources.counts, sources.measures()
    tables = [record.configurations[index] for record, index in chosen]
    return np.concatenate(tables), np.array([len(table) for table in tables]), {}


def _resolved_sources(scene: Scene, draws: list[Draw]) -> "Sources":
    """Sum the fragments of each source. An object that most draws have is less readily taken for one."""
    from mppkit.outputs.matching import match_draws
    from mppkit.runs.sources import Sources

    sources = Sources(scene, draws)
    if sources.can_sum and len(sources.objects):
        matches = match_draws(_stack(scene, sources.objects, sources.counts))
        likely = matches[(matches >= 0).mean(axis=1) > 0.5]
        persists = np.zeros(len(sources.objects), bool)
        persists[likely[likely >= 0]] = True
        sources.sum_fragments(persists)
    return sources


def _stack(scene: Scene, objects: np.ndarray, counts: np.ndarray) -> "Stack":
    from mppkit.outputs.matching import Stack

    columns = {name: objects[name] for name in scene.model.object.record_layout.columns}
    starts = {name: low for name, (low, _) in _circular_marks(scene).items()}
    return Stack(columns, counts, scene.bounds, periods_of(scene), starts)


def _mixing_columns(scene: Scene, has_position: bool) -> list[str]:
    """Name the columns by which a row's mixing is judged: its position and amplitude, or else its marks."""
    kind = scene.model.object
    if not has_position:
        return [name for name, mark in kind.marks().items() if not isinstance(mark, Categorical)]
    columns = list(kind.axes)
    signal = _leading_signal(scene)
    if signal is not None:
        amplitude = roles_of(signal, scene).amplitude
        if amplitude >= 0:
            columns.append(list(kind.marks())[amplitude])
    return columns


def _has_position(scene: Scene) -> bool:
    """Whether the data say anything about where the objects lie."""
    if not scene.datasets:  # as in a mosaic, whose tiles have the data
        return True
    terms = [term for term in scene.model.energy if scene.is_data(term)]
    return any(not isinstance(term, Observation) or term.sees_position(scene) for term in terms)


def _placed_by_marks(stack: "Stack", scene: Scene) -> "Stack | None":
    """Give the same objects with their steadiest mark as x, or None if no mark can serve."""
    from mppkit.outputs.matching import Stack

    kind = scene.model.object
    columns = {name: stack.columns[name] for name in kind.marks()}
    periods = {name: period for name, period in stack.periods.items() if name in columns}
    shared = _steadiest_mark(stack, kind.marks(), np.ones(stack.counts.sum(), bool))
    if shared is not None:
        del columns[shared.name]
        periods = {"x" if name == shared.name else name: period for name, period in periods.items()}
        return Stack({"x": shared.values, **columns}, stack.counts, shared.bounds, periods)
    n_kinds = len(kind.record_layout.each_kind())
    if n_kinds == 1:
        return None
    # Kinds that share no mark lie side by side, each placed by one of its own.
    places = 2.0 * columns["type"]
    for own_kind, rows in kind.record_layout.rows_by_kind(columns):
        own = _steadiest_mark(stack, own_kind.marks(), rows)
        if own is not None:
            low, high = own.bounds
            places[rows] += (own.values - low) / (high - low)
    return Stack({"x": places, **columns}, stack.counts, (0.0, 2.0 * n_kinds), periods)


def _steadiest_mark(stack: "Stack", marks: dict[str, Mark], rows: np.ndarray) -> _Coordinate | None:
    """Of the marks that all these rows have, find the one that changes least for its prior's width."""
    draw_of_row = np.repeat(np.arange(len(stack.counts)), stack.counts)[rows]
    counts = np.bincount(draw_of_row, minlength=len(stack.counts))
    if not counts.any():
        return None
    best = None
    least_change = np.inf
    for name, mark in marks.items():
        values = stack.columns[name][rows]
        span = np.array(ends(mark), float)
        if isinstance(mark, Categorical) or not np.ptp(span) or np.isnan(values).any():
            continue
        if grows_by_factors(mark) and values.min() >= 0:
            values = np.log(values.clip(1e-300))
            span = np.log(span)
        change = _change_between_draws(values, counts) / np.ptp(span)
        if best is None or change < least_change:
            least_change = change
            best = _Coordinate(name, values, (min(span[0], values.min()), max(span[1], values.max())))
    return best


def _change_between_draws(values: np.ndarray, counts: np.ndarray) -> float:
    """Give the median distance from a value to the nearest one in a draw that is far from its own."""
    draws = np.split(values, np.cumsum(counts)[:-1])
    occupied = np.flatnonzero(counts)
    pairs = list(zip(occupied, np.roll(occupied, len(occupied) // 2), strict=True))
    gaps = [np.abs(draws[j][:, None] - draws[k]).min(axis=1) for j, k in evenly(pairs, COMPARED_PAIRS)]
    return float(np.median(np.concatenate(gaps)))


def _with_wide(rows: "pd.DataFrame", scene: Scene) -> "pd.DataFrame":
    """Add the column `wide`, if the objects are sources in an image and have a mark for their width."""
    if scene.dimensions == 1 or "wide" in rows:
        return rows
    signal = _leading_signal(scene)
    width = -1 if signal is None else roles_of(signal, scene).width
    if width < 0:
        return rows
    name = list(scene.model.object.marks())[width]
    usual = rows[name][rows["probability"] > 0.5].median()
    least_plausible = rows[name] - 2 * rows[f"{name}_sd"]
    return rows.assign(wide=least_plausible > WIDER * usual)


def _near_valid_pixels(rows: "pd.DataFrame", scene: Scene) -> "pd.DataFrame":
    """Drop the rows amid missing pixels, where a signal's objects come from the prior alone."""
    if scene.data is None or scene.image is None or len(scene.datasets) > 1:
        return rows
    if not np.isnan(scene.data.values).any():
        return rows
    from scipy.ndimage import map_coordinates, maximum_filter

    near_valid = maximum_filter(np.isfinite(scene.data.values), 3).astype(np.uint8)
    places = rows[list(scene.model.object.axes[::-1])].to_numpy(float).T
    is_kept = map_coordinates(near_valid, places, order=0, mode="nearest") > 0
    return rows[is_kept].reset_index(drop=True)
