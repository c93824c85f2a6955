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
from pathlib import Path
from typing import Any

from mppkit.common.cores import cores

MOST_HELPERS = 3  # each has to load numba and to compile again what entries share
_SERVE = "import gc; gc.disable(); from mppkit.compiler.helpers import serve; serve()"

Task = tuple[Callable, tuple]


class Helpers:
    """A queue of calls by key. Whoever needs a result takes the call back if no helper has begun it."""

    def __init__(self) -> None:
        self._waiting: dict[str, Task] = {}
        self._begun: dict[str, Future] = {}
        self._lock, self._count = threading.Lock(), 0

    def offer(self, tasks: dict[str, Task]) -> None:
        with self._lock:
            self._waiting |= {key: task for key, task in tasks.items() if key not in self._begun}
            # In a program that embeds Python, the executable is that program.
            wanted = min(MOST_HELPERS, cores() - 1, len(self._waiting)) * (
                "python" in Path(sys.executable).name.lower()
            )
            while self._count < wanted:
                self._count += 1
                threading.Thread(target=self._drive, daemon=True).start()

    def result(self, key: str) -> Any:
        """None unless a helper has done it. Rather than wait for one, this makes the calls that are left."""
        with self._lock:
            self._waiting.pop(key, None)
            future = self._begun.get(key)
        while future and not future.done() and self._work(lambda task: task[0](*task[1]), last=True):
            pass
        return future and self._begun.pop(key).result()

    def _work(self, run: Callable[[Task], Any], last: bool = False) -> bool:
        with self._lock:
            if not self._waiting:
                return False
            key = [*self._waiting][-last]
            task, future, result = self._waiting.pop(key), self._begun.setdefault(key, Future()), None
        try:
            with contextlib.suppress(Exception):  # whoever needs the result will meet the error again
                result = run(task)
        finally:
            future.set_result(result)
        return True

    def _drive(self) -> None:
        folders = [entry for entry in sys.path if isinstance(entry, str)]  # imports pass over the rest too
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with (
            contextlib.suppress(OSError),
            subprocess.Popen([sys.executable, "-P", "-c", _SERVE], env=environment, **pipes) as helper,
        ):
            atexit.register(helper.kill)

            def remotely(task: Task) -> Any:
                assert helper.stdin and helper.stdout
                helper.stdin.write(pickle.dumps(task))
                helper.stdin.flush()
                return pickle.load(helper.stdout)

            while helper.poll() is None and self._work(remotely):
                pass
            helper.kill()
            atexit.unregister(helper.kill)
        with self._lock:
            self._count -= 1


def serve() -> None:
    """Any error ends a helper, and so does the end of its input."""
    while True:
        function, arguments = pickle.load(sys.stdin.buffer)
        sys.stdout.buffer.write(pickle.dumps(function(*arguments)))
        sys.stdout.buffer.flush()
