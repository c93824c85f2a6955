"""A run that goes on until its solver has enough."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mppkit.common.convergence import MOST_UNMIXED, MixingRule
from mppkit.runs.cataloguing import unmixed_sources
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import drive, workers_for
from mppkit.runs.executor import Resources
from mppkit.scene import Scene
from mppkit.solvers import Record, Worker
from mppkit.solvers.mcmc import are_hopeless, have_mixed, have_settled

WARMUP_SHARES = 1 / 8, 1 / 2  # of the draws beyond the first stage's

SaveStates = Callable[[Sequence[Arrays]], None]


class _PresentStates(Sequence[Arrays]):
    """The workers' states, each taken only when it is asked for. One is several times the data's size."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._workers = workers

    def __len__(self) -> int:
        return len(self._workers)

    def __getitem__(self, chain: Any) -> Any:
        return self._workers[chain].state()


def mixing_rule(scene: Scene, records: Sequence[Record]) -> MixingRule:
    """Apply the verdict's rule for mixing to chains that are still running."""
    all_mixed = have_mixed(records)
    inferred_mixed = have_mixed(records, _inferred_names(scene))
    return MixingRule(all_mixed, inferred_mixed, partial(unmixed_sources, scene, records))


def _inferred_names(scene: Scene) -> list[str]:
    """Name the parameters and the derived quantities."""
    return [*scene.priors, *(part.label for part in scene.model.derived or ())]


def _is_hopeless(scene: Scene, records: Sequence[Record], spent: float) -> bool:
    """Whether even the longest run, of which this share is spent, would be far from mixed.

    Totals that hardly move are no reason to give up while the parameters and the sources may yet mix.
    """
    if not are_hopeless(records, spent):
        return False
    if are_hopeless(records, spent, _inferred_names(scene)):
        return True
    return unmixed_sources(scene, records, spent) > MOST_UNMIXED


def in_stages(
    scene: Scene, states: Sequence[Arrays], resources: Resources, save: SaveStates = lambda states: None
) -> tuple[list[Record], bool]:
    """Run the solver's ever longer stages, until the chains have mixed or there is no hope that they will.

    Args:
        scene: The scene, after `resolved`.
        states: The chains' states to go on from, or none to begin.
        resources: What the run may use.
        save: A function that writes a checkpoint with these states.

    Returns:
        The chains' records, and False if they were interrupted.
    """
    # A solver with more than one stage also has `draws` and `temperatures`, which `Solver` does not declare.
    stages: list[Any] = scene.model.solver.stages()
    first, last = stages[0], stages[-1]
    states = list(states)
    records: list[Record] = []
    complete = True
    for stage in stages:
        if stage is not last and any(len(state["rows"]) > len(stage.temperatures()) for state in states):
            continue  # a resumed run is past it
        longer = scene if stage is first else scene.altered(solver=stage)
        records, complete = _run_stage(longer, states, resources, save, is_first=not records)
        if not complete:
            break
        if stage is not first:
            records = _with_longer_warmup(records, len(first.temperatures()))
        if stage is last or (have_settled(records) and mixing_rule(scene, records).is_met):
            break
        if _is_hopeless(scene, records, stage.draws / last.draws):
            break
    return records, complete


def _with_longer_warmup(records: list[Record], planned_length: int) -> list[Record]:
    """Add some of the extra draws to the warm-up, since chains that mix slowly were also slow to settle."""
    extra = len(records[0].stats["lp"]) - planned_length
    for share in WARMUP_SHARES:
        shortened = [replace(record, n_warmup=record.n_warmup + int(share * extra)) for record in records]
        if have_settled(shortened):
            break
    return shortened


def _run_stage(
    scene: Scene, states: list[Arrays], resources: Resources, save: SaveStates, is_first: bool
) -> tuple[list[Record], bool]:
    """Run one stage. The new states replace the old in `states`, so that the two are never held at once."""
    with workers_for(scene, resources.threads, states=states) as workers:
        if is_first:
            save(states)
        states.clear()
        complete = drive(scene, workers, resources, partial(save, _PresentStates(workers)))
    records = []
    while workers:  # each is freed as soon as its state is taken
        worker = workers.pop(0)
        states.append(worker.state())
        records.append(_detached(worker.record()))
    save(states)
    return records, complete


def _detached(record: Record) -> Record:
    """Copy a record's calibrations. They are views, which would keep all of a chain's memory alive."""
    calibrations = {name: values.copy() for name, values in record.calibrations.items()}
    return replace(record, calibrations=calibrations)
