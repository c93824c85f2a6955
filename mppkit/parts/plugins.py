"""Runs users' plugin files, again whenever they or the modules beside them have changed."""

import importlib
import linecache
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType

from mppkit.errors import InputError
from mppkit.parts.registry import forget, is_installed, module_name

_plugin_lock = threading.RLock()
_plugin_sources: dict[Path, bytes] = {}
_helpers: dict[str, tuple[Path, Path, bytes]] = {}  # imported beside a plugin: folder, file, source
_provided: dict[Path, bytes] = {}


def provide_plugin(path: Path, source: bytes) -> None:
    """Use this source in place of the file, which may be on another machine."""
    _provided[path] = source
    _plugin_sources.pop(path, None)


def load_plugin(path: Path) -> None:
    """Run a user's file as it is now. Python's bytecode cache is bypassed: it can miss a quick edit."""
    with _plugin_lock:
        try:
            source = _provided.get(path) or path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from None
        _forget_stale_helpers(path.parent)
        if _plugin_sources.get(path) != source:
            _plugin_sources.pop(path, None)
            _run(path, source)
            _plugin_sources[path] = source


def _forget_stale_helpers(folder: Path) -> None:
    """Forget helpers that were edited, or whose name means another file in this folder."""
    stale = [
        home
        for home, file, source in _helpers.values()
        if not file.is_file()
        or file.read_bytes() != source
        or (home != folder and (folder / file.relative_to(home)).exists())
    ]
    for name in [name for name, (home, _, _) in _helpers.items() if home in stale]:
        del _helpers[name]
        sys.modules.pop(name, None)
    for path in [path for path in _plugin_sources if path.parent in stale]:
        del _plugin_sources[path]


def _note_helpers(folder: Path, names: set[str]) -> None:
    for name in names:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        stem = folder.joinpath(*name.split("."))
        if file in (f"{stem}.py", str(stem / "__init__.py")) and not is_installed(name):
            _helpers[name] = folder, Path(file), Path(file).read_bytes()


def _run(path: Path, source: bytes) -> None:
    name = module_name(path)
    forget(name)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()
    before, setting, sys.dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode, True
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {' '.join(str(error).split())}") from error
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = setting
        _note_helpers(path.parent, set(sys.modules) - before)
