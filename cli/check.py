"""`mppkit check`."""

from pathlib import Path
from typing import Annotated

import typer

from mppkit.cli._shared import (
    Channel,
    Columns,
    ModelArgument,
    NamedData,
    Page,
    Settings,
    loaded_model,
    named_files,
    overrides,
)
from mppkit.errors import citing_model


def check(
    model: ModelArgument,
    image: Annotated[Path | None, typer.Argument(help="Default: a generated one, if it is needed.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same report.")] = 0,
    effort: Annotated[float, typer.Option(help="Scales the number of trials.")] = 1.0,
    settings: Settings = None,
    data: NamedData = None,
    columns: Columns = None,
    page: Page = None,
    channel: Channel = None,
) -> None:
    """Is this model sampled correctly? Exits with status 1, and names the part, if not."""
    from mppkit.diagnostics.check import check_model
    from mppkit.scene.sources import opened

    loaded = loaded_model(model, overrides(settings), columns)
    inputs = opened(loaded, named_files(data, image) or image, page, channel)
    with citing_model(model):
        report = check_model(loaded, inputs, seed=seed, effort=effort)
    typer.echo(report)
    raise typer.Exit(0 if report.passed else 1)
