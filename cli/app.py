"""The commands, as one typer application."""

from typing import Any

import typer
from typer.core import TyperGroup

from mppkit.cli.check import check
from mppkit.cli.close import close
from mppkit.cli.diagnose import diagnose
from mppkit.cli.evidence import evidence
from mppkit.cli.fit import fit
from mppkit.cli.init import init
from mppkit.cli.listing import listing
from mppkit.cli.resume import resume
from mppkit.cli.sample import sample
from mppkit.cli.score import score
from mppkit.cli.tune import tune
from mppkit.errors import InputError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> object:
        """Report a bad option, a path that cannot be used or too large a job as an input error."""
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            raise InputError(error.format_message()) from None
        except MemoryError:
            raise InputError("out of memory: use fewer objects, chains or draws, or a `tile_size`") from None
        except OSError as error:
            if error.filename is None:
                raise
            raise InputError(f"{error.filename}: {error.strerror}") from None


app = typer.Typer(
    cls=_Commands,
    help="Marked point processes: an unknown number of interacting objects, sampled exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(sample)
app.command()(resume)
app.command()(diagnose)
app.command()(evidence)
app.command()(init)
app.command("list")(listing)
app.command()(check)
app.command()(fit)
app.command()(close)
app.command()(score)
app.command()(tune)
