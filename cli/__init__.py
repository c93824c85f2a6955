"""The command line. Each other module here is one command: the function that has the module's name."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

import typer

from mppkit.errors import InputError

app = typer.Typer(
    help="Marked point processes: an unknown number of interacting objects, sampled exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        _command = getattr(
            importlib.import_module(f"{__name__}.{_module.name}"), _module.name.replace("list", "list_")
        )
        app.command(_module.name)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="mppkit")
    except InputError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
