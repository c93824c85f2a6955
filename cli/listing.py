"""`mppkit list`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from mppkit.parts import registry
from mppkit.parts.plugins import load_plugin


def listing(
    plugins: Annotated[
        list[Path] | None, typer.Option("--plugin", help="Run this file and list its parts too.")
    ] = None,
) -> None:
    """List the models, objects, terms, kernels, solvers and outputs, with their parameters."""
    paths = [path.resolve() for path in plugins or ()]
    for path in paths:
        load_plugin(path)
    typer.secho("Models", bold=True)
    for name, path in registry.models().items():
        typer.echo(f"  {name}\n      {path.read_text('utf-8').partition(chr(10))[0].lstrip('# ')}")
    for kind in registry.KINDS:
        typer.secho("\nDerived quantities" if kind == "derived" else f"\n{kind.capitalize()}s", bold=True)
        for name, part in registry.parts(kind, paths).items():
            fields = [_parameter(key, field) for key, field in part.model_fields.items() if key != "name"]
            typer.echo(f"  {name}({', '.join(fields)})")
            if part.__doc__:
                typer.echo(f"      {inspect.cleandoc(part.__doc__).splitlines()[0]}")


def _parameter(name: str, field: Any) -> str:
    if field.is_required():
        return name
    default = field.get_default(call_default_factory=True)
    return f"{name}={'null' if default is None else list(default) if isinstance(default, tuple) else default}"
