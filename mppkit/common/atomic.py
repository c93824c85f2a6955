"""Writing files: whole or not at all, and never over a command's own inputs."""

import itertools
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mppkit.errors import InputError, WriteError

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only once everything is on disk."""
    partial = path.with_name(PARTIAL + uuid.uuid4().hex)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(place: str | Path) -> Iterator[None]:
    """Turn a full disk, or a folder that cannot be written, into a `WriteError` that names the place."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write to {place}: {error.strerror or error}") from None


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise an `InputError` if one of the outputs would overwrite one of the inputs.

    A file is recognised under any name: through a link, or in other letter case on a disk that ignores it.
    """
    present = [path for path in outputs if os.path.exists(path)]
    if not present:
        return
    for path, source in itertools.product(present, filter(os.path.exists, inputs)):
        if path.samefile(source):
            raise InputError(f"{path} is an input of this command: choose another place for the output")
