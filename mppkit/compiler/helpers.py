"""Other processes that compile the library's own entries, while this one compiles the user's."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from mppkit.common.cores import cores

MOST_HELPERS = 3  # each has to load numba and to compile again what entries share
_SERVE = "import gc; gc.disable(); from mppkit.compiler.helpers import serve; serve()"

Task = tuple[Callable, tuple]
"""A function and its arguments."""


class Helpers:
    """A queue of calls by key. Whoever needs a result takes the call back if no helper has begun it."""

    def __init__(self) -> None:
        self._waiting: dict[str, Task] = {}
        self._begun: dict[str, Future] = {}
        self._lock = threading.Lock()
        self._count = 0  # of running helpers

    def offer(self, tasks: dict[str, Task]) -> None:
        """Queue the tasks, and start as many helpers as are of use."""
        with self._lock:
            self._waiting |= {key: task for key, task in tasks.items() if key not in self._begun}
            if "python" not in Path(sys.executable).name.lower():
                return  # in a program that embeds Python, the executable is that program
            while self._count < min(MOST_HELPERS, cores() - 1, len(self._waiting)):
                self._count += 1
                threading.Thread(target=self._drive, daemon=True).start()

    def result(self, key: str) -> Any:
        """A task's result, or None unless a helper has begun it. While it waits, it does other tasks."""
        with self._lock:
            self._waiting.pop(key, None)
            future = self._begun.get(key)
        if future is None:
            return None
        while not future.done():
            if not self._work(_run_here, last=True):
                break
        return self._begun.pop(key).result()

    def _work(self, run: Callable[[Task], object], last: bool = False) -> bool:
        """Run the first task in the queue, or the last. Returns False if there is none."""
        with self._lock:
            if not self._waiting:
                return False
            keys = list(self._waiting)
            key = keys[-1] if last else keys[0]
            task = self._waiting.pop(key)
            future = self._begun.setdefault(key, Future())
        result = None
        try:
            with contextlib.suppress(Exception):  # whoever needs the result will meet the error again
                result = run(task)
        finally:
            future.set_result(result)
        return True

    def _drive(self) -> None:
        """Start one helper, and give it tasks until there are none or it ends."""
        with contextlib.suppress(OSError), _start_helper() as helper:
            atexit.register(helper.kill)
            while helper.poll() is None:
                if not self._work(partial(_run_in, helper)):
                    break
            helper.kill()
            atexit.unregister(helper.kill)
        with self._lock:
            self._count -= 1


def _start_helper() -> subprocess.Popen:
    folders = [entry for entry in sys.path if isinstance(entry, str)]  # imports pass over the rest too
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _run_here(task: Task) -> object:
    function, arguments = task
    return function(*arguments)


def _run_in(helper: subprocess.Popen, task: Task) -> object:
    assert helper.stdin and helper.stdout
    helper.stdin.write(pickle.dumps(task))
    helper.stdin.flush()
    return pickle.load(helper.stdout)


def serve() -> None:
    """A helper's main loop. Any error ends it, and so does the end of its input."""
    while True:
        result = _run_here(pickle.load(sys.stdin.buffer))
        sys.stdout.buffer.write(pickle.dumps(result))
        sys.stdout.buffer.flush()
