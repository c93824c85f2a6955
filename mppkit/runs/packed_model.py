"""A model packed for another process, together with the user's code that it needs."""

import hashlib
import importlib
import os
import pickle
import sys
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mppkit.parts import registry
from mppkit.scene import Model
from mppkit.scene.modelfile import ModelText, model_text, parse_model

_lock = threading.Lock()
_known: dict[str, Model] = {}
"""The model that this process last packed or opened, by its packed's key."""


@dataclass(frozen=True)
class PackedModel:
    """Only ever sent to the user's own workers; it is never stored."""

    key: str
    text: ModelText
    plugins: dict[Path, bytes]
    helpers: dict[str, bytes]
    """The modules that plugins import from their own folders, by relative path."""
    classes: bytes
    """The parts that a script or notebook defined, pickled."""

    @classmethod
    def of(cls, model: Model) -> "PackedModel":
        import cloudpickle

        plugins, helpers = users_files(model)
        context: dict[str, Any] = {"classes": {}}
        model.model_dump(context=context)
        classes = cloudpickle.dumps([part for (_, name), part in context["classes"].items() if "." in name])
        text = model_text(model)
        key = hashlib.sha256(repr((text.text, plugins, helpers)).encode() + classes).hexdigest()
        _remember(key, model)  # for workers that are threads of this very process
        return cls(key, text, plugins, helpers, classes)

    def open(self) -> Model:
        with _lock:
            if (model := _known.get(self.key)) is None:
                self._install_helpers()
                for path, source in self.plugins.items():
                    registry.provide_plugin(path, source)
                for part in pickle.loads(self.classes):
                    registry.register(part)
                _remember(self.key, model := parse_model(self.text, "the model", Path()))
            return model

    def _install_helpers(self) -> None:
        if not self.helpers:
            return
        folder = Path(_scratch().name, self.key[:16])
        for name, source in self.helpers.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source)
            # A worker outlives edits to the user's code.
            sys.modules.pop(".".join(Path(name).with_suffix("").parts).removesuffix(".__init__"), None)
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()


def _remember(key: str, model: Model) -> None:
    _known.clear()
    _known[key] = model


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="mppkit-")


def users_files(model: Model) -> tuple[dict[Path, bytes], dict[str, bytes]]:
    """The sources of a model's plugins, and of the modules that were imported from beside them."""
    paths = list(model.plugins)
    model.model_dump(context={"plugins": paths})  # adds the modules that define its other parts
    helpers = {}
    for folder in sorted({path.parent for path in paths if "site-packages" not in path.parts}):
        for name, module in sorted(sys.modules.copy().items()):
            file, stem = getattr(module, "__dict__", {}).get("__file__"), name.replace(".", os.sep)
            for relative in f"{stem}.py", os.path.join(stem, "__init__.py"):
                if file == os.path.join(folder, relative) and name.partition(".")[0] != "mppkit":
                    helpers[relative] = Path(file).read_bytes()
    return {path: path.read_bytes() for path in paths}, helpers
