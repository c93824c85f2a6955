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

TRACE = "trace.nc"
MODEL = "model.yaml"
RESULTS = TRACE, "objects.csv", "objects.geojson", "overlay.png", "labels.tif", MODEL
CHECKPOINT = "checkpoint.npz"  # an unfinished run
FINAL_STATE = "state.npz"  # the finished one, for extending it
SUMMARY = "summary.csv"  # a batch's, which may share its folder with a run
CATALOGUE = "catalogue.csv"  # a run's, or all those of a batch
FRAMES = "frames.csv"  # a movie's
TILES = ".tiles-v2"  # what is finished of an annealed mosaic
PIECES = ".pieces-v1"  # of a sampled mosaic or a movie
_MANIFEST = ".written.json"
_OLD_MANIFEST = ".files"  # 0.1.0's, which has names but no digests
_LOCK = ".mppkit-lock"

Digests = dict[str, list[str]]
"""For each file's name, the digests that it may have if it is as a run wrote it."""


class Store:
    """Holds a folder against other runs while it is entered, and knows which of its files we wrote.

    A file is replaced or deleted only if it is as we wrote it, or with `force`; one of `inputs` never is.
    """

    def __init__(self, folder: str | Path, force: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.folder = Path(folder)
        self.force = force
        self.inputs = {path.resolve() for path in inputs}
        self.checkpoint = self.folder / CHECKPOINT
        self.final_state = self.folder / FINAL_STATE
        self.renews = False
        """Whether a new run may take the place of earlier results, as far as they are unedited."""

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        self._is_new = not os.path.exists(self.folder)
        self._lock = FileLock(self.folder / _LOCK)
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise InputError(f"another run is writing to {self.folder}") from None
            self._remove_leftovers()
        return self

    def _remove_leftovers(self) -> None:
        """Remove the scratch files and folders of a run that was killed while it wrote."""
        for leftover in self.folder.glob(PARTIAL + "[0-9a-f]" * 32):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()

    def __exit__(self, *raised: object) -> None:
        with contextlib.suppress(OSError):
            (self.folder / _LOCK).unlink()
        self._lock.release()
        if self._is_new and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def written(self) -> Digests:
        """List the files that runs wrote here."""
        try:
            digests = json.loads((self.folder / _MANIFEST).read_bytes())
            # A name with a folder in it could lead outside this one.
            return {name: list(known) for name, known in digests.items() if name == Path(name).name}
        except (OSError, ValueError, TypeError, AttributeError):
            return self._adopted() if (self.folder / TRACE).is_file() else {}

    def _adopted(self) -> Digests:
        """List results that have no manifest, because they are from 0.1.0 or were copied without it.

        The trace tells what the text files held, so edits to those are still noticed.
        """
        from mppkit.runs.stored_result import text_files

        names = [*RESULTS, FINAL_STATE]
        with contextlib.suppress(OSError, ValueError):
            names += (self.folder / _OLD_MANIFEST).read_text("utf-8").splitlines()
            names.append(_OLD_MANIFEST)
        paths = [self.folder / Path(name).name for name in names]
        paths = [path for path in paths if path.is_file()]
        try:
            texts = text_files(self.folder / TRACE)
        except InputError:
            return {path.name: [] for path in paths}
        as_they_are = {path.name: [digest(path)] for path in paths}
        as_written = {name: [hashlib.sha256(text).hexdigest()] for name, text in texts.items()}
        return as_they_are | as_written

    def require_vacant(self) -> None:
        """Refuse a folder that holds another run, finished or not, unless by force."""
        if self.force:
            return
        refuse_inputs([self.folder / name for name in RESULTS], self.inputs)
        if self.checkpoint.exists():
            advice = "`mppkit resume` it, or start again with --force"
            raise InputError(f"{self.folder} holds an unfinished run of another model or image: {advice}")
        for name in (*RESULTS, FINAL_STATE):
            if os.path.lexists(self.folder / name):
                raise InputError(f"{self.folder} already holds {name}: choose another folder, or use --force")

    def require_replaceable(self, names: Collection[str]) -> None:
        """Refuse to write files with these names, if that would destroy something that is not ours."""
        refuse_inputs([self.folder / name for name in names], self.inputs)
        written = self.written()
        for name in names:
            path = self.folder / name
            if os.path.isdir(path):
                raise InputError(f"{path} is a folder: move it, or choose another folder for the results")
            if os.path.lexists(path) and not self._may_remove(name, written):
                reason = "was edited since it was written" if name in written else "was not written by a run"
                raise InputError(f"{path} {reason}: move it, or use --force to replace it")

    def _may_remove(self, name: str, written: Digests) -> bool:
        path = self.folder / name
        if path.resolve() in self.inputs:
            return False
        return self.force or digest(path) in written.get(name, ())

    def publish(self, write: Callable[[Path], None], finished: bool = False) -> None:
        """Replace all of the earlier run's files. Nothing changes until all the new ones are on disk.

        Args:
            write: A function that writes the new files into the scratch folder that it is given.
            finished: Whether the checkpoint now becomes the final state.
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
                if finished:
                    sources[FINAL_STATE] = self.checkpoint  # it moves last, so a killed run can be resumed
                self._move_in(sources)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _move_in(self, sources: dict[str, Path]) -> None:
        """Remove the earlier run's other files, and move these into the folder under these names."""
        with self._recording({name: digest(path) for name, path in sources.items()}) as others:
            for name in others.keys() - {SUMMARY}:
                if os.path.isfile(self.folder / name) and self._may_remove(name, others):
                    (self.folder / name).unlink()
                del others[name]
            for name, path in sources.items():
                path.replace(self.folder / name)

    def add(self, name: str, content: bytes) -> Path:
        """Write one file, and leave the others as they are."""
        path = self.folder / name
        with writing(self.folder), self._recording({name: hashlib.sha256(content).hexdigest()}):
            with replacing(path) as file:
                file.write(content)
            return path

    @contextlib.contextmanager
    def _recording(self, new: dict[str, str]) -> Iterator[Digests]:
        """Keep the manifest true while files change to these digests, even if the process is killed.

        Within the block, both their old and their new content counts as ours. It is given the manifest's
        other entries, and may delete some.
        """
        changing = [name for name, new_digest in new.items() if digest(self.folder / name) != new_digest]
        self.require_replaceable(changing)
        written = self.written()
        old_and_new = {name: [*written.get(name, ()), new_digest] for name, new_digest in new.items()}
        self._write_manifest(written | old_and_new)
        others = {name: digests for name, digests in written.items() if name not in new}
        yield others
        self._write_manifest(others | {name: [new_digest] for name, new_digest in new.items()})

    def _write_manifest(self, written: Digests) -> None:
        with replacing(self.folder / _MANIFEST) as file:
            file.write(json.dumps(written, sort_keys=True).encode())

    def abandon(self) -> None:
        """Delete the unfinished run, if there is one."""
        refuse_inputs([self.checkpoint], self.inputs)
        with writing(self.folder):
            for pattern in TILES, PIECES, ".tiles-v1-*":
                for folder in list(self.folder.glob(pattern)):
                    shutil.rmtree(folder)
            self.checkpoint.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """Hash a file, or all the files of a folder. The hash is empty if there is nothing to read."""
    if os.path.isdir(path):
        inside = [(str(file.relative_to(path)), digest(file)) for file in sorted(path.iterdir())]
        return hashlib.sha256(repr(inside).encode()).hexdigest()
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def add_to_run(folder: str | Path, name: str, content: bytes, force: bool = False) -> Path:
    """Write a file that was derived from a saved run into that run's folder.

    The file then counts as one of the run's own. It is deleted when the run is replaced, so it cannot be
    mistaken for a result of the new run.

    Args:
        folder: The run's folder.
        name: The file's name.
        content: What to write.
        force: Replace a file of that name even if no run wrote it, or if it has been edited since.

    Returns:
        The file's path.

    Raises:
        InputError: If the name is taken by such a file and `force` is False.

    Example:
        ```python
        large = mpp.load("out").objects.query("length > 10")
        mpp.add_to_run("out", "large.csv", large.to_csv(index=False).encode())
        ```
    """
    return Store(folder, force).add(name, content)
