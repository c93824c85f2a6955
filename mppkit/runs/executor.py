"""Runs chains, images and tiles side by side: on local threads, or on the workers of a Dask client."""

import itertools
import logging
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from mppkit.common.progress import Report
from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.runs.driver import cores, drive, workers_for
from mppkit.runs.packed_model import PackedModel
from mppkit.scene import Model, Scene
from mppkit.solvers import Worker

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25

log = logging.getLogger("mppkit")


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at this address, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs an extra: pip install 'mppkit[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}".splitlines()[0]) from None
    with client:
        yield client


def completed(
    task: Callable[..., Any],
    model: Model,
    jobs: Iterable[Any],
    count: int,
    *,
    client: Any = None,
    threads: int | None = None,
    report: Report,
) -> Generator[tuple[int, Future], None, None]:
    """Run `task(model, job, threads, report)` for each of `count` jobs, and yield each as it ends.

    Jobs are taken from the iterable only as there is room, so it may read images that would not all fit
    in memory. Close the iterator to stop the rest. Dask runs a job again if its worker dies.
    """
    stop, shares = threading.Event(), np.zeros(count)

    def note(index: int, share: float) -> None:
        if stop.is_set():
            raise KeyboardInterrupt  # Ctrl-C itself reaches the main thread only.
        shares[index] = share

    if client is None:
        room = max(min(threads or cores(), count), 1)
        executor, each = ThreadPoolExecutor(room), (threads or cores()) // room
    else:
        executor, packed, room = client.get_executor(pure=False), PackedModel.of(model), 2 * _threads(client)
        if not room:
            log.warning("Waiting for the first worker to join the scheduler.")
    waiting, running = enumerate(jobs), dict[Future, int]()
    try:
        while True:
            for index, job in itertools.islice(waiting, max(room - len(running), not running)):
                if client is None:
                    running[executor.submit(task, model, job, each, partial(note, index))] = index
                else:
                    running[executor.submit(_remotely, task, packed, job)] = index
            if not running:
                return
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                shares[running[future]] = 1
                yield running.pop(future), future
            report(float(shares.mean()))
            if client is not None:
                room = 2 * _threads(client)  # workers come and go
    finally:
        stop.set()
        executor.shutdown(wait=client is None)  # Dask's executor cancels what it does not wait for


def _threads(client: Any) -> int:
    return sum(client.nthreads().values())


def _remotely(task: Callable[..., Any], packed: PackedModel, job: Any) -> Any:
    return task(packed.open(), job, 1, lambda share: None)


def drive_remotely(client: Any, scene: Scene, workers: Sequence[Worker], report: Report) -> bool:
    """Like `drive`, with each chain on a Dask worker. After Ctrl-C, only the chains that ended have moved."""
    jobs = ((scene.image, chain, worker.state()) for chain, worker in enumerate(workers))
    try:
        for chain, future in completed(
            _finish, scene.model, jobs, len(workers), client=client, report=report
        ):
            workers[chain].restore(future.result())
    except KeyboardInterrupt:
        return False
    return True


def _finish(
    model: Model, job: tuple[Image | None, int, Mapping[str, np.ndarray]], threads: int, report: Report
) -> dict[str, np.ndarray]:
    image, chain, state = job
    with workers_for(Scene(model, image), [chain], threads) as [worker]:
        worker.restore(state)
        drive([worker], threads, report)
        return worker.state()
