"""The progress bar in a notebook. rich's own way to redraw it there needs ipywidgets."""

import time
from typing import Any

from rich.progress import Progress, TaskID

PAUSE = 0.2  # seconds between two drawings of the same lines


class NotebookProgress(Progress):
    """One of the cell's outputs, which is replaced as the work goes on and emptied at its end."""

    def start(self) -> None:
        from IPython.display import display

        self._output = display(self.make_tasks_table(self.tasks), display_id=True)
        self._drawn_at = time.monotonic()

    def refresh(self) -> None:
        self._output.update(self.make_tasks_table(self.tasks))
        self._drawn_at = time.monotonic()

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        if time.monotonic() - self._drawn_at >= PAUSE:
            self.refresh()

    def stop(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)
