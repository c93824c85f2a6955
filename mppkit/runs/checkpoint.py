"""A run's whole state in one .npz file, with no pickles."""

import hashlib
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.common.atomic import replacing
from mppkit.compiler.sources import fingerprint
from mppkit.errors import InputError
from mppkit.image import Image, read_image
from mppkit.runs.folder import writing
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import ModelText, model_text, parse_model

FORMAT = 1
_COMPILED = "statistic", "contribution", "propose", "derive"


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def users_code(model: Model) -> str:
    """Changes with the compiled functions of the user's own parts, and with what they call and read."""
    own = [part for part in model.parts() if not type(part).__module__.startswith("mppkit.")]
    return fingerprint(
        tuple(getattr(part, name, None) for part in own for name in _COMPILED), trusting="mppkit"
    )


@dataclass(frozen=True)
class Checkpoint:
    """A run's model, what it depends on, and each chain's state. A run that has not begun has no states."""

    facts: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    states: Sequence[Mapping[str, np.ndarray]] = ()

    @classmethod
    def of(cls, scene: Scene) -> "Checkpoint":
        model, image = model_text(scene.model), scene.image
        facts = {
            "format": FORMAT,
            "model": model.text,
            "plugins": {str(path): _digest(path) for path in scene.model.plugins},
            "code": users_code(scene.model),
            "image": image
            and {
                "path": image.path and str(image.path.resolve()),
                "page": image.page,
                "channel": image.channel,
                "digest": image.digest,
            },
        }
        return cls(facts, model.arrays)

    def write(self, path: Path) -> None:
        content: dict[str, Any] = {f"arrays/{name}": array for name, array in self.arrays.items()}
        content |= {
            f"{k}/{name}": array for k, state in enumerate(self.states) for name, array in state.items()
        }
        facts = json.dumps({**self.facts, "chains": len(self.states)})
        with writing(path.parent), replacing(path) as file:
            np.savez(file, facts=np.frombuffer(facts.encode(), np.uint8), allow_pickle=False, **content)

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        groups: dict[str, dict[str, np.ndarray]] = {}
        try:
            with path.open("rb") as file, np.load(file) as content:
                for key in content:
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = content[key]
            facts = json.loads(groups["facts"][""].tobytes())
            if facts["format"] <= FORMAT:
                return cls(facts, groups.get("arrays", {}), [groups[str(k)] for k in range(facts["chains"])])
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged ({error!r:.80})") from None
        raise InputError(f"{path} has format {facts['format']}; upgrade mppkit to read it")

    def model(self, folder: Path) -> Model:
        """The model, if its code is as it was. This runs its plugins."""
        for path, digest in self.facts["plugins"].items():
            if _digest(Path(path)) != digest:
                raise InputError(f"the plugin {path} has changed or gone since the run began")
        model = parse_model(ModelText(self.facts["model"], self.arrays), str(folder), folder)
        if users_code(model) != self.facts["code"]:
            raise InputError("the code of the model's own parts has changed since the run began")
        return model

    def image(self, given: Any = None) -> Image | None:
        """The run's image, from where it was or from `given`, if it is as it was."""
        known = self.facts["image"]
        if known is None:
            return None
        if given is None and known["path"] is None:
            raise InputError("the run's image was an array: pass it again")
        image = read_image(known["path"] if given is None else given, known["page"], known["channel"])
        if image.digest != known["digest"]:
            raise InputError(
                f"the image {image.path or ''} has changed since the run began".replace("  ", " ")
            )
        return image
