"""The catalogue of a run, from its chains' stored draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.convergence import unmixed_share
from mppkit.common.thinning import evenly
from mppkit.inference.draws import Draw
from mppkit.kernels.general import grows_by_factors
from mppkit.observations import Observation, Signal
from mppkit.observations.traits import leading_signal
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE, MOST_DRAWS, catalogue
from mppkit.parts.view import sides_of
from mppkit.runs.stored_draws import stored_draw
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Categorical, Mark, ends
from mppkit.space.marks import circle_of

if TYPE_CHECKING:
    from mppkit.outputs.matching import Stack
    from mppkit.runs.sources import Sources

WIDER = 1.15


def has_catalogue(scene: Scene) -> bool:
    """Whether the model is sampled given data."""
    return scene.has_data and scene.model.solver.mode == "samples" and not scene.model.observed


def outlined(result: Result, scene: Scene) -> Result:
    """With the shapes of the catalogue's rows. Points need none."""
    kind, rows = scene.model.object, result.tables.get(CATALOGUE)
    if rows is None or kind.geometry == "point" or not set(kind.record_layout.columns) <= set(rows):
        return result
    return replace(result, catalogue_outlines=kind.outline(rows))


def catalogued(result: Result, scene: Scene, records: Sequence[Record]) -> Result:
    """With a catalogue, if the model has one and has stored any draw after its warm-up."""
    if not has_catalogue(scene) or (found := _latest_catalogue(scene, records)) is None:
        return result
    rows, draws = found
    return replace(result, tables={**result.tables, CATALOGUE: rows}, draws=draws)


def unmixed_sources(scene: Scene, records: Sequence[Record]) -> float:
    """The share of a signal's sources that fail the verdict's limits. It is 1 if there is no signal."""
    if not (has_catalogue(scene) and scene.datasets and leading_signal(scene)):
        return 1.0
    found = _latest_catalogue(scene, records)
    count = np.mean([record.variables["n_objects"][record.n_warmup :].mean() for record in records])
    return unmixed_share(found and found[0], len(records), float(count))


def _memory(scene: Scene) -> dict[str, Any]:
    return {}


def _latest_catalogue(scene: Scene, records: Sequence[Record]) -> tuple[Any, list[np.ndarray]] | None:
    """It is kept, since the one that ends a run is also its result."""
    latest = scene.derived(_memory)
    if latest.get("of") is not records:
        latest.update(of=records, found=_catalogue(scene, records))
    return latest["found"]


def _catalogue(scene: Scene, records: Sequence[Record]) -> tuple[Any, list[np.ndarray]] | None:
    """Its rows, and the objects of each draw that they were made from."""
    each = [[k for k in sorted(own.configurations) if k >= own.n_warmup] for own in records]
    stored = [
        (own, k)
        for own, draws in zip(records, each, strict=True)
        for k in evenly(draws, max(MOST_DRAWS // len(records), 1))
    ]
    if not stored:
        return None
    kind = scene.model.object
    if any(isinstance(term, Signal) for term in scene.model.energy) and scene.datasets:
        sources = _resolved(scene, [stored_draw(scene, record, k - record.n_warmup) for record, k in stored])
        objects, counts, measures = sources.objects, sources.counts, sources.measures()
    else:
        draws = [record.configurations[k] for record, k in stored]
        objects, counts, measures = np.concatenate(draws), np.array([*map(len, draws)]), {}
    stack = _stack(scene, objects, counts)
    derived = {name: objects[name] for name in kind.exported}
    derived |= {
        name: values
        for name, values in measures.items()
        if name not in (*kind.record_layout.columns, *derived)
    }
    matched_as = None if _has_position(scene) else _by_marks(stack, scene)
    are_equal = len({len(draws) for draws in each}) == 1 and not {"ess", "r_hat"} & {
        *kind.record_layout.columns,
        *derived,
    }
    kinds = "type" if len(kind.record_layout.each_kind()) > 1 else None
    rows = catalogue(
        stack,
        derived,
        matched_as,
        kinds,
        len(records) if are_equal else 0,
        _judged(scene, matched_as is None),
    )
    return kind.record_layout.labelled(_with_wide(_in_sight(rows, scene), scene)), np.split(
        objects, counts.cumsum()[:-1]
    )


def _judged(scene: Scene, has_position: bool) -> list[str]:
    """The columns by which a row's mixing is judged: its position and strength, or else its marks."""
    kind = scene.model.object
    if not has_position:
        return [name for name, law in kind.marks().items() if not isinstance(law, Categorical)]
    signal = leading_signal(scene) if scene.datasets else None
    amplitude = signal.roles(scene).amplitude if signal else -1
    return [*kind.axes, [*kind.marks()][amplitude]] if amplitude >= 0 else [*kind.axes]


def _stack(scene: Scene, objects: np.ndarray, counts: np.ndarray) -> "Stack":
    from mppkit.outputs.matching import Stack

    columns = {name: objects[name] for name in scene.model.object.record_layout.columns}
    starts = {name: low for name, (low, _) in _circles(scene).items()}
    return Stack(columns, counts, scene.bounds, periods_of(scene), starts)


def _resolved(scene: Scene, draws: list[Draw]) -> "Sources":
    from mppkit.outputs.matching import match_draws
    from mppkit.runs.sources import Sources

    sources = Sources(scene, draws)
    if sources.can_sum and len(sources.objects):
        table = match_draws(_stack(scene, sources.objects, sources.counts))
        likely = table[(table >= 0).mean(axis=1) > 0.5]
        is_sure = np.zeros(len(sources.objects), bool)
        is_sure[likely[likely >= 0]] = True
        sources.sum_fragments(is_sure)
    return sources


def _with_wide(rows: Any, scene: Scene) -> Any:
    """Marks the sources of an image that are surely wider than the usual one."""
    signal = leading_signal(scene) if scene.datasets and scene.dimensions > 1 else None
    if signal is None or "wide" in rows or (mark := signal.roles(scene).width) < 0:
        return rows
    name = [*scene.model.object.marks()][mark]
    usual = rows[name][rows["probability"] > 0.5].median()
    return rows.assign(wide=rows[name] - 2 * rows[f"{name}_sd"] > WIDER * usual)


def _has_position(scene: Scene) -> bool:
    if not scene.datasets:  # as in a mosaic, whose tiles have the data
        return True
    terms = [term for term in scene.model.energy if scene.is_data(term)]
    return any(not isinstance(term, Observation) or term.sees_position(scene) for term in terms)


def _by_marks(stack: "Stack", scene: Scene) -> "Stack | None":
    """The same objects, placed by the mark that changes least between draws, for its prior's width."""
    from mppkit.outputs.matching import Stack

    kind = scene.model.object
    columns = {name: stack.columns[name] for name in kind.marks()}
    periods = {name: period for name, period in stack.periods.items() if name in columns}
    if best := _steadiest(stack, kind.marks(), np.ones(stack.counts.sum(), bool)):
        name, values, bounds = best
        del columns[name]
        periods = {"x" if key == name else key: period for key, period in periods.items()}
        return Stack({"x": values, **columns}, stack.counts, bounds, periods)
    if len(kind.record_layout.each_kind()) == 1:
        return None
    # Kinds that share no mark lie side by side, each placed by one of its own.
    places = 2.0 * columns["type"]
    for own, rows in kind.record_layout.rows_by_kind(columns):
        if best := _steadiest(stack, own.marks(), rows):
            _, values, (low, high) = best
            places[rows] += (values - low) / (high - low)
    return Stack(
        {"x": places, **columns}, stack.counts, (0.0, 2.0 * len(kind.record_layout.each_kind())), periods
    )


def _steadiest(
    stack: "Stack", marks: dict[str, Mark], rows: np.ndarray
) -> tuple[str, np.ndarray, Any] | None:
    """Of the marks that all these objects have: its name, its values and their bounds."""
    draw = np.repeat(np.arange(len(stack.counts)), stack.counts)[rows]
    counts = np.bincount(draw, minlength=len(stack.counts))
    held = np.flatnonzero(counts)
    least, best = np.inf, None
    for name, mark in marks.items():
        values, span = stack.columns[name][rows], np.array(ends(mark), float)
        if isinstance(mark, Categorical) or not np.ptp(span) or not len(held) or np.isnan(values).any():
            continue
        if grows_by_factors(mark) and values.min() >= 0:
            values, span = np.log(values.clip(1e-300)), np.log(span)
        draws = np.split(values, np.cumsum(counts)[:-1])
        pairs = zip(held, np.roll(held, len(held) // 2), strict=True)
        gaps = np.concatenate(
            [np.abs(draws[j][:, None] - draws[k]).min(axis=1) for j, k in evenly([*pairs], 20)]
        )
        if best is None or np.median(gaps) / np.ptp(span) < least:
            least = np.median(gaps) / np.ptp(span)
            best = name, values, (min(span[0], values.min()), max(span[1], values.max()))
    return best


def _circles(scene: Scene) -> dict[str, tuple[float, float]]:
    return {name: ends for name, law in scene.model.object.marks().items() if (ends := circle_of(law))}


def periods_of(scene: Scene) -> dict[str, float]:
    """Of the columns that wrap round."""
    kind = scene.model.object
    periods = {name: high - low for name, (low, high) in _circles(scene).items()}
    sides = dict(zip(kind.axes, map(float, sides_of(scene.bounds)), strict=True))
    return periods | (sides if scene.model.window.periodic else {})


def _in_sight(rows: Any, scene: Scene) -> Any:
    """Without the rows amid missing pixels, where a signal's objects come from the prior alone."""
    if (
        scene.data is None
        or scene.image is None
        or len(scene.datasets) > 1
        or not np.isnan(scene.data.values).any()
    ):
        return rows
    from scipy.ndimage import map_coordinates, maximum_filter

    seen = maximum_filter(np.isfinite(scene.data.values), 3).astype(np.uint8)
    places = rows[[*scene.model.object.axes[::-1]]].to_numpy(float).T
    return rows[map_coordinates(seen, places, order=0, mode="nearest") > 0].reset_index(drop=True)
