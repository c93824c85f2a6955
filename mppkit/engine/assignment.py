"""Giving a chain's parameters new values, in a way that can be taken back."""

import math

import numpy as np

from mppkit.engine import queries
from mppkit.engine.changes import weighted
from mppkit.engine.storage import Storage
from mppkit.parts.unknowns import Values


class Assignment:
    """Made at once. It raises `FieldError`, and changes nothing, for values that some part cannot take.

    Attributes:
        gain: that of the log density of the objects and the data, with no normalising constant.
    """

    def __init__(
        self, storage: Storage, values: Values, temperature: float = 1.0, objects: np.ndarray | None = None
    ) -> None:
        """`objects` are the free ones with other marks, if those are to change too."""
        program, state = storage.program, storage.state
        self._storage, self._old, new = storage, program.setting, program.setting_for(values)
        changed = [bound for bound, reading in new.readings.items() if reading is not bound.reading]
        self._marks_change = objects is not None or any(
            bound.part.kind == "distribution" for bound in changed
        )
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []
        before, stale = self._log_density(temperature), program.adopt(new)
        if objects is not None and not self._replace(objects):
            self.gain = -math.inf
            return
        observations = [own for own in program.observations if own in stale or objects is not None]
        if stale or objects is not None:
            self._keep(state.statistics)
        if objects is not None or len(observations) < len(stale):
            storage.reserve(0)
            self._keep(state.memory[: state.move.n_stored])
            storage.recount(state.move.n_stored)
        for own in observations:
            self._keep(own.memory)
        storage.recompute(observations)
        self.gain = self._log_density(temperature) - before

    def _replace(self, objects: np.ndarray) -> bool:
        """False if a mark is out of range."""
        self._storage.reserve(0)
        move = self._storage.state.move
        free = move.objects[move.n_fixed : move.n_stored]
        self._keep(free)
        objects["slot"] = free["slot"]
        free[:] = objects
        return not self._storage.call(queries.resettle)

    def _keep(self, array: np.ndarray) -> None:
        self._kept.append((array, array.copy()))

    def _log_density(self, temperature: float) -> float:
        program, statistics = self._storage.program, self._storage.state.statistics.tolist()
        total = -weighted(program.reference_weights.tolist(), statistics)
        total -= weighted(program.energy_weights.tolist(), statistics) / temperature
        total += self._storage.call(queries.weigh_marks) if self._marks_change else 0.0
        return total + sum(own.log_prior() for own in program.observations)

    def undo(self) -> None:
        self._storage.program.adopt(self._old)
        for array, kept in self._kept:
            array[:] = kept
