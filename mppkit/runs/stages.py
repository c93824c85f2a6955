"""A run that goes on until its solver has enough."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mppkit.common.convergence import MixingRule
from mppkit.runs.cataloguing import unmixed_sources
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import drive, workers_for
from mppkit.runs.executor import Resources
from mppkit.scene import Scene
from mppkit.solvers import Record, Worker
from mppkit.solvers.mcmc import are_hopeless, have_mixed

FAR_FROM_MIXED = 0.25  # of the sources
RECHECK = 1.5  # a catalogue is costly, so the run grows by this factor before its objects are judged again


class _PresentStates(Sequence[Arrays]):
    """Each is taken when it is asked for. It is several times the size of the data, and may not be needed."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._workers = workers

    def __len__(self) -> int:
        return len(self._workers)

    def __getitem__(self, chain: Any) -> Any:
        return self._workers[chain].state()


def mixing_rule(scene: Scene, records: Sequence[Record]) -> MixingRule:
    return MixingRule(
        have_mixed(records), have_mixed(records, _inferred(scene)), partial(unmixed_sources, scene, records)
    )


def _inferred(scene: Scene) -> list[str]:
    return [*scene.priors, *(part.label for part in scene.model.derived or ())]


def _is_hopeless(scene: Scene, records: Sequence[Record], spent: float) -> bool:
    """Totals that hardly move are no reason to give up while the sources may yet stand in for them."""
    if not are_hopeless(records, spent):
        return False
    return are_hopeless(records, spent, _inferred(scene)) or unmixed_sources(scene, records) > FAR_FROM_MIXED


def in_stages(
    scene: Scene, states: Sequence[Arrays], resources: Resources, save: Callable = lambda states: None
) -> tuple[list[Record], bool]:
    """The chains' records, going on from their states if any, and whether they were left to finish."""
    stages: list[Any] = scene.model.solver.stages()
    records, complete, states = list[Record](), True, [*states]
    due = 0.0
    for stage in stages:
        if stage is not stages[-1] and any(len(own["rows"]) > len(stage.temperatures()) for own in states):
            continue  # a resumed run is past it
        longer = scene if stage is stages[0] else scene.altered(solver=stage)
        records, complete = _run_stage(longer, states, resources, save, is_first=not records)
        if stage is not stages[0]:  # chains that mix slowly were also slow to settle
            more = (len(records[0].stats["lp"]) - len(stages[0].temperatures())) // 8 * complete
            records = [replace(record, n_warmup=record.n_warmup + more) for record in records]
        if not complete or stage is stages[-1] or have_mixed(records):
            break
        if _is_hopeless(scene, records, stage.draws / stages[-1].draws):
            break
        if stage.draws >= due and (rule := mixing_rule(scene, records)).inferred_pass:
            if rule.is_met:
                break
            due = RECHECK * stage.draws
    return records, complete


def _run_stage(
    scene: Scene, states: list[Arrays], resources: Resources, save: Callable, is_first: bool
) -> tuple[list[Record], bool]:
    """It leaves the new states in place of the old, so that a large image's are never held twice."""
    with workers_for(scene, resources.threads, states=states) as workers:
        if is_first:
            save(states)
        states.clear()
        complete = drive(scene, workers, resources, partial(save, _PresentStates(workers)))
    records = []
    while workers:
        worker = workers.pop(0)
        states.append(worker.state())
        records.append(_detached(worker.record()))
    save(states)
    return records, complete


def _detached(record: Record) -> Record:
    """Its calibrations are views, which would keep all of a chain's memory alive."""
    return replace(record, calibrations={name: own.copy() for name, own in record.calibrations.items()})
