"""`mppkit init`."""

from typing import Annotated

import typer

import mppkit as mpp
from mppkit.parts import registry
from mppkit.parts.wording import plain_name, suggestion


def init(name: Annotated[str, typer.Argument(help="A built-in model from `mppkit list`.")]) -> None:
    """Print a built-in model as commented YAML, to save and edit."""
    models = registry.models()
    if plain_name(name) not in models:
        raise mpp.InputError(f"no built-in model '{name}'; {suggestion(plain_name(name), models)}")
    typer.echo(models[plain_name(name)].read_bytes(), nl=False)
