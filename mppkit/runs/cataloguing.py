"""The catalogue of a run, from its chains' stored draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE, MOST_DRAWS, catalogue
from mppkit.parts.view import sides_of
from mppkit.scene import Scene
from mppkit.solvers import Record
from mppkit.space import Periodic


def catalogued(result: Result, scene: Scene, records: Sequence[Record]) -> Result:
    """With a catalogue, if the model is sampled given data and has stored any draw after its warm-up."""
    if not (scene.image or scene.data) or scene.model.solver.mode != "samples" or scene.model.observed:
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
    rows = _in_sight(catalogue(stack, derived), scene)
    return replace(result, tables={**result.tables, CATALOGUE: kind.labelled(rows)})


def periods_of(scene: Scene) -> dict[str, float]:
    """Of the columns that wrap round."""
    kind = scene.model.object
    periods = {name: law.period for name, law in kind.marks().items() if isinstance(law, Periodic)}
    sides = dict(zip(kind.axes, map(float, sides_of(scene.bounds)), strict=True))
    return periods | (sides if scene.model.window.periodic else {})


def _in_sight(rows: Any, scene: Scene) -> Any:
    """Without the rows amid missing pixels, where a signal's objects come from the prior alone."""
    if scene.data is None or scene.data.positions is not None or not np.isnan(scene.data.values).any():
        return rows
    from scipy.ndimage import map_coordinates, maximum_filter

    seen = maximum_filter(np.isfinite(scene.data.values), 3).astype(np.uint8)
    places = rows[[*scene.model.object.axes[::-1]]].to_numpy(float).T
    return rows[map_coordinates(seen, places, order=0, mode="nearest") > 0].reset_index(drop=True)
