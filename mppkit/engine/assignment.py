"""Giving a chain's parameters new values, in a way that can be taken back."""

import math

import numpy as np

from mppkit.engine import queries
from mppkit.engine.changes import weighted
from mppkit.engine.observing import ObservationState
from mppkit.engine.storage import Storage
from mppkit.parts.unknowns import Values


class Assignment:
    """New values for a chain's parameters, which take effect at once and can be undone.

    For values that some part cannot take, it raises `FieldError` and changes nothing.

    Args:
        storage: the chain's.
        values: a value for every parameter.
        temperature: the one at which `gain` is measured.
        objects: the free objects with other marks, if those are to change too.

    Attributes:
        gain: what the log density of the objects and the data has gained, with no normalising constant.
    """

    def __init__(
        self, storage: Storage, values: Values, temperature: float = 1.0, objects: np.ndarray | None = None
    ) -> None:
        program = storage.program
        self._storage = storage
        self._old = program.setting
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []
        new = program.setting_for(values)
        self._marks_change = objects is not None or any(
            reading is not bound.reading and bound.part.kind == "distribution"
            for bound, reading in new.readings.items()
        )

        before = self._log_density(temperature)
        stale = program.adopt(new)
        if objects is None:
            observations = [observation for observation in program.observations if observation in stale]
            self._evaluate(observations, recount=len(observations) < len(stale))
        elif self._replace(objects):
            self._evaluate(program.observations, recount=True)
        else:
            self.gain = -math.inf
            return
        self.gain = self._log_density(temperature) - before

    def undo(self) -> None:
        """Put the chain back as it was."""
        self._storage.program.adopt(self._old)
        for array, kept in self._kept:
            array[:] = kept

    def _evaluate(self, observations: list[ObservationState], recount: bool) -> None:
        """Evaluate these observations anew, and with `recount` all the other terms."""
        storage = self._storage
        state = storage.state
        if observations or recount:
            self._keep(state.statistics)
        if recount:
            storage.reserve(0)
            self._keep(state.memory[: state.move.n_stored])
            storage.recount(state.move.n_stored)
        for observation in observations:
            self._keep(observation.memory)
        storage.recompute(observations)

    def _replace(self, objects: np.ndarray) -> bool:
        """Put these in the place of the free objects. Returns False if a mark is out of range."""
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
        program = self._storage.program
        statistics = self._storage.state.statistics.tolist()
        total = -weighted(program.reference_weights.tolist(), statistics)
        total -= weighted(program.energy_weights.tolist(), statistics) / temperature
        if self._marks_change:
            total += self._storage.call(queries.weigh_marks)
        return total + sum(observation.log_prior() for observation in program.observations)
