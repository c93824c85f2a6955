"""`mppkit evidence`."""

from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import (
    Channel,
    Columns,
    ModelArgument,
    NamedData,
    Page,
    Seed,
    Settings,
    Threads,
    given,
    loaded_model,
    named_files,
    overrides,
)
from mppkit.errors import citing_model


def evidence(
    model: ModelArgument,
    source: Annotated[
        Path | None, typer.Argument(metavar="DATA", help="An image, a volume or a table, as the model asks.")
    ] = None,
    seed: Seed = None,
    draws: Annotated[int | None, typer.Option(help="For each rung. Default: 500.")] = None,
    tune: Annotated[int | None, typer.Option(min=0, help="Draws of warm-up. Default: 200.")] = None,
    chains: Annotated[int | None, typer.Option(min=1, help="Independent ladders. Default: 4.")] = None,
    replicas: Annotated[int | None, typer.Option(help="Rungs of each. Default: as many as needed.")] = None,
    settings: Settings = None,
    data: NamedData = None,
    columns: Columns = None,
    page: Page = None,
    channel: Channel = None,
    threads: Threads = None,
) -> None:
    """Estimate a model's log marginal likelihood. The exit status is 1 if its error is in doubt."""
    from mppkit.scene.sources import opened

    loaded = loaded_model(model, overrides(settings), columns)
    effort = given(draws=draws, tune=tune, chains=chains)
    with citing_model(model):
        read = opened(loaded, named_files(data, source) or source, page, channel)
        found = mpp.evidence(loaded, read, seed=seed, replicas=replicas, threads=threads, **effort)
    typer.echo(f"{str(found).capitalize()} ({found.replicas} replicas, seed {found.seed}).")
    raise typer.Exit(1 if found.doubts else 0)
