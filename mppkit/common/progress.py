"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float], None]


@contextmanager
def progress_bar(wanted: bool | Report, label: str) -> Iterator[Report]:
    """A function to call with the share that is done. The bar shows only on a terminal or in a notebook."""
    if callable(wanted) or not wanted:
        yield wanted or (lambda share: None)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = console.is_terminal or console.is_jupyter
    with Progress(console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task(escape(label), total=1.0)
        yield lambda share: bar.update(task, completed=share)
