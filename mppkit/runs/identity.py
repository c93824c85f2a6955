"""What a model's result depends on, as hashes by which work is recognised.

Checkpoints store these hashes. A change to what is hashed, or to its order, stops stored runs from resuming.
"""

import ast
import contextlib
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections import deque
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from mppkit.compiler.sources import fingerprint, is_library, is_ours
from mppkit.parts import Part
from mppkit.runs.store import digest
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text

# The members of a part that hold compiled functions.
_COMPILED = "statistic", "contribution", "propose", "derive", "own_reach", "log_density", "log_survival"


class Identity(NamedTuple):
    """A model's identity, whatever its seed.

    Attributes:
        key: A hash of the two below, the model's text and the version of mppkit.
        files: The digests of the files that it reads as it runs, and of the user's modules that it reaches.
        code: A fingerprint of the user's parts, for what their files do not show.
    """

    key: str
    files: dict[str, str]
    code: str

    @classmethod
    def of(cls, model: Model) -> "Identity":
        modules = users_modules(model)
        files = {str(path): digest(path) for path in [*modules, *model.files()]}

        parts = _users_parts(model)
        compiled_functions = [getattr(part, name, None) for part in parts for name in _COMPILED]
        classes = [type(part) for part in parts]
        module_files = [str(path) for path in modules]
        code = fingerprint(compiled_functions, known=()) + fingerprint(classes, known=module_files)

        unseeded = model.replace(seed=None, chains=model.chains or model.solver.default_chains)
        key = hashed(model_text(unseeded).text, files, code, importlib.metadata.version("mppkit"))
        return cls(key, files, code)


def hashed(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def prepared_digest(scene: Scene) -> str | None:
    """Hash what the user's terms prepare, which may come from anywhere. None if they prepare nothing."""
    prepared = [
        scene.prepared(part)
        for part in _users_parts(scene.model)
        if part.kind == "term" and type(part).prepare is not Part.prepare
    ]
    return fingerprint(prepared, known=()) if prepared else None


def _users_parts(model: Model) -> list[Part]:
    """List the parts whose code comes from outside this package, so that its version does not fix them."""
    return [part for part in model.parts() if not is_ours(type(part))]


def users_modules(model: Model) -> dict[Path, Path]:
    """Find the files that define the user's parts and all that they import, each with its plugin's folder."""
    folders = {path: path.parent for path in [*model.plugins, *_defining_files(model)]}
    waiting = deque(folders)
    while waiting:
        path = waiting.popleft()
        for imported in _imports(path, folders[path]):
            if imported not in folders and not is_library(imported):
                folders[imported] = folders[path]
                waiting.append(imported)
    return folders


def _defining_files(model: Model) -> Iterator[Path]:
    """Yield the file of each of the user's parts, unless a script or a notebook defined it."""
    for part in _users_parts(model):
        module = sys.modules.get(type(part).__module__)
        if module is None or module.__name__ == "__main__":
            continue
        if file := getattr(module, "__file__", None):
            yield Path(file).resolve()


def _imports(path: Path, folder: Path) -> Iterator[Path]:
    """Yield the files that a module imports.

    They are read from its source, since what a process has loaded depends on what else it has done.
    """
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from _files_of(alias.name, folder)
            elif isinstance(node, ast.ImportFrom):
                start = path.parents[node.level - 1] if node.level else folder
                for alias in node.names:
                    name = f"{node.module}.{alias.name}" if node.module else alias.name
                    yield from _files_of(name, start)


def _files_of(name: str, folder: Path) -> Iterator[Path]:
    """Yield the files of the module with this name and of its packages, looking first in `folder`."""
    places = [str(folder)]
    for depth, word in enumerate(name.split(".")):
        spec = PathFinder.find_spec(word, places)
        if depth == 0 and not (spec and spec.origin):
            with contextlib.suppress(ValueError):
                spec = importlib.util.find_spec(word) or spec
        if spec is None:
            return
        if spec.has_location and spec.origin:
            yield Path(spec.origin).resolve()
        places = list(spec.submodule_search_locations or ())
