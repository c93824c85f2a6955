"""Advances a scene's chains in turns, pausing for progress, checkpoints and Ctrl-C."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from mppkit.common.cores import cores
from mppkit.common.progress import Report
from mppkit.engine.tiles import Spread
from mppkit.errors import InputError, model_at_fault
from mppkit.inference.vague import require_informative_marks
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.netcdf import loading_writers
from mppkit.scene import Model, Scene
from mppkit.solvers import Worker
from mppkit.solvers.pilot import pilot
from mppkit.solvers.recorder import Recorder

ROUND_SECONDS = 0.25  # of one turn on a local thread
CHECKPOINT_SECONDS = 3.0  # the least time between two checkpoints
CHECKPOINT_SHARE = 0.015  # the greatest share of the time that writing checkpoints may take

State = Mapping[str, np.ndarray]


def seeded(model: Model, seed: int | None = None) -> Model:
    """Decide a model's seed and its number of chains. Its own seed comes before `seed` and a random one."""
    if model.seed is not None:
        seed = model.seed
    elif seed is None:
        seed = secrets.randbits(31)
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
    scene: Scene, threads: int | None, chains: Sequence[int] = (), states: Sequence[State] = ()
) -> Iterator[list[Worker]]:
    """Make workers for a resolved scene. Chain k has the same random stream whichever others run.

    Args:
        scene: The scene, after `resolved`.
        threads: How many threads the workers share, or None for one on each core.
        chains: The numbers of the chains. By default, all of the model's.
        states: A state for each worker to go on from. By default they are new.
    """
    model = scene.model
    numbers = chains or range(model.chains or 1)
    seeds = [np.random.SeedSequence(model.seed, spawn_key=(k,)) for k in numbers]
    with ThreadPoolExecutor(threads or cores()) as pool:
        spread = map if threads == 1 else pool.map
        with model_at_fault():
            # The first one runs the pilot, whose own chain is gone again before the others take their memory.
            workers = [_new_worker(scene, seed, spread, follows_pilot=not states) for seed in seeds]
        scene.forget(pilot)  # its state is as large as a chain's
        for k in range(min(len(workers), len(states))):  # by index: a name for a state would keep it alive
            workers[k].restore(states[k])
        yield workers


def _new_worker(scene: Scene, seed: np.random.SeedSequence, spread: Spread, follows_pilot: bool) -> Worker:
    solver = scene.model.solver
    worker = solver.worker(scene, seed, spread)
    if not isinstance(worker, Recorder):
        if scene.model.derived:
            raise InputError(f"solver '{solver.type_name}' records no derived quantities")
    elif follows_pilot:
        worker.follow_pilot()
    return worker


def drive(
    scene: Scene, workers: Sequence[Worker], resources: Resources, save: Callable[[], None] = lambda: None
) -> bool:
    """Advance the workers, and call `save` now and then.

    Returns:
        True if they reached their end, and False after Ctrl-C. They are at rest either way.
    """

    def report(_: float) -> None:
        resources.report(sum(worker.progress for worker in workers) / len(workers))

    next_save = time.perf_counter() + CHECKPOINT_SECONDS
    # More threads than cores keep every core busy whatever the number of chains.
    threads = resources.threads or 2 * cores()
    with loading_writers(), Executor(scene, resources._replace(threads=threads)) as executor:
        try:
            while any(worker.progress < 1 for worker in workers):
                began = time.perf_counter()
                if began > next_save:
                    save()
                    seconds_to_save = time.perf_counter() - began
                    next_save = began + max(CHECKPOINT_SECONDS, seconds_to_save / CHECKPOINT_SHARE)
                _one_round(executor, workers, report)
        except KeyboardInterrupt:
            return False
    return True


def _one_round(executor: Executor, workers: Sequence[Worker], report: Report) -> None:
    """Give each unfinished worker a turn."""
    chains = [k for k, worker in enumerate(workers) if worker.progress < 1]
    if executor.client is None:
        unfinished = [workers[k] for k in chains]
        for _, turn in executor.completed(_turn, unfinished, len(chains), report, are_light=True):
            turn.result()  # raises what the turn raised
        return
    jobs = ((k, workers[k].state()) for k in chains)
    for index, remote in executor.completed(_remote_turn, jobs, len(chains), report, are_light=True):
        workers[chains[index]].restore(remote.result())


def _turn(scene: Scene, worker: Worker, resources: Resources, seconds: float = 0.0) -> None:
    deadline = time.perf_counter() + (seconds or ROUND_SECONDS)
    with model_at_fault():
        while worker.progress < 1 and time.perf_counter() < deadline:
            resources.report(0.0)  # raises once the run is stopped
            worker.advance()


def _remote_turn(scene: Scene, job: tuple[int, State], resources: Resources) -> State:
    """Advance one chain on a Dask worker, for long enough to be worth sending its state."""
    chain, state = job
    began = time.perf_counter()
    with workers_for(scene, resources.threads, [chain], [state]) as [worker]:
        seconds_to_set_up = time.perf_counter() - began
        seconds = max(CHECKPOINT_SECONDS, 10 * seconds_to_set_up)
        # Some workers keep whole stages only, so a turn that ended within a stage would be lost.
        progress_before = worker.progress
        while worker.progress == progress_before:
            _turn(scene, worker, resources, seconds)
        return worker.state()
