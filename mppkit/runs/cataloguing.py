"""The catalogue of a run, from its chains' stored draws."""

from collections.abc import Sequence
from dataclasses import replace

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
    periods = {name: law.period for name, law in kind.marks().items() if isinstance(law, Periodic)}
    if scene.model.window.periodic:
        periods |= zip(kind.axes, sides_of(scene.bounds), strict=True)
    stack = Stack(columns, np.array([len(draw) for draw in draws]), scene.bounds, periods)
    return replace(result, tables={**result.tables, CATALOGUE: kind.labelled(catalogue(stack, derived))})
