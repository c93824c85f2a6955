"""Advances a scene's chains in turns, pausing for progress, checkpoints and Ctrl-C."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from mppkit.common.cores import cores
from mppkit.errors import InputError, model_at_fault
from mppkit.inference.vague import require_informative_marks
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.netcdf import loading_writers
from mppkit.scene import Model, Scene
from mppkit.solvers import Worker
from mppkit.solvers.pilot import pilot
from mppkit.solvers.recorder import Recorder

ROUND_SECONDS = 0.25
CHECKPOINT_SECONDS = 3.0
CHECKPOINT_SHARE = 0.015


def seeded(model: Model, seed: int | None = None) -> Model:
    """The model with its seed and its number of chains decided."""
    seed = next(given for given in (model.seed, seed, secrets.randbits(31)) if given is not None)
    return model.replace(seed=seed, chains=model.chains or model.solver.default_chains)


def resolved(scene: Scene) -> Scene:
    """Fill in the solver's automatic settings, in place."""
    with model_at_fault():
        if scene.model.observations:
            require_informative_marks(scene)
        scene.model = scene.model.replace(solver=scene.model.solver.for_scene(scene))
    return scene


@contextmanager
def workers_for(
    scene: Scene, threads: int | None, chains: Sequence[int] = (), states: Sequence[Mapping[str, Any]] = ()
) -> Iterator[list[Worker]]:
    """Workers for a resolved scene's chains, or some, that are new or go on from `states`.

    Chain k has the same stream whichever others run.
    """
    with ThreadPoolExecutor(threads or cores()) as pool:
        spread, model = map if threads == 1 else pool.map, scene.model
        seeds = [
            np.random.SeedSequence(model.seed, spawn_key=(k,)) for k in chains or range(model.chains or 1)
        ]
        with model_at_fault():
            workers = [model.solver.worker(scene, seed, spread) for seed in seeds]
            if model.derived and not isinstance(workers[0], Recorder):
                raise InputError(f"solver '{model.solver.type_name}' records no derived quantities")
            for worker in workers:
                if not states and isinstance(worker, Recorder):
                    worker.follow_pilot()
        scene.forget(pilot)  # its state is as large as a chain's
        for k in range(min(len(workers), len(states))):  # a name for a state would keep it alive
            workers[k].restore(states[k])
        yield workers


def drive(
    scene: Scene, workers: Sequence[Worker], resources: Resources, save: Callable[[], None] = lambda: None
) -> bool:
    """Advance the workers to their end (True) or until Ctrl-C (False). They are at rest either way."""
    due, local = time.perf_counter() + CHECKPOINT_SECONDS, resources.client is None

    def report(_: float) -> None:
        resources.report(sum(worker.progress for worker in workers) / len(workers))

    # A few more threads than cores keep every core busy whatever the number of chains.
    with (
        loading_writers(),
        Executor(scene, resources._replace(threads=resources.threads or 2 * cores())) as executor,
    ):
        try:
            while chains := [k for k, worker in enumerate(workers) if worker.progress < 1]:
                if (began := time.perf_counter()) > due:
                    save()
                    due = began + max(CHECKPOINT_SECONDS, (time.perf_counter() - began) / CHECKPOINT_SHARE)
                jobs = (workers[k] if local else (k, workers[k].state()) for k in chains)
                for index, turn in executor.completed(
                    _turn if local else _remote_turn, jobs, len(chains), report, are_light=True
                ):
                    if state := turn.result():
                        workers[chains[index]].restore(state)
        except KeyboardInterrupt:
            return False
    return True


def _turn(scene: Scene, worker: Worker, resources: Resources, seconds: float = 0.0) -> None:
    deadline = time.perf_counter() + (seconds or ROUND_SECONDS)
    with model_at_fault():
        while worker.progress < 1 and time.perf_counter() < deadline:
            resources.report(0.0)  # raises once the run is stopped
            worker.advance()


def _remote_turn(
    scene: Scene, job: tuple[int, Mapping[str, Any]], resources: Resources
) -> dict[str, np.ndarray]:
    """Long enough to be worth sending the state, and to change it: some workers keep whole stages only."""
    began, (chain, state) = time.perf_counter(), job
    with workers_for(scene, resources.threads, [chain], [state]) as [worker]:
        before, seconds = worker.progress, max(CHECKPOINT_SECONDS, 10 * (time.perf_counter() - began))
        while worker.progress == before:
            _turn(scene, worker, resources, seconds)
        return worker.state()
