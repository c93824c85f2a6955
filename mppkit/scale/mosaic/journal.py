"""Finished tiles on disk, so that a run that was stopped goes on where it was."""

import shutil
from pathlib import Path

import numpy as np

from mppkit.common.atomic import replacing
from mppkit.runs.folder import writing

PREFIX = ".tiles-v1-"


class Journal:
    """One model, image and seed. Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None, key: str, seed: int | None) -> None:
        self.path = None if folder is None else folder / f"{PREFIX}{key[:24]}-{seed}"

    @staticmethod
    def seed_in(folder: Path | None, key: str) -> int | None:
        """The seed of an unfinished run of the same model on the same image."""
        begun = sorted(folder.glob(f"{PREFIX}{key[:24]}-*")) if folder else []
        return int(begun[0].name.rpartition("-")[2]) if begun else None

    def read(self, at: tuple[int, int]) -> dict[str, np.ndarray] | None:
        if self.path is None or not (file := self.path / f"{at[0]}-{at[1]}.npz").is_file():
            return None
        with np.load(file) as content:
            return dict(content)

    def write(self, at: tuple[int, int], outcome: dict[str, np.ndarray]) -> None:
        if self.path is not None:
            with writing(self.path.parent):
                self.path.mkdir(exist_ok=True)
                with replacing(self.path / f"{at[0]}-{at[1]}.npz") as file:
                    np.savez(file, allow_pickle=False, **outcome)

    def discard(self) -> None:
        """The results are in place, and supersede whatever else was begun in this folder."""
        for path in self.path.parent.glob(f"{PREFIX}*") if self.path else ():
            shutil.rmtree(path, ignore_errors=True)
