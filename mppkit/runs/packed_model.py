"""A model or a scene packed for another process, together with the user's code that it needs."""

import importlib
import importlib.metadata
import pickle
import sys
import tempfile
import threading
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mppkit.errors import ClusterError
from mppkit.parts import Part, registry
from mppkit.parts.plugins import provide_plugin
from mppkit.runs.identity import users_modules
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import ModelText, model_text, parse_model

_lock = threading.Lock()
_known: dict[str, Model | Scene] = {}
"""What this process last packed or opened, by its key."""


@dataclass(frozen=True)
class PackedModel:
    """Only ever sent to the user's own workers; it is never stored."""

    key: str
    version: str
    text: ModelText
    plugins: dict[Path, bytes]
    helpers: dict[Path, bytes]
    """The modules that plugins import from their own folders, by relative path."""
    classes: bytes
    """The parts that a script or notebook defined, pickled."""
    data: tuple[Any, ...]
    """What makes a scene of the model, if it was one."""

    @classmethod
    def of(cls, shared: Model | Scene) -> "PackedModel":
        model, data = (shared.model, (shared.source,)) if isinstance(shared, Scene) else (shared, ())
        context: dict[str, Any] = {"classes": {}, "plugins": list(model.plugins)}
        model.model_dump(context=context)  # adds the modules that define its other parts
        own = [part for (_, name), part in context["classes"].items() if "." in name]
        classes = _pickled(own)
        plugins = {path: path.read_bytes() for path in context["plugins"]}
        beside = {
            path: folder for path, folder in users_modules(model).items() if path.is_relative_to(folder)
        }
        helpers = {path.relative_to(beside[path]): path.read_bytes() for path in beside.keys() - plugins}
        key, version = uuid.uuid4().hex, importlib.metadata.version("mppkit")
        _remember(key, shared)  # for workers that are threads of this very process
        return cls(key, version, model_text(model), plugins, helpers, classes, data)

    def open(self) -> Model | Scene:
        require_version(self.version, importlib.metadata.version("mppkit"))
        with _lock:
            if (shared := _known.get(self.key)) is None:
                self._install_helpers()
                for path, source in self.plugins.items():
                    provide_plugin(path, source)
                for part in pickle.loads(self.classes):
                    registry.register(part)
                model = parse_model(self.text, "the model", Path())
                _remember(self.key, shared := Scene(model, *self.data) if self.data else model)
            return shared

    def _install_helpers(self) -> None:
        folder = Path(_scratch().name, self.key)
        for name, source in self.helpers.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source)
            # A worker outlives edits to the user's code.
            sys.modules.pop(".".join(name.with_suffix("").parts).removesuffix(".__init__"), None)
        if self.helpers:
            sys.path.insert(0, str(folder))
            importlib.invalidate_caches()


def require_version(ours: str, theirs: str) -> None:
    if theirs != ours:
        raise ClusterError(
            f"a Dask worker has mppkit version {theirs}, not {ours}: install the same one on it"
        )


def _pickled(parts: list[type[Part]]) -> bytes:
    import cloudpickle

    for base in {base for part in parts for base in part.__mro__ if issubclass(base, Part)}:
        # Older pydantic cannot unpickle a class that is not yet built, and keeps the builder's locals in it.
        base.model_rebuild()
    return cloudpickle.dumps(parts)


def _remember(key: str, shared: Model | Scene) -> None:
    _known.clear()
    _known[key] = shared


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="mppkit-")
