"""A run's folder. Whatever replaces or deletes a file in it goes through `Store`."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Self

from mppkit.common.atomic import PARTIAL, refuse_inputs, replacing, writing
from mppkit.errors import InputError

TRACE, MODEL = "trace.nc", "model.yaml"
RESULTS = TRACE, "objects.csv", "objects.geojson", "overlay.png", "labels.tif", MODEL
CHECKPOINT = "checkpoint.npz"  # an unfinished run
FINAL_STATE = "state.npz"  # the finished one, for extending it
SUMMARY = "summary.csv"  # a batch's, which may share its folder with a run
CATALOGUE = "catalogue.csv"  # a run's, or all those of a batch
FRAMES = "frames.csv"  # a movie's
TILES = ".tiles-v2"  # what is finished of an annealed mosaic
PIECES = ".pieces-v1"  # of a sampled mosaic or a movie
_MANIFEST, _LOCK = ".written.json", ".mppkit-lock"


class Store:
    """Holds a folder against other runs while it is entered, and knows which of its files we wrote.

    A file is replaced or deleted only if it is as we wrote it, or with `force`; one of `inputs` never is.
    """

    def __init__(self, folder: str | Path, force: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.folder, self.force, self.inputs = Path(folder), force, {path.resolve() for path in inputs}
        self.renews = False
        """Whether a new run may take the place of earlier results, as far as they are unedited."""
        self.checkpoint, self.final_state = self.folder / CHECKPOINT, self.folder / FINAL_STATE

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        self._is_new, self._lock = not os.path.exists(self.folder), FileLock(self.folder / _LOCK)
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise InputError(f"another run is writing to {self.folder}") from None
            for leftover in self.folder.glob(PARTIAL + "[0-9a-f]" * 32):
                if leftover.is_dir():
                    shutil.rmtree(leftover)
                else:
                    leftover.unlink()
        return self

    def __exit__(self, *raised: object) -> None:
        with contextlib.suppress(OSError):
            (self.folder / _LOCK).unlink()
        self._lock.release()
        if self._is_new and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def written(self) -> dict[str, list[str]]:
        """The files that runs wrote here, each with the digests that it may have."""
        try:
            digests = json.loads((self.folder / _MANIFEST).read_bytes())
            return {name: list(known) for name, known in digests.items() if name == Path(name).name}
        except (OSError, ValueError, TypeError, AttributeError):
            return self._adopted() if (self.folder / TRACE).is_file() else {}

    def _adopted(self) -> dict[str, list[str]]:
        """Results from 0.1.0, or copied without the manifest. The trace tells what their text was."""
        from mppkit.runs.stored_result import text_files

        names = [*RESULTS, FINAL_STATE]
        with contextlib.suppress(OSError, ValueError):
            names += (self.folder / ".files").read_text("utf-8").splitlines() + [".files"]
        paths = [path for name in names if (path := self.folder / Path(name).name).is_file()]
        try:
            texts = text_files(self.folder / TRACE)
        except InputError:
            return {path.name: [] for path in paths}
        known = {name: [hashlib.sha256(text).hexdigest()] for name, text in texts.items()}
        return {path.name: [digest(path)] for path in paths} | known

    def require_vacant(self) -> None:
        """A new run takes the place of another, finished or not, only by force."""
        refuse_inputs([] if self.force else [self.folder / name for name in RESULTS], self.inputs)
        if self.checkpoint.exists() and not self.force:
            advice = "`mppkit resume` it, or start again with --force"
            raise InputError(f"{self.folder} holds an unfinished run of another model or image: {advice}")
        for name in () if self.force else (*RESULTS, FINAL_STATE):
            if os.path.lexists(self.folder / name):
                raise InputError(f"{self.folder} already holds {name}: choose another folder, or use --force")

    def require_replaceable(self, names: Collection[str]) -> None:
        refuse_inputs([self.folder / name for name in names], self.inputs)
        written = self.written()
        for name in names:
            if os.path.isdir(path := self.folder / name):
                raise InputError(f"{path} is a folder: move it, or choose another folder for the results")
            if os.path.lexists(path) and not self._may_go(name, written):
                whose = "was edited since it was written" if name in written else "was not written by a run"
                raise InputError(f"{path} {whose}: move it, or use --force to replace it")

    def _may_go(self, name: str, written: dict[str, list[str]]) -> bool:
        path = self.folder / name
        return path.resolve() not in self.inputs and (self.force or digest(path) in written.get(name, ()))

    def publish(self, write: Callable[[Path], None], finished: bool = False) -> None:
        """Put what `write` writes into a scratch folder in place of all of the earlier run's files.

        Nothing changes until all is on disk. Once `finished`, the checkpoint becomes the final state.
        """
        staging = self.folder / (PARTIAL + uuid.uuid4().hex)
        try:
            with writing(self.folder):
                staging.mkdir()
                write(staging)
                sources = {path.name: path for path in sorted(staging.iterdir())}
                for path in sources.values():
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                sources |= {FINAL_STATE: self.checkpoint} if finished else {}
                with self._recording({name: digest(path) for name, path in sources.items()}) as stale:
                    for name in stale.keys() - {SUMMARY}:
                        if os.path.isfile(self.folder / name) and self._may_go(name, stale):
                            (self.folder / name).unlink()
                        del stale[name]
                    for name, path in sources.items():  # the checkpoint goes last
                        path.replace(self.folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def add(self, name: str, content: bytes) -> Path:
        path = self.folder / name
        with writing(self.folder), self._recording({name: hashlib.sha256(content).hexdigest()}):
            with replacing(path) as file:
                file.write(content)
            return path

    @contextlib.contextmanager
    def _recording(self, new: dict[str, str]) -> Iterator[dict[str, list[str]]]:
        """While these files change, both their old and their new content is ours. Yields the other files."""
        self.require_replaceable([name for name, known in new.items() if digest(self.folder / name) != known])
        written = self.written()
        self._record(written | {name: [*written.get(name, ()), known] for name, known in new.items()})
        others = {name: known for name, known in written.items() if name not in new}
        yield others
        self._record(others | {name: [known] for name, known in new.items()})

    def _record(self, written: dict[str, list[str]]) -> None:
        with replacing(self.folder / _MANIFEST) as file:
            file.write(json.dumps(written, sort_keys=True).encode())

    def abandon(self) -> None:
        """Forget the unfinished run, if there is one."""
        refuse_inputs([self.checkpoint], self.inputs)
        with writing(self.folder):
            for tiles in [
                *self.folder.glob(TILES),
                *self.folder.glob(PIECES),
                *self.folder.glob(".tiles-v1-*"),
            ]:
                shutil.rmtree(tiles)
            self.checkpoint.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """A hash of a file, or of all the files of a folder. It is empty if there is nothing to read."""
    if os.path.isdir(path):
        inside = [(str(file.relative_to(path)), digest(file)) for file in sorted(path.iterdir())]
        return hashlib.sha256(repr(inside).encode()).hexdigest()
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def add_to_run(folder: str | Path, name: str, content: bytes, force: bool = False) -> Path:
    """Write a file derived from a saved run. It goes when that run is replaced.

    A file of that name which no run wrote, or which was edited, is replaced only with `force`.
    """
    return Store(folder, force).add(name, content)
