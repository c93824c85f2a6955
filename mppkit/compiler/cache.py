"""Compiled entries, cached on disk by the hash of everything that went into them.

An entry is a function of two bundles that returns a float. Each term and kernel is one entry, so a
new combination of known parts compiles nothing, and a run from the cache does not even import numba.
"""

import contextlib
import ctypes
import gc
import hashlib
import importlib.metadata
import logging
import os
import pickle
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from mppkit.common.atomic import replacing
from mppkit.common.progress import showing
from mppkit.compiler.bundle import Bundle, Layout
from mppkit.compiler.helpers import Helpers, Task
from mppkit.compiler.sources import fingerprint, is_ours

if TYPE_CHECKING:
    from llvmlite.binding import TargetMachine

log = logging.getLogger("mppkit")

# An entry returns a status, and takes pointers to its result, to an exception and to the two bundles.
_SIGNATURE = ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p
_CALLS_NUMBAS_HELPERS = re.compile(rb"numba_|NRT_|Py[A-Z]\w+_|__\w+[dst][fi][23]\0")
_DIGEST_SIZE = 32

_lock = threading.RLock()
_loaded: dict[str, "Entry"] = {}
_helpers = Helpers()


class _Raised(ctypes.Structure):
    """How numba's calling convention reports an exception."""

    _fields_ = [("pickled", ctypes.c_void_p), ("size", ctypes.c_int32)]


class Entry:
    """Machine code loaded into this process. Calls release the GIL, unless they are `brief`."""

    def __init__(self, code: bytes) -> None:
        import llvmlite.binding as llvm

        if _CALLS_NUMBAS_HELPERS.search(code):
            from numba.core.registry import cpu_target

            cpu_target.target_context.refresh()  # makes numba's C helpers visible to the linker
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("entry")
        self._releasing_gil = ctypes.CFUNCTYPE(*_SIGNATURE)(self.address)
        self._holding_gil = ctypes.PYFUNCTYPE(*_SIGNATURE)(self.address)

    def __call__(self, first: Bundle, second: Bundle, brief: bool = False) -> float:
        function = self._holding_gil if brief else self._releasing_gil
        result = ctypes.c_double()
        raised = ctypes.POINTER(_Raised)()
        status = function(ctypes.byref(result), ctypes.byref(raised), first.address, second.address)
        if status > 0:
            kind, arguments, _ = pickle.loads(ctypes.string_at(raised[0].pickled, raised[0].size))
            raise kind(*(arguments or ()))
        return result.value


def compiled(function: Callable, first: Bundle, second: Bundle, label: str) -> Entry:
    """The entry for `function` on bundles of these types, from memory, from disk or compiled now."""
    layouts = [first.layout, second.layout]
    key = _key(function, layouts)
    with _lock:
        if key not in _loaded:
            code = _read(cache_folder() / key)
            if code is None:
                _announce()
                with showing(f"Compiling {label}"):
                    code = _helpers.result(key) or _compile(key, function, layouts, label)
            _loaded[key] = Entry(code)
        return _loaded[key]


class Job(NamedTuple):
    """An entry that will soon be needed: `function` itself, or `wrap(function)`, on two bundles."""

    function: Callable
    first: Bundle
    second: Bundle
    wrap: Callable | None = None


def compile_ahead(jobs: Iterable[Job]) -> None:
    """Let other cores begin on those of the jobs whose functions another process can import."""
    tasks: dict[str, Task] = {}
    for function, first, second, wrap in jobs:
        if not is_ours(function) or "<locals>" in function.__qualname__:
            continue
        layouts = [first.layout, second.layout]
        key = _key(wrap(function) if wrap else function, layouts)
        if key not in _loaded and not os.path.exists(cache_folder() / key):
            tasks[key] = _compile_as_asked, (key, wrap, function, layouts)
    _helpers.offer(tasks)


def _compile_as_asked(
    key: str, wrap: Callable | None, function: Callable, layouts: list[Layout]
) -> bytes | None:
    """A helper's task. It returns None if the source has been edited since the asking process read it."""
    entry = wrap(function) if wrap else function
    if _key(entry, layouts) != key:
        return None
    return _compile(key, entry, layouts, "")


def _key(function: Callable, layouts: list[Layout]) -> str:
    methods, texts = zip(*map(_described, layouts), strict=True)
    sources = fingerprint((function, *chain.from_iterable(methods)))
    return hashlib.sha256(f"{_environment()}{sources}[{', '.join(texts)}]".encode()).hexdigest()[:40]


@lru_cache(maxsize=1024)
def _described(layout: Layout) -> tuple[tuple[Callable, ...], str]:
    return layout.methods(), repr(layout)


def _compile(key: str, function: Callable, layouts: list[Layout], label: str) -> bytes:
    with _without_collecting(), warnings.catch_warnings():
        from mppkit.compiler.translate import translate

        # numba weighs another object type's overload before it takes the exact one.
        warnings.filterwarnings("ignore", r"(?s).*considered a subtype")
        code, portable = translate(function, layouts, _machine(), label)
    if portable:
        _store(cache_folder() / key, code)
    return code


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Looking for garbage among numba's many small objects would be a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _announce() -> None:
    """Say that compiling has begun, once in a process."""
    log.warning("Compiling the model's new parts. This happens once; later runs start at once.")


def cache_folder() -> Path:
    """Where compiled entries are kept: `MPPKIT_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("MPPKIT_CACHE") or platformdirs.user_cache_path("mppkit"))


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest = content[:_DIGEST_SIZE]
    code = content[_DIGEST_SIZE:]
    return code if hashlib.sha256(code).digest() == digest else None  # damaged code would crash the process


def _store(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # without a writable cache, each process compiles for itself
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(hashlib.sha256(code).digest() + code)


@cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> "TargetMachine":
    import llvmlite.binding as llvm

    cpu, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=3, jit=True)


@cache
def _environment() -> str:
    """What shapes machine code without showing in a function's fingerprint."""
    names = "intrinsics", "lowering", "pipeline", "translate", "vector_math"
    sources = [Path(__file__).with_stem(name).read_bytes() for name in names]
    versions = [importlib.metadata.version(name) for name in ("numba", "llvmlite")]
    facts = sources, versions, sys.version, _processor()
    return hashlib.sha256(repr(facts).encode()).hexdigest()
