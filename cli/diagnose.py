"""`mppkit diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp


def diagnose(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    report: Annotated[bool, typer.Option(help="Write report.html into the folder.")] = True,
) -> None:
    """Say whether a run can be trusted, and what to change. The exit status is 1 if it cannot."""
    from mppkit import diagnostics

    run = mpp.load(folder)
    verdict = diagnostics.diagnose(run)
    typer.echo(verdict)
    if report:
        folder = folder.parent if folder.is_file() else folder
        page = diagnostics.report(run, title=folder.resolve().name)
        typer.echo(f"The report is {mpp.add_to_run(folder, 'report.html', page.encode(errors='replace'))}")
    raise typer.Exit(0 if verdict.trusted else 1)
