"""`mppkit close`."""

from pathlib import Path
from typing import Annotated

import typer

from mppkit.cli._shared import Force, without_dask


@without_dask()
def close(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run that found segments.")],
    count: Annotated[int, typer.Option(help="How many contours to find.")] = 2,
    force: Force = False,
) -> None:
    """Find the most salient closed contours among a run's segments, and write closed.csv."""
    from mppkit.diagnostics.headline import counted
    from mppkit.models.closing import close_run

    found = close_run(folder, count, force)["rank"].nunique()
    typer.echo(f"{counted(found, 'closed contour')} in {folder / 'closed.csv'}.")
