"""Finds parts and built-in models by name, and loads plugin files.

A name means, in this order: a part of the model file's own plugins, a part of an installed package, the
latest part defined elsewhere. So a user's `overlap` never changes what a built-in model means.
"""

import hashlib
import importlib.metadata
import linecache
import sys
import threading
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name, suggestion

KINDS = "object", "term", "kernel", "solver", "output", "distribution", "noise", "background"
_parts: dict[tuple[str, str], dict[str, Any]] = {}
_plugin_lock = threading.RLock()
_plugin_sources: dict[Path, bytes] = {}
_helpers: dict[str, tuple[Path, Path, bytes]] = {}  # imported beside a plugin: folder, file, source
_provided: dict[Path, bytes] = {}


def register(part: Any) -> None:
    by_module = _parts.setdefault((part.kind, plain_name(part.type_name)), {})
    by_module.pop(part.__module__, None)
    by_module[part.__module__] = part


@cache
def _packages() -> list[ModuleType]:
    """The modules that installed packages list under the entry point `mppkit.plugins`."""
    points = importlib.metadata.entry_points(group="mppkit.plugins")
    return [point.load() for point in sorted(points, key=lambda point: point.module != "mppkit.models")]


def _is_installed(module: str) -> bool:
    installed = {plain_name(package.__name__).partition(".")[0] for package in _packages()}
    return plain_name(module).partition(".")[0] in {"mppkit", *installed}


def package_holding(path: Path) -> str:
    """The top-level name of the registered package that a file lies in, or ''."""
    for package in _packages():
        folders = getattr(package, "__path__", ())
        if any(path.resolve().is_relative_to(Path(folder).resolve()) for folder in folders):
            return plain_name(package.__name__).partition(".")[0]
    return ""


def find(kind: str, name: str, plugins: Sequence[Path] = (), package: str = "") -> Any:
    """The part that a name means in a model file with these plugins, which lies in this package."""
    _packages()
    module, _, short = name.rpartition(".")
    by_module = {plain_name(key): part for key, part in _parts.get((kind, short), {}).items()}
    own = [_module_name(path) for path in reversed(plugins)]
    own += [module for module in by_module if module.partition(".")[0] == package]
    ranked = [module] if module else [*own, *filter(_is_installed, by_module), *reversed(by_module)]
    for candidate in ranked:
        if candidate in by_module:
            return by_module[candidate]
    if module and short:
        raise LookupError(f"the {kind} '{short}' was defined in a script; put it in a file under 'plugins'")
    known = [other for other_kind, other in _parts if other_kind == kind]
    raise LookupError(f"unknown {kind} '{name}'; {suggestion(name, known)}")


def file_name(part: Any, plugins: list[Path]) -> str:
    """What a model file calls this part. Adds to `plugins` the file that it needs, if any."""
    qualified = f"{part.__module__}.{part.type_name}"
    if _is_installed(part.__module__):
        return part.type_name if find(part.kind, plain_name(part.type_name), plugins) is part else qualified
    source = getattr(sys.modules.get(part.__module__), "__file__", None)
    if source is None or part.__module__ == "__main__":  # loading a script as a plugin would run it again
        return qualified
    if Path(source).resolve() not in plugins:
        plugins.append(Path(source).resolve())
    return part.type_name


def parts(kind: str, plugins: Sequence[Path] = ()) -> dict[str, Any]:
    """Every registered class of one kind, by name."""
    _packages()
    return {name: find(kind, name, plugins) for other, name in sorted(_parts) if other == kind}


def models() -> dict[str, Path]:
    """The built-in models: every YAML file inside a registered package."""
    folders = [Path(folder) for package in _packages() for folder in getattr(package, "__path__", ())]
    found = {plain_name(path.stem): path for folder in reversed(folders) for path in folder.rglob("*.yaml")}
    return dict(sorted(found.items()))


def _module_name(path: Path) -> str:
    return f"mppkit_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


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
        file, stem = (
            getattr(sys.modules[name], "__dict__", {}).get("__file__"),
            folder.joinpath(*name.split(".")),
        )
        if file in (f"{stem}.py", str(stem / "__init__.py")) and not _is_installed(name):
            _helpers[name] = folder, Path(file), Path(file).read_bytes()


def _run(path: Path, source: bytes) -> None:
    name = _module_name(path)
    for key in list(_parts):
        _parts[key].pop(name, None)
        if not _parts[key]:
            del _parts[key]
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
