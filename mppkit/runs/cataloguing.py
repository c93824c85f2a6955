"""The catalogue of a run, from its chains' stored draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.kernels.general import grows_by_factors
from mppkit.observations import Observation
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE, MOST_DRAWS, catalogue
from mppkit.parts.view import sides_of
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Categorical, Periodic, ends

if TYPE_CHECKING:
    from mppkit.outputs.matching import Stack


def has_catalogue(scene: Scene) -> bool:
    """Whether the model is sampled given data."""
    return scene.has_data and scene.model.solver.mode == "samples" and not scene.model.observed


def outlined(result: Result, scene: Scene) -> Result:
    """With the shapes of the catalogue's rows. Points need none."""
    kind, rows = scene.model.object, result.tables.get(CATALOGUE)
    if rows is None or kind.geometry == "point" or not set(kind.columns) <= set(rows):
        return result
    return replace(result, catalogue_outlines=kind.outline(rows))


def catalogued(result: Result, scene: Scene, records: Sequence[Record]) -> Result:
    """With a catalogue, if the model has one and has stored any draw after its warm-up."""
    if not has_catalogue(scene):
        return result
    draws = [
        objects
        for record in records
        for draw, objects in sorted(record.configurations.items())
        if draw >= record.n_warmup
    ]
    if not draws:
        return result
    from mppkit.outputs.matching import Stack

    draws, kind = evenly(draws, MOST_DRAWS), scene.model.object
    columns = {
        name: np.concatenate([draw[name] for draw in draws]) for name in [*kind.columns, *kind.exported]
    }
    derived = {name: columns.pop(name) for name in kind.exported}
    stack = Stack(columns, np.array([len(draw) for draw in draws]), scene.bounds, periods_of(scene))
    rows = _in_sight(
        catalogue(stack, derived, None if _has_position(scene) else _by_marks(stack, scene)), scene
    )
    return replace(result, tables={**result.tables, CATALOGUE: kind.labelled(rows)})


def _has_position(scene: Scene) -> bool:
    terms = [term for term in scene.model.energy if scene.is_data(term)]
    return not terms or any(not isinstance(term, Observation) or term.sees_position(scene) for term in terms)


def _by_marks(stack: "Stack", scene: Scene) -> "Stack | None":
    """The same objects, placed by the mark that changes least between draws, for its prior's width."""
    from mppkit.outputs.matching import Stack

    marks = scene.model.object.marks()
    columns = {name: stack.columns[name] for name in marks}
    held = np.flatnonzero(stack.counts)
    best: tuple[float, str, np.ndarray, np.ndarray] | None = None
    for name, mark in marks.items():
        if isinstance(mark, Categorical) or not np.ptp(ends(mark)) or not len(held):
            continue
        values, span = columns[name], np.array(ends(mark), float)
        if grows_by_factors(mark):
            values, span = np.log(values.clip(1e-300)), np.log(span)
        draws = np.split(values, np.cumsum(stack.counts)[:-1])
        pairs = zip(held, np.roll(held, len(held) // 2), strict=True)
        gaps = np.concatenate(
            [np.abs(draws[j][:, None] - draws[k]).min(axis=1) for j, k in evenly([*pairs], 20)]
        )
        if best is None or np.median(gaps) / np.ptp(span) < best[0]:
            best = np.median(gaps) / np.ptp(span), name, values, span
    if best is None:
        return None
    _, name, values, span = best
    del columns[name]
    bounds = min(span[0], values.min()), max(span[1], values.max())
    periods = {"x" if key == name else key: period for key, period in stack.periods.items() if key in marks}
    return Stack({"x": values, **columns}, stack.counts, bounds, periods)


def periods_of(scene: Scene) -> dict[str, float]:
    """Of the columns that wrap round."""
    kind = scene.model.object
    periods = {name: law.period for name, law in kind.marks().items() if isinstance(law, Periodic)}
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
