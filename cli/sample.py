"""`mppkit sample`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import mppkit as mpp
from mppkit.cli._shared import (
    Animate,
    Channel,
    Columns,
    Force,
    ModelArgument,
    NamedData,
    Page,
    Scheduler,
    Seed,
    Settings,
    Threads,
    given,
    interruptible,
    loaded_model,
    named_files,
    overrides,
    without_dask,
)
from mppkit.cli._summaries import describe, summarise
from mppkit.errors import citing_model


def sample(
    model: ModelArgument,
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="An image, a volume or a table, as the model asks; or several, folders and patterns.",
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("out"),
    seed: Seed = None,
    chains: Annotated[int | None, typer.Option(min=1, help="Default: 4 for mcmc, 2 for anneal.")] = None,
    settings: Settings = None,
    data: NamedData = None,
    columns: Columns = None,
    page: Page = None,
    channel: Channel = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    animate: Animate = False,
    force: Force = False,
) -> None:
    """Run a model, on an image if it needs one, or on each of many."""
    from mppkit.runs.executor import connected
    from mppkit.scale.batch_names import is_batch
    from mppkit.scale.movie.frames import opened_whole

    started = time.perf_counter()
    loaded = loaded_model(model, overrides(settings) | given(seed=seed, chains=chains), columns)
    files = named_files(data, images)
    with (
        without_dask(unless=scheduler or loaded.plugins),
        citing_model(model),
        interruptible(output),
        connected(scheduler) as client,
    ):
        options: dict[str, Any] = {"output": output, "force": force, "threads": threads, "client": client}
        closing = partial(describe, animate=animate, force=force)
        if images and is_batch(images):
            outcome = mpp.sample_batch(
                loaded, images, page=page, channel=channel, describe=closing, **options
            )
        else:
            source = images[0] if images else (files or None)
            outcome = mpp.sample(loaded, opened_whole(loaded, source, page, channel), **options)
        summarise(outcome, output, time.perf_counter() - started, closing)
