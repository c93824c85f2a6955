"""Runs a scene's chains on threads, pausing for progress, checkpoints and Ctrl-C."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np

from mppkit.common.progress import Report
from mppkit.errors import model_at_fault
from mppkit.scene import Scene
from mppkit.solvers import Worker

ROUND_SECONDS = 0.25
CHECKPOINT_SECONDS = 3.0
CHECKPOINT_SHARE = 0.015


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers_for(scene: Scene, chains: Sequence[int], threads: int | None = None) -> Iterator[list[Worker]]:
    """Workers for some chains of a resolved scene. Chain k has the same stream whichever others run."""
    with ThreadPoolExecutor(threads or cores()) as pool:
        spread = map if threads == 1 else pool.map
        seeds = [np.random.SeedSequence(scene.model.seed, spawn_key=(chain,)) for chain in chains]
        with model_at_fault():
            workers = [scene.model.solver.worker(scene, seed, spread) for seed in seeds]
        yield workers


def drive(
    workers: Sequence[Worker],
    threads: int | None = None,
    report: Report | None = None,
    checkpoint: Callable[[], None] | None = None,
) -> bool:
    """Advance the workers to their end (True) or until Ctrl-C (False). They are at rest either way."""
    stop = threading.Event()

    @model_at_fault()
    def take_turn(worker: Worker) -> None:
        deadline = time.perf_counter() + ROUND_SECONDS
        while worker.progress < 1 and time.perf_counter() < deadline and not stop.is_set():
            worker.advance()

    due = time.perf_counter() + CHECKPOINT_SECONDS
    # A few more threads than cores keep every core busy whatever the number of chains.
    with ThreadPoolExecutor(threads or 2 * cores()) as pool:
        try:
            while unfinished := [worker for worker in workers if worker.progress < 1]:
                if checkpoint and (began := time.perf_counter()) > due:
                    checkpoint()
                    due = began + max(CHECKPOINT_SECONDS, (time.perf_counter() - began) / CHECKPOINT_SHARE)
                for turn in wait([pool.submit(take_turn, worker) for worker in unfinished]).done:
                    turn.result()
                if report:
                    report(sum(worker.progress for worker in workers) / len(workers))
        except KeyboardInterrupt:
            return False
        finally:
            stop.set()
    return True
