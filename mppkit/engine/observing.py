"""How the chain calls the terms that judge a whole move at once, such as the likelihood of some data.

Each keeps a state of its own in every chain, and has an entry, `entry(move, part)`, that answers
`move.request`:

    CHANGE     what the proposed move adds to its statistic
    ACCEPT     that move is being made
    RECOMPUTE  forget the state, and return the statistic of the stored objects
    PREVIEW, PROFILE, SCORES, SLOPE  hints for kernels, which it may answer with 0
"""

from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, State
from mppkit.compiler.primitives import call
from mppkit.engine.bound import Bound, Reading
from mppkit.engine.entries import RECOMPUTE
from mppkit.engine.structs import ChainState, MoveState

UNSIGNED_INDICES = True
ROW = np.dtype([(name, "i8") for name in ("entry", "part", "workspace", "column")], align=True)


def ask(move: MoveState, k: int, request: int) -> float:
    """Compiled: put a request to observation k."""
    row = move.observations[k]
    move.request = request
    move.workspace = row.workspace
    return call(row.entry, move, row.part)


def recompute(chain: ChainState, move: MoveState) -> float:
    """Compiled: the statistic of observation `move.target`, from scratch."""
    return ask(move, move.target, RECOMPUTE)


def is_removed(move: MoveState, slot: int) -> bool:
    """Compiled: whether the proposed move takes out the object in this slot."""
    found = False
    for k in range(move.n_removed):
        found |= move.removed[k] == slot
    return found


def sorted_objects(move: MoveState, proposed: bool) -> np.ndarray:
    """Compiled: copies of all objects by rising x, as they are or as the move would leave them."""
    objects = move.found
    end = move.n_stored + move.n_added if proposed else move.n_stored
    count = 0
    for slot in range(end):
        if not (proposed and is_removed(move, slot)):
            objects[count] = move.objects[slot]
            count += 1
    _sort_by_x(objects, count)
    return objects[:count]


def _sort_by_x(objects: np.ndarray, count: int) -> None:
    """Shell's sort of the first `count` records. It needs no more memory than the record after them."""
    spare = count
    gap = count // 8 + 1
    while gap:
        for k in range(gap, count):
            objects[spare] = objects[k]
            hole = k
            while hole >= gap and objects[hole - gap].x > objects[spare].x:
                objects[hole] = objects[hole - gap]
                hole -= gap
            objects[hole] = objects[spare]
        gap = 0 if gap == 1 else gap // 3 + 1


class ObservationState(Bound):
    """One chain's side of such a term. The chain's tiles share it.

    Attributes:
        memory: all of it that changes, so that it is easily saved or put back.
        unknowns: the part of `memory` that it samples by itself, such as the coefficients of a background.
        calibration: the part of `memory` that a pilot run fixes, and that predictions need.
        is_guessed: whether the unknowns start near their right values, so that they need not settle first.
        may_be_texture: whether its noise can pass for a crowd of objects, so that a pilot run must try both.
        calibration_rounds: else, how often a pilot run is to `calibrate` it, each time before a sweep.
        stays_white: while true, `update_noise` leaves the noise's correlation as it is. For a pilot run.
        update_cost: how many values `update` evaluates.
        lengths: if it can tell, how far a typical object shows along each axis. Kernels step by that.
        effort_cell: if moves are costly, the side of the cells in which the warm-up learns each kernel's use.
        probed: numbers for the probes to follow, if the objects' positions would say little of the chain.
        work: about how many objects take as long to count as it takes to recompute.
        calls_python: whether its entry does, so that threads would only fight over the interpreter.
    """

    part: Any
    memory = np.zeros(0)
    unknowns = np.zeros(0)
    calibration = np.zeros(0)
    is_guessed = False
    may_be_texture = False
    calibration_rounds = 0
    stays_white = False
    update_cost = 0
    lengths: np.ndarray | None = None
    effort_cell = 0.0
    probed = np.zeros(0)
    work = 0.0
    calls_python = False

    def new_workspace(self) -> Bundle:
        """Scratch for one thread. The entry finds its address in `move.workspace`."""
        return State()

    def show(self, reading: Reading) -> bool:
        super().show(reading)
        return True  # a parameter may act through Python alone, as that of a background does

    def recompute(self, storage: Any) -> float:
        """Evaluate its statistic from scratch, for the objects in a chain's `Storage`."""
        storage.state.move.target = storage.program.observations.index(self)
        return storage.call(recompute)

    def log_prior(self) -> float:
        """The log prior density of `unknowns`."""
        return 0.0

    def noise_figures(self) -> np.ndarray:
        """What it has learnt of its noise that also holds for other data from the same instrument."""
        return np.zeros(0)

    def fit_levels(self) -> None:
        """Bring what varies from place to place in its noise nearer to the data. Only a pilot may."""

    def simplify_noise(self, storage: Any) -> None:
        """Drop for good what the data do not need of its noise. Only a pilot may."""

    def take_noise(self, figures: np.ndarray) -> None:
        """Start from another state's `noise_figures`."""

    def first_steps(self) -> np.ndarray:
        """The step sizes with which `update` begins: one for each of the unknowns that it moves."""
        return np.zeros(0)

    def update(self, storage: Any, steps: np.ndarray, temperature: float, tuning: float) -> float:
        """Move `unknowns`, adapting `steps` at the rate `tuning`. Returns the change of its statistic."""
        return 0.0

    def update_noise(self, storage: Any, temperature: float) -> float:
        """Move those of `unknowns` that describe the noise. Returns the change of its statistic."""
        return 0.0

    def draw_unknowns(self, random: np.random.Generator) -> None:
        """Draw `unknowns` from their prior, for predictions."""

    def calibrate(self) -> None:
        """Take what it holds fixed from its present state. This changes the target: only a pilot may."""

    def summaries(self) -> dict[str, float]:
        """Numbers for the posterior that stand for `unknowns`."""
        return {}
