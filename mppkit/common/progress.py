"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Report = Callable[[float], None]
_bars: list[Any] = []


@contextmanager
def progress_bar(wanted: bool | Report, label: str) -> Iterator[Report]:
    """A function to call with the share that is done. The bar shows only on a terminal or in a notebook."""
    is_seen = "IPython" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if callable(wanted) or not (wanted and is_seen):
        yield wanted if callable(wanted) else lambda share: None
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
    """A second line under the bar, if there is one, for work of unknown length."""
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
