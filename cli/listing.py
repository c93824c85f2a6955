"""`mppkit list`."""

import inspect
from pathlib import Path
from typing import Annotated

import typer
from pydantic.fields import FieldInfo

from mppkit.parts import registry
from mppkit.parts.plugins import load_plugin


def listing(
    plugins: Annotated[
        list[Path] | None, typer.Option("--plugin", help="Run this file and list its parts too.")
    ] = None,
) -> None:
    """List the built-in models, and the objects, terms, kernels and other parts with their parameters."""
    paths = [path.resolve() for path in plugins or ()]
    for path in paths:
        load_plugin(path)
    typer.secho("Models", bold=True)
    for name, path in registry.models().items():
        first_line = path.read_text("utf-8").partition("\n")[0]
        typer.echo(f"  {name}\n      {first_line.lstrip('# ')}")
    for kind in registry.KINDS:
        heading = "Derived quantities" if kind == "derived" else f"{kind.capitalize()}s"
        typer.secho(f"\n{heading}", bold=True)
        for name, part in registry.parts(kind, paths).items():
            fields = [_parameter(key, field) for key, field in part.model_fields.items() if key != "name"]
            typer.echo(f"  {name}({', '.join(fields)})")
            if part.__doc__:
                typer.echo(f"      {inspect.cleandoc(part.__doc__).splitlines()[0]}")


def _parameter(name: str, field: FieldInfo) -> str:
    """A field's name, with its default as a model file would have it."""
    if field.is_required():
        return name
    default = field.get_default(call_default_factory=True)
    if default is None:
        return f"{name}=null"
    if isinstance(default, tuple):
        return f"{name}={list(default)}"
    return f"{name}={default}"
