"""A run's whole state in one .npz file, with no pickles."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.common.atomic import replacing, writing
from mppkit.errors import InputError
from mppkit.runs.identity import Identity
from mppkit.runs.store import digest
from mppkit.scene import Model
from mppkit.scene.modelfile import ModelText, model_text, parse_model

FORMAT = 3
CANNOT_GO_ON = (
    "so the run cannot go on; its results still open. Sample anew, or use the release that began it"
)
Arrays = Mapping[str, np.ndarray]


class Damaged(InputError):
    """A stored file cannot be read."""


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    _write_groups(path, [("", arrays)])


def _write_groups(path: Path, groups: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """As `numpy.savez` does, but each group, with its prefix, is asked for only when its turn comes."""
    with writing(path.parent):
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for prefix, arrays in groups:
                for name in arrays:
                    with archive.open(f"{prefix}{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, _plain(np.asarray(arrays[name])), allow_pickle=False)
                del arrays


def _plain(array: np.ndarray) -> np.ndarray:
    """Labels arrive from tables as objects, which would need a pickle, and are stored as text."""
    return array.astype(str) if array.dtype == object else array


@contextmanager
def arrays_in(path: Path) -> Iterator[Arrays]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except (OSError, EOFError, LookupError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise Damaged(f"{path} is damaged ({error!r:.80})") from None


def _revisions(model: Model) -> dict[str, int]:
    return {f"{part.kind} '{part.type_name}'": part.revision for part in model.parts()}


@dataclass(frozen=True)
class Checkpoint:
    """A run of any `kind`: `chains`, `tiles` or `batch`. Only chains have `states`, once they have begun.

    `facts` has the `model` as text and its `seed`; the `files` and the `code` that it depends on; the `key`
    of the command that began it; and what that kind needs besides.
    """

    facts: Mapping[str, Any]
    arrays: Arrays
    states: Sequence[Arrays] = ()

    @classmethod
    def of(cls, model: Model, identity: Identity, **facts: Any) -> "Checkpoint":
        text = model_text(model)
        known = {"model": text.text, "seed": model.seed, "files": identity.files, "code": identity.code}
        known["model_key"] = identity.key
        revisions = {name: number for name, number in _revisions(model).items() if number > 1}
        return cls({"format": FORMAT, **known, "revisions": revisions, **facts}, text.arrays)

    def write(self, path: Path) -> None:
        facts = json.dumps({**self.facts, "chains": len(self.states)})
        shared = [("", {"facts": np.frombuffer(facts.encode(), np.uint8)}), ("arrays/", self.arrays)]
        _write_groups(path, chain(shared, ((f"{k}/", self.states[k]) for k in range(len(self.states)))))

    @classmethod
    def read(cls, path: Path, facts_only: bool = False) -> "Checkpoint":
        groups: dict[str, dict[str, np.ndarray]] = {}
        with arrays_in(path) as content:
            facts = json.loads(content["facts"].tobytes())
            if facts["format"] == 1:  # its hash of the code cannot be worked out again
                facts |= {"kind": "chains", "files": facts["plugins"], "code": None}
            if facts["format"] <= FORMAT:
                for key in () if facts_only else content:
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = content[key]
                states = [groups[str(k)] for k in range(0 if facts_only else facts["chains"])]
                return cls(facts, groups.get("arrays", {}), states)
        raise InputError(f"{path} has format {facts['format']}; upgrade mppkit to read it")

    def answers(self, key: str, seed: int | None) -> bool:
        """Whether a command with this key, and this seed or none, asks for this very run."""
        return self.facts.get("key") == key and seed in (None, self.facts["seed"])

    def model(self, folder: Path) -> tuple[Model, Identity]:
        """The model, if all that it depends on is as it was. This runs its plugins."""
        for path, known in self.facts["files"].items():
            if digest(Path(path)) != known:
                raise InputError(f"{path} has changed or gone since the run began")
        try:
            model = parse_model(ModelText(self.facts["model"], self.arrays), str(folder), folder)
        except InputError as error:
            if self.facts["files"]:  # the fault may well be a plugin's
                raise
            raise InputError(
                f"this release no longer reads the run's model ({error}), {CANNOT_GO_ON}"
            ) from None
        for name, number in _revisions(model).items():
            if number != self.facts.get("revisions", {}).get(name, 1):
                raise InputError(f"{folder}: the {name} has been rebuilt since the run began, {CANNOT_GO_ON}")
        if (identity := Identity.of(model)).code != self.facts["code"] is not None:
            raise InputError("the code of the model's own parts has changed since the run began")
        return model, identity
