"""`mppkit score`."""

from pathlib import Path
from typing import Annotated

import typer

from mppkit.cli._shared import without_dask

Tolerance = Annotated[
    float | None,
    typer.Option(
        help="Distance within which lines or positions match.",
        show_default="lines: 0.0075 of the diagonal, at least 2; positions: 1",
    ),
]
Iou = Annotated[float, typer.Option(help="Intersection over union from which two objects match.")]


@without_dask()
def score(
    results: Annotated[Path, typer.Argument(help="The folder of one run, or a folder of runs.")],
    truth: Annotated[
        Path,
        typer.Argument(help="A mask, label image, BSDS500 .mat or table of positions, or a folder of them."),
    ],
    tolerance: Tolerance = None,
    iou: Iou = 0.5,
    min_score: Annotated[
        float | None, typer.Option(help="Leave out objects of a lower score or probability.")
    ] = None,
) -> None:
    """Compare results with ground truth: precision, recall and F."""
    from mppkit import scoring

    counts = {
        name: scoring.score(run, file, tolerance=tolerance, iou=iou, min_score=min_score)
        for name, (run, file) in scoring.pair_runs(results, truth).items()
    }
    typer.echo(scoring.score_table(counts).to_string(index=False, float_format="{:.3f}".format))
