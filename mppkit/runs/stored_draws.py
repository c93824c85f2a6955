"""The draws whose objects the chains stored.

A draw's *index* counts from the start of the warm-up, and its *number* from the end of the warm-up.
"""

from collections.abc import Sequence

import numpy as np

from mppkit.inference.draws import Draw
from mppkit.parts import SceneView
from mppkit.solvers import Record


def shared_length(records: Sequence[Record]) -> int:
    """Count the draws after the warm-up that every chain has."""
    return min(len(record.variables["energy"]) - record.n_warmup for record in records)


def stored_indices(record: Record) -> list[int]:
    """List the indices of one chain's stored draws after the warm-up."""
    return [index for index in sorted(record.configurations) if index >= record.n_warmup]


def stored_objects(records: Sequence[Record]) -> list[np.ndarray]:
    """List the objects of every chain's stored draws after the warm-up."""
    return [record.configurations[index] for record in records for index in stored_indices(record)]


def values_at(scene: SceneView, record: Record, draw: int) -> dict[str, np.ndarray]:
    """Give the parameters' values at the draw with this number."""
    return {name: record.variables[name][record.n_warmup + draw] for name in scene.priors}


def stored_draws(scene: SceneView, records: Sequence[Record]) -> dict[int, list[Draw]]:
    """Give the draws that every chain stored, by their number. Interrupted chains may have stored others."""
    by_chain = [{index - record.n_warmup for index in stored_indices(record)} for record in records]
    numbers = sorted(set.intersection(*by_chain))
    return {number: [stored_draw(scene, record, number) for record in records] for number in numbers}


def all_stored_draws(scene: SceneView, records: Sequence[Record]) -> list[Draw]:
    """List the stored draws of all chains together, earliest first."""
    return [draw for of_chains in stored_draws(scene, records).values() for draw in of_chains]


def stored_draw(scene: SceneView, record: Record, draw: int) -> Draw:
    """Give the whole state of one chain at the stored draw with this number."""
    index = draw + record.n_warmup
    unknowns = record.backgrounds.get(index, np.zeros(0))
    return Draw(values_at(scene, record, draw), record.configurations[index], unknowns, record.calibrations)
