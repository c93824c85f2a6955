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
from typing import Any, NamedTuple, Self

import numpy as np

from mppkit.common.cores import cores
from mppkit.common.progress import Report
from mppkit.errors import ClusterError, InputError
from mppkit.runs.packed_model import PackedModel, require_version
from mppkit.scene import Model, Scene

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
COLLECT_SECONDS = 5.0

log = logging.getLogger("mppkit")


class Resources(NamedTuple):
    """What a run may use, none of which changes its result. `report` is told the share that is done."""

    threads: int | None = None
    client: Any = None
    report: Report = lambda share: None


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
        self.shared, self.client, self.threads = shared, resources.client, resources.threads or cores()
        self._stop, self._collected = threading.Event(), time.monotonic()
        if self.client is None:
            self._pool = ThreadPoolExecutor(self.threads)
            return
        self._pool, self._packed = self.client.get_executor(pure=False), PackedModel.of(shared)
        with self._scheduler():  # another version may not even be able to unpack a job
            versions = self.client.run(partial(importlib.metadata.version, "mppkit"), on_error="return")
        for version in versions.values():
            require_version(self._packed.version, version if isinstance(version, str) else "none")
        if not versions:
            log.warning("Waiting for the first worker to join the scheduler.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._stop.set()
        if self.client is None or self.client.status == "running":
            self._pool.shutdown(wait=self.client is None)  # Dask's executor cancels what it does not wait for

    def completed(
        self,
        task: Callable[..., Any],
        jobs: Iterable[Any],
        count: int,
        report: Report,
        are_light: bool = False,
    ) -> Iterator[tuple[int, Future]]:
        """Yield each of up to `count` jobs as it ends. Dask runs a job again if its worker dies.

        Jobs are taken only as there is room, so the iterable may read more images than fit in memory.
        """
        shares, waiting, running = np.zeros(count), enumerate(jobs), dict[Future, int]()

        def tell(index: int, share: float) -> None:
            if self._stop.is_set():
                raise KeyboardInterrupt  # Ctrl-C itself reaches the main thread only.
            shares[index] = share

        while True:
            with self._scheduler():
                room = self.threads if self.client is None else 2 * sum(self.client.nthreads().values())
                for index, job in itertools.islice(waiting, max(room - len(running), not running)):
                    if self.client is None:
                        resources = Resources(max(room // count, 1), None, partial(tell, index))
                        running[self._pool.submit(task, self.shared, job, resources)] = index
                    else:
                        running[self._pool.submit(_remotely, task, self._packed, job)] = index
                if not running:
                    return
                done = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
                for future in done:
                    if isinstance(error := future.exception(), CancelledError):
                        raise error
            for future in done:
                shares[running[future]] = 1
                yield running.pop(future), future
            report(float(shares.mean()))
            if done and not are_light:
                self._free_finished_jobs()

    def _free_finished_jobs(self) -> None:
        """A trace is a circle of references. Python's collector counts objects, not their arrays' sizes."""
        if time.monotonic() - self._collected > COLLECT_SECONDS:
            gc.collect()
            self._collected = time.monotonic()

    @contextmanager
    def _scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has no one class for a lost connection.
            if self.client is None or isinstance(error, InputError):
                raise
            if not isinstance(error, CancelledError | OSError) and self.client.status == "running":
                raise
            raise ClusterError("the Dask scheduler was lost; run the same command again to go on") from None


def _remotely(task: Callable[..., Any], packed: PackedModel, job: Any) -> Any:
    return task(packed.open(), job, Resources(threads=1))
