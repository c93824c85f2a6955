"""`mppkit diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

import mppkit as mpp
from mppkit.cli._shared import without_dask


@without_dask()
def diagnose(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of one run, or a folder of runs.")
    ],
    report: Annotated[bool, typer.Option(help="Write report.html into each run's folder.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace a report.html that is not ours.")] = False,
) -> None:
    """Say whether a run can be trusted, and what to change. The exit status is 1 if it cannot."""
    from mppkit import diagnostics
    from mppkit.diagnostics.reading import run_folders

    trusted = []
    for own in run_folders(folder):
        run = mpp.load(own)
        verdict = diagnostics.diagnose(run)
        trusted.append(verdict.trusted)
        alone = own in (folder, folder.parent)
        typer.echo(verdict if alone else f"{own.relative_to(folder)}: {verdict.line}")
        if report:
            page = diagnostics.report(run, title=own.resolve().name).encode(errors="replace")
            typer.echo(f"The report is {mpp.add_to_run(own, 'report.html', page, force)}")
    raise typer.Exit(0 if all(trusted) else 1)
