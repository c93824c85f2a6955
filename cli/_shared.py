"""Options and messages that several commands have in common."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

import mppkit as mpp
from mppkit.cli import INTERRUPTED
from mppkit.runs.store import CHECKPOINT
from mppkit.scene import yaml_text

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A YAML file, or a built-in model from `mppkit list`.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change the model: solver.draws=500, energy.strauss.r=0.1."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADING", help="The table's heading for a column that is read."),
]
NamedData = Annotated[
    list[str] | None,
    typer.Option("--data", metavar="NAME=FILE", help="The data of the observation with this name."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="Default: the model's, else a new one.")]
Page = Annotated[int | None, typer.Option(min=0, help="The page of a stack, from 0.")]
Channel = Annotated[int | None, typer.Option(min=0, help="The channel to use, from 0.")]
Force = Annotated[bool, typer.Option("--force", help="Replace results that are already there.")]
Animate = Annotated[bool, typer.Option("--animate", help="Also write animation.gif.")]
Threads = Annotated[
    int | None, typer.Option(min=1, help="How many threads to use. Results do not depend on it.")
]


def overrides(settings: list[str] | None) -> dict[str, Any]:
    """Parse the values of `--set` into changes to a model, by their dotted paths."""
    changes = {}
    for setting in settings or ():
        path, equals, value = setting.partition("=")
        if not equals:
            raise mpp.InputError(f"--set {setting}: should be KEY=VALUE")
        try:
            changes[path] = yaml_text.parse(value)[0]
        except mpp.InputError as error:
            raise mpp.InputError(f"--set {setting}: {error}") from None
    return changes


def given(**options: object) -> dict[str, Any]:
    """The options that the user gave, without those that were left to their defaults."""
    return {name: value for name, value in options.items() if value is not None}


def loaded_model(model: str, changes: dict[str, Any], columns: list[str] | None) -> "mpp.Model":
    """Load a model, with the changes from `--set` and the headings from `--column`."""
    from mppkit.scene.sources import with_columns

    return with_columns(mpp.load_model(model, changes), _pairs("--column", columns))


def _pairs(option: str, items: list[str] | None) -> dict[str, str]:
    """Parse the values of a repeated option of the form NAME=TEXT."""
    found: dict[str, str] = {}
    for item in items or ():
        name, equals, text = item.partition("=")
        if not equals or name.strip() in found:
            raise mpp.InputError(f"{option} {item}: should be NAME=..., once for each name")
        found[name.strip()] = text
    return found


def named_files(data: list[str] | None, unnamed: object) -> dict[str, Path]:
    """Parse the values of `--data`. They cannot be mixed with the `unnamed` data of a plain argument."""
    files = {name: Path(text).expanduser() for name, text in _pairs("--data", data).items()}
    if files and unnamed:
        raise mpp.InputError("with --data, give every file by its observation's name")
    return files


@contextmanager
def interruptible(folder: Path) -> Iterator[None]:
    """After Ctrl-C, say how to go on with the work in a folder."""

    def written_at() -> int | None:
        return (folder / CHECKPOINT).stat().st_mtime_ns if os.path.exists(folder / CHECKPOINT) else None

    before = written_at()
    try:
        yield
    except KeyboardInterrupt:
        if written_at() not in (None, before):
            typer.echo(f"Stopped early. To go on: mppkit resume {shlex.quote(str(folder))}")
        else:
            typer.echo("Stopped early. To go on, run the same command again.")
        raise typer.Exit(INTERRUPTED) from None


class _AllButDask(PathFinder):
    """Finds every module that Python's own finder does, except Dask."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return None if name == "dask" else super().find_spec(name, path, target)


@contextmanager
def without_dask(unless: object = False) -> Iterator[None]:
    """Act as if Dask were not installed.

    xarray before 2026.12 imports all of Dask if it can, which takes a sixth of a short run.
    """
    if not (unless or "dask" in sys.modules or "xarray" in sys.modules):
        sys.meta_path[:] = [_AllButDask if finder is PathFinder else finder for finder in sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path[:] = [PathFinder if finder is _AllButDask else finder for finder in sys.meta_path]
