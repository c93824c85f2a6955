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

from mppkit.errors import ClusterError
from mppkit.parts import Part, registry
from mppkit.parts.plugins import provide_plugin
from mppkit.runs.identity import users_modules
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import ModelText, model_text, parse_model
from mppkit.scene.sources import Source

_lock = threading.Lock()
_known: dict[str, Model | Scene] = {}
"""What this process last packed or opened, by its key."""


@dataclass(frozen=True)
class PackedModel:
    """A model or a scene as plain values. It is only ever sent to the user's own workers, and never stored.

    Attributes:
        key: A random name, by which a worker knows that it has opened this before.
        version: The version of mppkit that packed it.
        text: The model as a model file.
        plugins: The source of each plugin, by its path.
        helpers: The source of the modules that plugins import from their own folders, by relative path.
        classes: The parts that a script or a notebook defined, pickled.
        data: For a scene, one item: its image or its data. For a model, nothing.
    """

    key: str
    version: str
    text: ModelText
    plugins: dict[Path, bytes]
    helpers: dict[Path, bytes]
    classes: bytes
    data: tuple[Source, ...]

    @classmethod
    def of(cls, shared: Model | Scene) -> "PackedModel":
        model = shared.model if isinstance(shared, Scene) else shared
        data = (shared.source,) if isinstance(shared, Scene) else ()

        # Dumping the model fills these in with its parts' classes and the files that define them.
        classes: dict[tuple[str, str], type[Part]] = {}
        paths = list(model.plugins)
        model.model_dump(context={"classes": classes, "plugins": paths})
        # A part that no model file could find is written with its module's name and a dot.
        pickled = _pickled([part for (_, name), part in classes.items() if "." in name])

        plugins = {path: path.read_bytes() for path in paths}
        helpers = {
            path.relative_to(folder): path.read_bytes()
            for path, folder in users_modules(model).items()
            if path.is_relative_to(folder) and path not in plugins
        }
        key = uuid.uuid4().hex
        _remember(key, shared)  # for workers that are threads of this very process
        version = importlib.metadata.version("mppkit")
        return cls(key, version, model_text(model), plugins, helpers, pickled, data)

    def open(self) -> Model | Scene:
        """Give the model or the scene. A process unpacks it only once."""
        require_version(self.version, importlib.metadata.version("mppkit"))
        with _lock:
            shared = _known.get(self.key)
            if shared is None:
                shared = self._unpacked()
                _remember(self.key, shared)
            return shared

    def _unpacked(self) -> Model | Scene:
        self._install_helpers()
        for path, source in self.plugins.items():
            provide_plugin(path, source)
        for part in pickle.loads(self.classes):
            registry.register(part)
        model = parse_model(self.text, "the model", Path())
        return Scene(model, self.data[0]) if self.data else model

    def _install_helpers(self) -> None:
        folder = Path(_scratch().name, self.key)
        for name, source in self.helpers.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source)
            module = ".".join(name.with_suffix("").parts).removesuffix(".__init__")
            sys.modules.pop(module, None)  # a worker outlives edits to the user's code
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
