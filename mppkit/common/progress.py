"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

Report = Callable[[float], None]
"""A function that is called with the share of the work that is done."""

_bars: list["Progress"] = []


@contextmanager
def progress_bar(wanted: bool | Report, label: str) -> Iterator[Report]:
    """Show a bar, and yield the function that moves it. It shows only on a terminal or in a notebook.

    Args:
        wanted: whether to show a bar, or the user's own function to report to instead.
        label: the text beside the bar.
    """
    if callable(wanted):
        yield wanted
        return
    is_seen = "IPython" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if not (wanted and is_seen):
        yield lambda share: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from mppkit.common.notebook import NotebookProgress

    console = Console(stderr=True)
    if console.is_jupyter:
        bar: Progress = NotebookProgress(console=console)
    else:
        bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar:
        task = bar.add_task(escape(label), total=1.0)
        _bars.append(bar)
        try:
            yield lambda share: bar.update(task, completed=share)
        finally:
            _bars.remove(bar)


@contextmanager
def showing(activity: str) -> Iterator[None]:
    """Show a second line under the bar, if there is one, for work of unknown length."""
    if not _bars:
        yield
        return
    from rich.markup import escape

    bar = _bars[-1]
    task = bar.add_task(escape(activity), total=None)
    try:
        yield
    finally:
        bar.remove_task(task)
