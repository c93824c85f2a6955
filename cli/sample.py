"""`mppkit sample`."""

import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mppkit as mpp
from mppkit.cli._shared import (
    Channel,
    Force,
    ModelArgument,
    Page,
    Scheduler,
    Settings,
    Threads,
    interruptible,
    overrides,
    summarise,
)
from mppkit.errors import citing_model
from mppkit.image import open_raster

if TYPE_CHECKING:
    import pandas as pd


def sample(
    model: ModelArgument,
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGE", help="An image, if the model needs one; or several, folders and patterns."
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("out"),
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the model's, else a new one.")] = None,
    chains: Annotated[int | None, typer.Option(min=1, help="Default: 4 for mcmc, 2 for anneal.")] = None,
    settings: Settings = None,
    page: Page = None,
    channel: Channel = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    animate: Annotated[bool, typer.Option("--animate", help="Also write animation.gif.")] = False,
    force: Force = False,
) -> None:
    """Run a model, on an image if it needs one, or on each of many."""
    from mppkit.runs.executor import connected
    from mppkit.scale.batch.names import is_batch

    started = time.perf_counter()
    given = {name: value for name, value in {"seed": seed, "chains": chains}.items() if value is not None}
    loaded = mpp.load_model(model, overrides(settings) | given)
    with citing_model(model), interruptible(output, force), connected(scheduler) as client:
        options: dict[str, Any] = {"output": output, "force": force, "threads": threads, "client": client}
        if images and is_batch(images):
            describe = partial(_describe, animate=animate)
            summary = mpp.sample_batch(
                loaded, images, page=page, channel=channel, describe=describe, **options
            )
            _summarise_batch(summary, output, time.perf_counter() - started)
        else:
            run = mpp.sample(loaded, open_raster(images[0], page, channel) if images else None, **options)
            if animate and run.complete:
                _animate(run, output)
            summarise(run, output, time.perf_counter() - started)


def _animate(run: mpp.Run, folder: Path) -> None:
    from mppkit.diagnostics import animation

    mpp.add_to_run(folder, "animation.gif", animation(run))


def _describe(run: mpp.Run, folder: Path, animate: bool) -> dict[str, Any]:
    from mppkit.diagnostics import diagnose

    if animate:
        _animate(run, folder)
    verdict = diagnose(run)
    return {"trusted": verdict.trusted, "verdict": verdict.line}


def _summarise_batch(summary: "pd.DataFrame", folder: Path, seconds: float) -> None:
    counts = ", ".join(f"{count} {status}" for status, count in summary["status"].value_counts().items())
    typer.echo(f"Images: {counts}. {summary['objects'].sum()} objects in {seconds:.1f} s.")
    typer.echo(f"Results are in {folder}; see {folder / 'summary.csv'}.")
    failed = summary[summary["status"] == "failed"]
    for row in failed.itertuples():
        typer.echo(f"error: {row.image}: {row.error}", err=True)
    if len(failed):
        raise typer.Exit(2)
