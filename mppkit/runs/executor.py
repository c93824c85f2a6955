"""Runs chains, images and tiles side by side: on local threads, or on the workers of a Dask client."""

import gc
import importlib.metadata
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import numpy as np

from mppkit.common.cores import cores
from mppkit.common.progress import Report
from mppkit.errors import ClusterError, InputError
from mppkit.runs.packed_model import PackedModel, require_version
from mppkit.scene import Model, Scene

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
COLLECT_SECONDS = 5.0  # the least time between two garbage collections

Answer = TypeVar("Answer")

log = logging.getLogger("mppkit")


class Resources(NamedTuple):
    """What a run may use. None of it changes the result.

    Attributes:
        threads: How many local threads, or None for one on each core.
        client: A Dask client, whose workers then do the work.
        report: A function that is told the share of the work that is done.
    """

    threads: int | None = None
    client: "Client | None" = None
    report: Report = lambda share: None


@contextmanager
def connected(address: str | None) -> Iterator["Client | None"]:
    """Connect to the Dask scheduler at this address. Without an address, the client is None."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs an extra: pip install 'mppkit[dask]'") from None
    logging.getLogger("distributed.client").disabled = True  # a lost scheduler is reported once, by us
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}".splitlines()[0]) from None
    with client:
        yield client


class Executor:
    """Runs `task(shared, job, resources)` for many jobs. Leaving it stops them, and waits for local ones."""

    def __init__(self, shared: Model | Scene, resources: Resources) -> None:
        self.shared = shared
        self.client = resources.client
        self.threads = resources.threads or cores()
        self._stop = threading.Event()
        self._last_collection = time.monotonic()
        if self.client is None:
            self._pool = ThreadPoolExecutor(self.threads)
        else:
            self._pool = self.client.get_executor(pure=False)
            self._packed = PackedModel.of(shared)
            self._check_workers(self.client)

    def _check_workers(self, client: "Client") -> None:
        """Refuse workers with another version of mppkit, which may not even be able to unpack a job."""
        with self._noticing_lost_scheduler():
            versions = client.run(partial(importlib.metadata.version, "mppkit"), on_error="return")
        for version in versions.values():
            require_version(self._packed.version, version if isinstance(version, str) else "none")
        if not versions:
            log.warning("Waiting for the first worker to join the scheduler.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._stop.set()
        if self.client is None:
            self._pool.shutdown(wait=True)
        elif self.client.status == "running":
            self._pool.shutdown(wait=False)  # Dask's executor cancels what it does not wait for

    def completed(
        self,
        task: Callable[..., Answer],
        jobs: Iterable[object],
        count: int,
        report: Report,
        are_light: bool = False,
    ) -> Iterator[tuple[int, Future[Answer]]]:
        """Yield each job's index and its future as it ends. Dask runs a job again if its worker dies.

        Args:
            task: The function to call for each job.
            jobs: They are taken only as there is room, so the iterable may read more images than fit in
                memory.
            count: The most jobs that there can be.
            report: A function that is told the share of all jobs that is done.
            are_light: Whether jobs leave so little garbage that it need not be collected between them.
        """
        shares = np.zeros(count)
        waiting = enumerate(jobs)
        running: dict[Future[Answer], int] = {}

        def report_job(index: int, share: float) -> None:
            if self._stop.is_set():
                raise KeyboardInterrupt  # Ctrl-C itself reaches the main thread only.
            shares[index] = share

        while True:
            with self._noticing_lost_scheduler():
                room = self._room()
                # A cluster with no workers yet has no room, but one job must wait there for the first.
                n_new = max(room - len(running), 0 if running else 1)
                for index, job in itertools.islice(waiting, n_new):
                    if self.client is None:
                        resources = Resources(max(room // count, 1), None, partial(report_job, index))
                        running[self._pool.submit(task, self.shared, job, resources)] = index
                    else:
                        running[self._pool.submit(_remotely, task, self._packed, job)] = index
                if not running:
                    return
                done = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
                for future in done:
                    error = future.exception()
                    if isinstance(error, CancelledError):
                        raise error
            for future in done:
                index = running.pop(future)
                shares[index] = 1
                yield index, future
            report(float(shares.mean()))
            if done and not are_light:
                self._free_finished_jobs()

    def _room(self) -> int:
        """Count the jobs that may be under way at once."""
        if self.client is None:
            return self.threads
        return 2 * sum(self.client.nthreads().values())

    def _free_finished_jobs(self) -> None:
        """Collect garbage. A trace is a circle of references, and Python's collector ignores its size."""
        if time.monotonic() - self._last_collection > COLLECT_SECONDS:
            gc.collect()
            self._last_collection = time.monotonic()

    @contextmanager
    def _noticing_lost_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has no one class for a lost connection.
            if self.client is None or isinstance(error, InputError):
                raise
            if not isinstance(error, CancelledError | OSError) and self.client.status == "running":
                raise
            raise ClusterError("the Dask scheduler was lost; run the same command again to go on") from None


def _remotely(task: Callable[..., Answer], packed: PackedModel, job: object) -> Answer:
    return task(packed.open(), job, Resources(threads=1))
