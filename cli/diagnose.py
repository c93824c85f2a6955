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

    all_trusted = True
    for run_folder in run_folders(folder):
        run = mpp.load(run_folder)
        verdict = diagnostics.diagnose(run)
        all_trusted &= verdict.trusted
        is_only_run = run_folder in (folder, folder.parent)  # the latter if the trace itself was named
        if is_only_run:
            typer.echo(verdict)
        else:
            typer.echo(f"{run_folder.relative_to(folder)}: {verdict.line}")
        if report:
            page = diagnostics.report(run, title=run_folder.resolve().name)
            path = mpp.add_to_run(run_folder, "report.html", page.encode(errors="replace"), force)
            typer.echo(f"\nThe report is {path}" if is_only_run else f"The report is {path}")
    raise typer.Exit(0 if all_trusted else 1)
