"""`mppkit evidence`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mppkit as mpp
from mppkit.cli._shared import (
    Channel,
    Columns,
    ModelArgument,
    NamedData,
    Page,
    Settings,
    Threads,
    named_files,
    overrides,
    pairs,
)
from mppkit.errors import citing_model


def evidence(
    model: ModelArgument,
    source: Annotated[
        Path | None, typer.Argument(metavar="DATA", help="An image, a volume or a table, as the model asks.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the model's, else a new one.")] = None,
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
    from mppkit.scene.sources import opened, with_columns

    loaded = with_columns(mpp.load_model(model, overrides(settings)), pairs("--column", columns))
    effort = {"draws": draws, "tune": tune, "chains": chains}
    given: dict[str, Any] = {name: value for name, value in effort.items() if value is not None}
    with citing_model(model):
        read = opened(loaded, named_files(data, source) or source, page, channel)
        found = mpp.evidence(loaded, read, seed=seed, replicas=replicas, threads=threads, **given)
    typer.echo(f"{str(found).capitalize()} ({found.replicas} replicas, seed {found.seed}).")
    raise typer.Exit(1 if found.doubts else 0)
