"""What a model's result depends on, as hashes by which work is recognised."""

import ast
import contextlib
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from mppkit.compiler.sources import fingerprint, is_library
from mppkit.parts import Part
from mppkit.runs.store import digest
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text

_COMPILED = "statistic", "contribution", "propose", "derive", "own_reach", "log_density", "log_survival"


class Identity(NamedTuple):
    """A model's identity, whatever its seed.

    Attributes:
        key: changes with the two below, the model's text and the version of mppkit.
        files: the digests of the files that it reads as it runs, and of the user's modules that it reaches.
        code: a fingerprint of the user's parts, for what their files do not show.
    """

    key: str
    files: dict[str, str]
    code: str

    @classmethod
    def of(cls, model: Model) -> "Identity":
        modules = users_modules(model)
        files = {str(path): digest(path) for path in [*modules, *model.files()]}
        own = list(map(type, _own_parts(model)))
        compiled = [getattr(part, name, None) for part in _own_parts(model) for name in _COMPILED]
        code = fingerprint(compiled, known=()) + fingerprint(own, known=list(map(str, modules)))
        text = model_text(model.replace(seed=None, chains=model.chains or model.solver.default_chains)).text
        return cls(hashed(text, files, code, importlib.metadata.version("mppkit")), files, code)


def hashed(*facts: Any) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def prepared_digest(scene: Scene) -> str | None:
    """Of what the user's terms prepare, which may come from anywhere. None if they prepare nothing."""
    own = [part for part in _own_parts(scene.model) if type(part).prepare is not Part.prepare]
    prepared = [scene.prepared(part) for part in own if part.kind == "term"]
    return fingerprint(prepared, known=()) if prepared else None


def _own_parts(model: Model) -> list[Part]:
    return [part for part in model.parts() if not type(part).__module__.startswith("mppkit.")]


def users_modules(model: Model) -> dict[Path, Path]:
    """The files that define a model's own parts and all that they import, each with its plugin's folder."""
    modules = [sys.modules.get(type(part).__module__) for part in _own_parts(model)]
    files = [
        getattr(module, "__file__", None) for module in modules if module and module.__name__ != "__main__"
    ]
    found = {
        path: path.parent for path in [*model.plugins, *(Path(file).resolve() for file in files if file)]
    }
    for path in (waiting := list(found)):
        for imported in _imports(path, found[path]):
            if imported not in found and not is_library(imported):
                found[imported] = found[path]
                waiting.append(imported)
    return found


def _imports(path: Path, folder: Path) -> Iterator[Path]:
    """Read from the source, since what a process has loaded depends on what else it has done."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, package = getattr(node, "level", 0), getattr(node, "module", None)
                for alias in node.names:
                    name = f"{package}.{alias.name}" if package else alias.name
                    yield from _files_of(name, path.parents[level - 1] if level else folder)


def _files_of(name: str, folder: Path) -> Iterator[Path]:
    """The module of this name and the packages that hold it, looked for first in `folder`."""
    places: Any = [str(folder)]
    for depth, part in enumerate(name.split(".")):
        spec = PathFinder.find_spec(part, places)
        if depth == 0 and not (spec and spec.origin):
            with contextlib.suppress(ValueError):
                spec = importlib.util.find_spec(part) or spec
        if spec is None:
            return
        if spec.has_location and spec.origin:
            yield Path(spec.origin).resolve()
        places = list(spec.submodule_search_locations or ())
