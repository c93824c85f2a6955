"""A run that goes on until its solver has enough."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mppkit.runs.cataloguing import objects_have_mixed
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.driver import drive, workers_for
from mppkit.runs.executor import Means
from mppkit.scene import Scene
from mppkit.solvers import Record, Worker
from mppkit.solvers.mcmc import have_mixed

RECHECK = 1.5  # a catalogue is costly, so the run grows by this factor before its objects are judged again


def in_stages(
    scene: Scene, states: Sequence[Arrays], means: Means, save: Callable = lambda states: None
) -> tuple[list[Record], bool]:
    """The chains' records, going on from their states if any, and whether they were left to finish."""

    def checkpoint(workers: Sequence[Worker]) -> None:
        save([worker.state() for worker in workers])

    stages: list[Any] = scene.model.solver.stages()
    records, complete = list[Record](), True
    due = 0.0
    for stage in stages:
        if stage is not stages[-1] and any(len(own["rows"]) > len(stage.temperatures()) for own in states):
            continue  # a resumed run is past it
        longer = scene if stage is stages[0] else scene.altered(solver=stage)
        with workers_for(longer, means.threads, states=states) as workers:
            if not records:
                save(states)
            complete = drive(longer, workers, means, partial(checkpoint, workers))
        save(states := [worker.state() for worker in workers])
        records = [worker.record() for worker in workers]
        if stage is not stages[0]:  # chains that mix slowly were also slow to settle
            more = (len(records[0].stats["lp"]) - len(stages[0].temperatures())) // 8 * complete
            records = [replace(record, n_warmup=record.n_warmup + more) for record in records]
        if not complete or stage is stages[-1] or stage.is_enough(records, stage.draws / stages[-1].draws):
            break
        asked_for = [*scene.priors, *(part.label for part in scene.model.derived or ())]
        if stage.draws >= due and have_mixed(records, asked_for):
            if objects_have_mixed(scene, records):
                break
            due = RECHECK * stage.draws
    return records, complete
