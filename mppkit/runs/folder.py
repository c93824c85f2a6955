"""A run's folder. New results replace old ones only once they are complete on disk."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mppkit.common.atomic import replacing
from mppkit.errors import InputError, WriteError

RESULTS = "trace.nc", "objects.csv", "objects.geojson", "overlay.png", "labels.tif", "model.yaml"
CHECKPOINT = "checkpoint.npz"  # an unfinished run
FINAL_STATE = "state.npz"  # the finished one, for extending it
_MANIFEST = ".files"


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Report a full disk or a folder that cannot be written as the user's to fix."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write to {folder}: {error.strerror or error}") from None


@contextmanager
def claimed(folder: Path, force: bool) -> Iterator[None]:
    """Hold a writable folder against other runs. Unless `force`, it must not have results in it."""
    from filelock import FileLock, Timeout

    with writing(folder):
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is writing to {folder}") from None
    try:
        if not force and (folder / CHECKPOINT).exists():
            raise InputError(
                f"{folder} holds an unfinished run: `mppkit resume` it, or start again with --force"
            )
        if not force:
            _refuse_to_overwrite(folder, RESULTS)
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / ".lock").unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _refuse_to_overwrite(folder: Path, names: tuple[str, ...]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {taken[0]}: choose another folder, or use --force")


@contextmanager
def staged(folder: Path, force: bool) -> Iterator[Path]:
    """A scratch folder whose files then take the place of all of the earlier run's."""
    staging = folder / ".staging"
    try:
        with writing(folder):
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            yield staging
            names = tuple(sorted(path.name for path in staging.iterdir()))
            if not force:
                _refuse_to_overwrite(folder, tuple(name for name in names if not name.startswith("array-")))
            for name in names:
                with (staging / name).open("rb+") as file:
                    os.fsync(file.fileno())
            stale = set(_listed(folder)) - set(names)
            _list(folder, [*names, *stale])
            for name in names:
                (staging / name).replace(folder / name)
            for name in stale:
                (folder / name).unlink(missing_ok=True)
            _list(folder, list(names))
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def finish(folder: Path) -> None:
    """The results are in place, so the checkpoint becomes their final state."""
    with writing(folder):
        _list(folder, [*_listed(folder), FINAL_STATE])
        (folder / CHECKPOINT).replace(folder / FINAL_STATE)


def add_to_run(folder: str | Path, name: str, content: bytes) -> Path:
    """Write a file derived from a saved run. It goes when that run is replaced."""
    folder = Path(folder)
    with writing(folder):
        with replacing(folder / name) as file:
            file.write(content)
        _list(folder, sorted({*_listed(folder), name}))
    return folder / name


def _listed(folder: Path) -> list[str]:
    names = (
        (folder / _MANIFEST).read_text("utf-8", "replace").splitlines()
        if (folder / _MANIFEST).exists()
        else []
    )
    return [name for name in names if name == Path(name).name and os.path.isfile(folder / name)]


def _list(folder: Path, names: list[str]) -> None:
    with replacing(folder / _MANIFEST) as file:
        file.write("\n".join(names).encode())
