"""Finds parts and installed models by name.

A name means, in this order: a part of the model file's own plugins, a part of an installed package, the
latest part defined elsewhere. So a user's part never changes what an installed model means.
"""

import hashlib
import importlib.metadata
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from mppkit.parts.wording import plain_name, suggestion

KINDS = "object", "term", "kernel", "solver", "output", "distribution", "noise", "background", "derived"
_LIBRARY = __name__.partition(".")[0]

_parts: dict[tuple[str, str], dict[str, Any]] = {}
"""The classes of each kind and name, by the module that defines them, with the latest last."""


def register(part: Any) -> None:
    by_module = _parts.setdefault((part.kind, plain_name(part.type_name)), {})
    by_module.pop(part.__module__, None)
    by_module[part.__module__] = part


def forget(module: str) -> None:
    """Remove the parts that a module defined, before it runs again."""
    for key in list(_parts):
        _parts[key].pop(module, None)
        if not _parts[key]:
            del _parts[key]


@cache
def _packages() -> list[ModuleType]:
    """Import the modules that installed packages list under the entry point `mppkit.plugins`.

    Those that ship inside this package come first, so that no other package can take over their names.
    """
    points = importlib.metadata.entry_points(group="mppkit.plugins")
    shipped = [point for point in points if _top_level(point.module) == _LIBRARY]
    others = [point for point in points if _top_level(point.module) != _LIBRARY]
    return [point.load() for point in shipped + others]


def _top_level(module: str) -> str:
    return plain_name(module).partition(".")[0]


def _folders(package: ModuleType) -> list[Path]:
    return [Path(folder) for folder in getattr(package, "__path__", ())]


def is_installed(module: str) -> bool:
    """Tell whether a module belongs to the library or to a registered package."""
    installed = {_top_level(package.__name__) for package in _packages()}
    return _top_level(module) in {_LIBRARY, *installed}


def package_holding(path: Path) -> str:
    """Return the top-level name of the registered package that a file lies in, or ''."""
    for package in _packages():
        if any(path.resolve().is_relative_to(folder.resolve()) for folder in _folders(package)):
            return _top_level(package.__name__)
    return ""


def find(kind: str, name: str, plugins: Sequence[Path] = (), package: str = "") -> Any:
    """Return the class that a name means in a model file that has these plugins and lies in this package.

    The name may begin with a module, as in `my_cells.disc`. Raises `LookupError` if there is no such part.
    """
    _packages()
    named_module, _, short_name = name.rpartition(".")
    by_module = {plain_name(module): part for module, part in _parts.get((kind, short_name), {}).items()}
    if named_module:
        ranked = [named_module]
    else:
        ranked = [module_name(path) for path in reversed(plugins)]
        ranked += [module for module in by_module if _top_level(module) == package]
        ranked += filter(is_installed, by_module)
        ranked += reversed(by_module)
    for module in ranked:
        if module in by_module:
            return by_module[module]
    if named_module and short_name:
        raise LookupError(
            f"the {kind} '{short_name}' was defined in a script; put it in a file under 'plugins'"
        )
    known = [other for other_kind, other in _parts if other_kind == kind]
    raise LookupError(f"unknown {kind} '{name}'; {suggestion(name, known)}")


def file_name(part: Any, plugins: list[Path]) -> str:
    """Return what a model file calls this class. Its file is added to `plugins`, if that is needed."""
    qualified = f"{part.__module__}.{part.type_name}"
    if is_installed(part.__module__):
        is_unambiguous = find(part.kind, plain_name(part.type_name), plugins) is part
        return part.type_name if is_unambiguous else qualified
    source = getattr(sys.modules.get(part.__module__), "__file__", None)
    if source is None or part.__module__ == "__main__":  # loading a script as a plugin would run it again
        return qualified
    if Path(source).resolve() not in plugins:
        plugins.append(Path(source).resolve())
    return part.type_name


def parts(kind: str, plugins: Sequence[Path] = ()) -> dict[str, Any]:
    """Return every registered class of one kind, by name."""
    _packages()
    return {name: find(kind, name, plugins) for other, name in sorted(_parts) if other == kind}


def models() -> dict[str, Path]:
    """Return the installed models by name: every YAML file inside a registered package."""
    folders = [folder for package in _packages() for folder in _folders(package)]
    found = {}
    for folder in reversed(folders):  # so that an earlier package wins
        for path in folder.rglob("*.yaml"):
            found[plain_name(path.stem)] = path
    return dict(sorted(found.items()))


def module_name(path: Path) -> str:
    """Return the name of the module as which a plugin file runs."""
    return f"mppkit_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
