"""`mppkit resume`."""

import time
from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import Scheduler, Threads, interruptible, summarise


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    draws: Annotated[
        int | None, typer.Option(min=1, help="Extend the run to this many draws in all.")
    ] = None,
    image: Annotated[Path | None, typer.Option(help="Where the image is now, if it has moved.")] = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
) -> None:
    """Finish a run that was stopped, or extend a finished one. This runs the model's plugins."""
    from mppkit.runs.executor import connected

    started = time.perf_counter()
    with interruptible(folder), connected(scheduler) as client:
        run = mpp.resume(folder, image, draws=draws, threads=threads, client=client)
        summarise(run, folder, time.perf_counter() - started)
