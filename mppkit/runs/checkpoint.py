"""A run's whole state in one .npz file, with no pickles."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Write an .npz file, which takes the place of an earlier one only once it is whole."""
    _write_groups(path, [("", arrays)])


def _write_groups(path: Path, groups: Iterable[tuple[str, Mapping[str, ArrayLike]]]) -> None:
    """Write groups of arrays, each with a prefix to its names, as `numpy.savez` would.

    A group is asked for only when its turn comes, so that only one need be in memory.
    """
    with writing(path.parent):
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for prefix, arrays in groups:
                for name in arrays:
                    with archive.open(f"{prefix}{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, _without_objects(np.asarray(arrays[name])), allow_pickle=False)
                del arrays  # before the next group is made


def _without_objects(array: np.ndarray) -> np.ndarray:
    """Turn labels into text. They arrive from tables as objects, which would need a pickle."""
    return array.astype(str) if array.dtype == object else array


@contextmanager
def arrays_in(path: Path) -> Iterator[Arrays]:
    """Open an .npz file. A failure to read or find an array within the block is raised as `Damaged`."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except (OSError, EOFError, LookupError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise Damaged(f"{path} is damaged ({error!r:.80})") from None


def _revisions(model: Model) -> dict[str, int]:
    return {f"{part.kind} '{part.type_name}'": part.revision for part in model.parts()}


@dataclass(frozen=True)
class Checkpoint:
    """All that is needed to go on with a run.

    Attributes:
        facts: Values that JSON can hold. They are the run's `kind` (`chains`, `tiles` or `batch`), the
            `model` as text and its `seed`, the `files` and the `code` that it depends on, the `key` of the
            command that began it, and what that kind of run needs besides.
        arrays: The arrays to which the model's text refers.
        states: The state of each chain. Only a run of `chains` has them, once they have begun.
    """

    facts: Mapping[str, Any]
    arrays: Arrays
    states: Sequence[Arrays] = ()

    @classmethod
    def of(cls, model: Model, identity: Identity, **facts: object) -> "Checkpoint":
        """Make the checkpoint of a run that has not begun."""
        text = model_text(model)
        common = {
            "format": FORMAT,
            "model": text.text,
            "seed": model.seed,
            "files": identity.files,
            "code": identity.code,
            "model_key": identity.key,
            "revisions": {name: number for name, number in _revisions(model).items() if number > 1},
        }
        return cls(common | facts, text.arrays)

    def write(self, path: Path) -> None:
        _write_groups(path, self._groups())

    def _groups(self) -> Iterator[tuple[str, Arrays]]:
        facts = json.dumps({**self.facts, "chains": len(self.states)})
        yield "", {"facts": np.frombuffer(facts.encode(), np.uint8)}
        yield "arrays/", self.arrays
        for chain in range(len(self.states)):  # by index, since a name for a state would keep it alive
            yield f"{chain}/", self.states[chain]

    @classmethod
    def read(cls, path: Path, facts_only: bool = False) -> "Checkpoint":
        """Read a checkpoint of this format or an earlier one. With `facts_only`, no arrays are read."""
        with arrays_in(path) as content:
            facts = json.loads(content["facts"].tobytes())
            if facts["format"] == 1:  # its hash of the code cannot be worked out again
                facts |= {"kind": "chains", "files": facts["plugins"], "code": None}
            if facts["format"] <= FORMAT:
                return cls(facts, {}, []) if facts_only else cls._with_arrays(facts, content)
        # Outside the block, which would take this for a sign of damage.
        raise InputError(f"{path} has format {facts['format']}; upgrade mppkit to read it")

    @classmethod
    def _with_arrays(cls, facts: Mapping[str, Any], content: Arrays) -> "Checkpoint":
        groups: dict[str, dict[str, np.ndarray]] = {}
        for key in content:
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = content[key]
        states = [groups[str(chain)] for chain in range(facts["chains"])]
        return cls(facts, groups.get("arrays", {}), states)

    def answers(self, key: str, seed: int | None) -> bool:
        """Whether a command with this key, and this seed or none, asks for this very run."""
        return self.facts.get("key") == key and seed in (None, self.facts["seed"])

    def model(self, folder: Path) -> tuple[Model, Identity]:
        """Read the model, and refuse it if anything that it depends on has changed. This runs its plugins."""
        for path, stored_digest in self.facts["files"].items():
            if digest(Path(path)) != stored_digest:
                raise InputError(f"{path} has changed or gone since the run began")
        model = self._parsed_model(folder)
        stored_revisions = self.facts.get("revisions", {})
        for name, number in _revisions(model).items():
            if number != stored_revisions.get(name, 1):
                raise InputError(f"{folder}: the {name} has been rebuilt since the run began, {CANNOT_GO_ON}")
        identity = Identity.of(model)
        stored_code = self.facts["code"]
        if stored_code is not None and identity.code != stored_code:
            raise InputError("the code of the model's own parts has changed since the run began")
        return model, identity

    def _parsed_model(self, folder: Path) -> Model:
        try:
            return parse_model(ModelText(self.facts["model"], self.arrays), str(folder), folder)
        except InputError as error:
            if self.facts["files"]:  # the fault may well be a plugin's
                raise
            raise InputError(
                f"this release no longer reads the run's model ({error}), {CANNOT_GO_ON}"
            ) from None
