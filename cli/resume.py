"""`mppkit resume`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import Animate, NamedData, Scheduler, Threads, interruptible, named_files
from mppkit.cli._summaries import describe, summarise


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    draws: Annotated[
        int | None, typer.Option(min=1, help="Extend the run to this many draws in all.")
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the predictions that a run on large data left out.")
    ] = False,
    image: Annotated[Path | None, typer.Option(help="Where the image is now, if it has moved.")] = None,
    data: NamedData = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    animate: Animate = False,
    force: Annotated[bool, typer.Option("--force", help="Also replace results that were edited.")] = False,
) -> None:
    """Finish a run, movie, mosaic or batch that was stopped, or extend a run. This runs its plugins."""
    from mppkit.runs.executor import connected

    started = time.perf_counter()
    with interruptible(folder), connected(scheduler) as client:
        closing = partial(describe, animate=animate, force=force)
        outcome = mpp.resume(
            folder,
            named_files(data, image) or image,
            draws=draws,
            predictions=predictions,
            force=force,
            describe=closing,
            threads=threads,
            client=client,
        )
        summarise(outcome, folder, time.perf_counter() - started, closing)
