"""Runs users' plugin files, again whenever they or the modules beside them have changed."""

import importlib
import linecache
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from mppkit.errors import InputError
from mppkit.parts.registry import forget, is_installed, module_name


class _Helper(NamedTuple):
    """A module that a plugin imported from its own `folder`, with the source that it had then."""

    folder: Path
    file: Path
    source: bytes

    def is_stale(self, new_folder: Path) -> bool:
        """Tell whether it was edited, or its name means another file to a plugin in `new_folder`."""
        if not self.file.is_file() or self.file.read_bytes() != self.source:
            return True
        namesake = new_folder / self.file.relative_to(self.folder)
        return new_folder != self.folder and namesake.exists()


_plugin_lock = threading.RLock()
_plugin_sources: dict[Path, bytes] = {}  # what each plugin held when it last ran
_helpers: dict[str, _Helper] = {}  # by module name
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
    """Forget all the helpers and plugins of each folder that has a stale helper, so that they run again."""
    stale_folders = {helper.folder for helper in _helpers.values() if helper.is_stale(folder)}
    for name, helper in list(_helpers.items()):
        if helper.folder in stale_folders:
            del _helpers[name]
            sys.modules.pop(name, None)
    for path in list(_plugin_sources):
        if path.parent in stale_folders:
            del _plugin_sources[path]


def _note_helpers(folder: Path, names: set[str]) -> None:
    """Record which of these newly imported modules came from a plugin's folder."""
    for name in names:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        stem = folder.joinpath(*name.split("."))
        if file in (f"{stem}.py", str(stem / "__init__.py")) and not is_installed(name):
            _helpers[name] = _Helper(folder, Path(file), Path(file).read_bytes())


def _run(path: Path, source: bytes) -> None:
    name = module_name(path)
    forget(name)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()
    modules_before = set(sys.modules)
    bytecode_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {' '.join(str(error).split())}") from error
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = bytecode_setting
        _note_helpers(path.parent, set(sys.modules) - modules_before)
