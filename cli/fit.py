"""`mppkit fit`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import mppkit as mpp
from mppkit.cli._shared import Force, ModelArgument, Settings, overrides
from mppkit.common.atomic import refuse_inputs
from mppkit.errors import citing_model
from mppkit.fitting.result import destinations
from mppkit.fitting.search import MOST_PROFILED

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The fitted model file. Its plot goes beside it, as .png."),
]
Border = Annotated[
    float | None,
    typer.Option(
        help="Points this near the edge count only as neighbours.", show_default="the model's range"
    ),
]
Profile = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUES", help="Choose the best of r=4,5,6, or of 21 from 2 to 12: r=2:12:21."),
]


def fit(
    model: ModelArgument,
    points: Annotated[Path, typer.Argument(help="A CSV file with the columns x, y and the marks.")],
    image: Annotated[Path | None, typer.Argument(help="The image, if the model needs one.")] = None,
    output: Output = None,
    border: Border = None,
    profile: Profile = None,
    hold: Annotated[list[str] | None, typer.Option(metavar="TERM", help="Keep this weight as it is.")] = None,
    drop: Annotated[bool, typer.Option("--drop", help="Leave out repeated and outlying points.")] = False,
    plot: Annotated[bool, typer.Option(help="Plot the L function with a simulation envelope.")] = True,
    settings: Settings = None,
    force: Force = False,
) -> None:
    """Estimate a model's weights from a table of points."""
    files = destinations(output, force, plot) if output else []
    values, changes = dict(map(_profile, profile or ())), overrides(settings)
    loaded = mpp.load_model(model, changes)
    refuse_inputs(files, [*loaded.sources(), *loaded.files(), points, *filter(None, [image])])
    with citing_model(model):
        result = mpp.fit(
            model, points, image, border=border, profile=values, hold=hold or (), drop=drop, overrides=changes
        )
    typer.echo(result)
    if output:
        result.save(output, force, plot)
        typer.echo(f"Wrote {' and '.join(map(str, files))}.")


def _profile(option: str) -> tuple[str, list[Any]]:
    key, _, text = option.partition("=")
    try:
        if ":" not in text:
            return key, [float(value) for value in text.strip("[] ").split(",")]
        low, high, count = text.split(":")
        values = np.linspace(float(low), float(high), min(int(count), MOST_PROFILED + 1))
        return key, [float(f"{value:.12g}") for value in values]
    except ValueError:
        raise mpp.InputError(f"--profile {option}: should be KEY=A,B,C or KEY=FIRST:LAST:COUNT") from None
