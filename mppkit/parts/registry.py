"""Finds parts and built-in models by name.

A name means, in this order: a part of the model file's own plugins, a part of an installed package, the
latest part defined elsewhere. So a user's `overlap` never changes what a built-in model means.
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
_parts: dict[tuple[str, str], dict[str, Any]] = {}


def register(part: Any) -> None:
    by_module = _parts.setdefault((part.kind, plain_name(part.type_name)), {})
    by_module.pop(part.__module__, None)
    by_module[part.__module__] = part


def forget(module: str) -> None:
    for key in list(_parts):
        _parts[key].pop(module, None)
        if not _parts[key]:
            del _parts[key]


@cache
def _packages() -> list[ModuleType]:
    """The modules that installed packages list under the entry point `mppkit.plugins`."""
    points = importlib.metadata.entry_points(group="mppkit.plugins")
    return [point.load() for point in sorted(points, key=lambda point: point.module != "mppkit.models")]


def is_installed(module: str) -> bool:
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
    own = [module_name(path) for path in reversed(plugins)]
    own += [module for module in by_module if module.partition(".")[0] == package]
    ranked = [module] if module else [*own, *filter(is_installed, by_module), *reversed(by_module)]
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
    if is_installed(part.__module__):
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


def module_name(path: Path) -> str:
    """That under which a plugin file runs."""
    return f"mppkit_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
