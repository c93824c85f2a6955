"""Compiled entries, cached on disk by the hash of everything that went into them.

An entry is a function of two bundles that returns a float. Each term and kernel is one entry, so a
new combination of known parts compiles nothing, and a run from the cache does not even import numba.
"""

import contextlib
import ctypes
import hashlib
import importlib.metadata
import logging
import os
import pickle
import re
import sys
import threading
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from mppkit.common.atomic import replacing
from mppkit.compiler.bundle import Bundle
from mppkit.compiler.sources import fingerprint

log = logging.getLogger("mppkit")
_SIGNATURES = [kind(ctypes.c_int32, *[ctypes.c_void_p] * 4) for kind in (ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE)]
_lock = threading.RLock()
_loaded: dict[str, "Entry"] = {}


class _Raised(ctypes.Structure):
    """How numba's calling convention reports an exception."""

    _fields_ = [("pickled", ctypes.c_void_p), ("size", ctypes.c_int32)]


class Entry:
    """Machine code loaded into this process. Calls release the GIL, unless they are `brief`."""

    def __init__(self, code: bytes) -> None:
        import llvmlite.binding as llvm

        if re.search(rb"numba_|NRT_|Py[A-Z]\w+_|__\w+[dst][fi][23]\0", code):
            from numba.core.registry import cpu_target

            cpu_target.target_context.refresh()  # makes numba's C helpers visible to the linker
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("entry")
        self._functions = [signature(self.address) for signature in _SIGNATURES]

    def __call__(self, first: Bundle, second: Bundle, brief: bool = False) -> float:
        result, raised = ctypes.c_double(), ctypes.POINTER(_Raised)()
        if (
            self._functions[brief](ctypes.byref(result), ctypes.byref(raised), first.address, second.address)
            > 0
        ):
            kind, arguments, _ = pickle.loads(ctypes.string_at(raised[0].pickled, raised[0].size))
            raise kind(*arguments or ())
        return result.value


def compiled(function: Callable, first: Bundle, second: Bundle, label: str) -> Entry:
    """The entry for `function` on bundles of these types, from memory, from disk or compiled now."""
    layouts = [first.layout, second.layout]
    sources = fingerprint((function, *first.layout.methods(), *second.layout.methods()))
    key = hashlib.sha256(f"{_environment()}{sources}{layouts}".encode()).hexdigest()
    with _lock:
        if key not in _loaded:
            path = cache_folder() / key[:40]
            code = _read(path)
            if code is None:
                _announce()
                log.debug("Compiling %s", label)
                from mppkit.compiler.translate import translate

                with warnings.catch_warnings():
                    # numba weighs another object type's overload before it takes the exact one.
                    warnings.filterwarnings("ignore", r"(?s).*considered a subtype")
                    code, portable = translate(function, layouts, _machine(), label)  # type: ignore[arg-type]
                if portable:
                    _store(path, code)
            _loaded[key] = Entry(code)
        return _loaded[key]


@cache
def _announce() -> None:
    log.warning("Compiling the model's new parts. This happens once; later runs start at once.")


def cache_folder() -> Path:
    return Path(os.environ.get("MPPKIT_CACHE") or platformdirs.user_cache_path("mppkit"))


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, code = content[:32], content[32:]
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


def _machine() -> Any:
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
