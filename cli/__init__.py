"""The command line. Importing this loads nothing heavy, so that Ctrl-C is in hand from the start."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from mppkit.errors import InputError

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input is reported in one line, with exit status 2."""
    from mppkit.cli.app import app

    try:
        app(arguments, prog_name="mppkit")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def console() -> None:
    """Run `main` as the `mppkit` program, which has the process to itself."""

    def interrupt(*where: object) -> None:
        # Libraries turn an interrupt into errors of any kind, or report it from a finaliser and go on.
        sys.excepthook = lambda *raised: os._exit(INTERRUPTED)
        sys.unraisablehook = lambda raised: None
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    # Collecting garbage among the libraries' objects, as they load and at exit, is a third of a short run.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
