"""`mppkit fit`."""

from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import typer

import mppkit as mpp
from mppkit.cli._shared import Force, Settings, overrides
from mppkit.common.atomic import refuse_inputs
from mppkit.errors import citing_model
from mppkit.parts import registry
from mppkit.parts.wording import plain_name

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The fitted model file. Its report and plot go beside it."),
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


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="MODEL... POINTS [IMAGE]",
        help="One model, or several to compare; a CSV file of points; and the image, if the model needs one.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="x=NAME", help="The table's name for a coordinate or a mark."),
]


def fit(
    files: Files,
    output: Output = None,
    columns: Columns = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="It tells replicates apart.")] = None,
    windows: Annotated[Path | None, typer.Option(help="A YAML file with each replicate's window.")] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="The table is one pattern, whatever its columns.")
    ] = False,
    correction: Annotated[
        str,
        typer.Option(metavar="border|covariate", help="Leave out the points near the edge, or keep them."),
    ] = "border",
    border: Border = None,
    profile: Profile = None,
    hold: Annotated[list[str] | None, typer.Option(metavar="TERM", help="Keep this weight as it is.")] = None,
    drop: Annotated[
        bool, typer.Option("--drop", help="Leave out incomplete and outlying points, and forbidden repeats.")
    ] = False,
    plot: Annotated[bool, typer.Option(help="Test the fit, and write its plot and its report.")] = True,
    simulations: Annotated[
        int | None, typer.Option(min=19, help="For that test.", show_default="39 to 999")
    ] = None,
    settings: Settings = None,
    force: Force = False,
) -> None:
    """Estimate a model's weights from a table of points, compare models, and test the fit."""
    if by and pool:
        raise mpp.InputError("give either --by or --pool")
    models, points, image = _split(files)
    from mppkit.fitting.result import destinations

    written = destinations(output, force, plot) if output else []
    profiled = dict(map(_profile, profile or ()))
    changes = overrides(settings)
    loaded = [mpp.load_model(model, changes) for model in models]
    inputs = [path for model in loaded for path in (*model.sources(), *model.files())]
    refuse_inputs(written, [*inputs, points, *filter(None, [image, windows])])
    with citing_model(models[0] if len(models) == 1 else None):
        result = mpp.fit(
            models,
            points,
            image,
            columns=dict(map(_column, columns or ())),
            by=False if pool else by,
            windows=windows,
            correction=cast(Any, correction),
            border=border,
            profile=profiled,
            hold=hold or (),
            drop=drop,
            overrides=changes,
        )
    typer.echo(result)
    if output:
        assessment = None
        if plot:
            assessment = result.assess(simulations)
            typer.echo(assessment)
        paths = result.save(output, force, plot, assessment)
        typer.echo(f"Wrote {', '.join(map(str, paths))}.")


def _split(files: list[str]) -> tuple[list[str], Path, Path | None]:
    """Split the arguments into the models, the table of points and the image."""
    n_models = 1
    while n_models < len(files) and _is_model(files[n_models]):
        n_models += 1
    data = [Path(name) for name in files[n_models:]]
    if len(data) not in (1, 2):
        raise mpp.InputError(
            "give one or more models, then a table of points, and then an image if one is needed"
        )
    image = data[1] if len(data) == 2 else None
    return files[:n_models], data[0], image


def _is_model(name: str) -> bool:
    """Whether an argument names a YAML file or a built-in model."""
    if Path(name).suffix.lower() in (".yaml", ".yml"):
        return True
    return not Path(name).is_file() and plain_name(name) in registry.models()


def _column(option: str) -> tuple[str, str]:
    """Parse one value of `--column`."""
    column, _, name = option.partition("=")
    if not name:
        raise mpp.InputError(f"--column {option}: should be such as x=Easting")
    return column, name


def _profile(option: str) -> tuple[str, list[float]]:
    """Parse one value of `--profile` into a key and the values to try."""
    from mppkit.fitting.profile import MOST_PROFILED

    key, _, text = option.partition("=")
    try:
        if ":" not in text:
            return key, [float(value) for value in text.strip("[] ").split(",")]
        low, high, count = text.split(":")
        values = np.linspace(float(low), float(high), min(int(count), MOST_PROFILED + 1))
        return key, [float(f"{value:.12g}") for value in values]
    except ValueError:
        raise mpp.InputError(f"--profile {option}: should be KEY=A,B,C or KEY=FIRST:LAST:COUNT") from None
