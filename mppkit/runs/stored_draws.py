"""The draws whose objects the chains stored."""

from collections.abc import Sequence

import numpy as np

from mppkit.inference.draws import Draw
from mppkit.parts import SceneView
from mppkit.solvers import Record


def shared_length(records: Sequence[Record]) -> int:
    """The draws after the warm-up that every chain has."""
    return min(len(record.variables["energy"]) - record.n_warmup for record in records)


def stored_objects(records: Sequence[Record]) -> list[np.ndarray]:
    """The objects of every chain's stored draws after the warm-up."""
    return [own.configurations[k] for own in records for k in sorted(own.configurations) if k >= own.n_warmup]


def values_at(scene: SceneView, record: Record, draw: int) -> dict[str, np.ndarray]:
    return {name: record.variables[name][record.n_warmup + draw] for name in scene.priors}


def stored_draws(scene: SceneView, records: Sequence[Record]) -> dict[int, list[Draw]]:
    """Each chain's, by their number after the warm-up."""
    first, length = records[0], shared_length(records)
    numbers = [k - first.n_warmup for k in sorted(first.configurations) if 0 <= k - first.n_warmup < length]
    return {k: [stored_draw(scene, record, k) for record in records] for k in numbers}


def stored_draw(scene: SceneView, record: Record, draw: int) -> Draw:
    at = draw + record.n_warmup
    unknowns = record.backgrounds.get(at, np.zeros(0))
    return Draw(values_at(scene, record, draw), record.configurations[at], unknowns, record.calibrations)
