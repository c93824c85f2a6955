"""The progress bar in a notebook."""

import builtins
import sys
from types import SimpleNamespace

from mppkit.common import notebook
from mppkit.common.progress import progress_bar, showing


class ZMQInteractiveShell:
    """rich knows a notebook by this name."""


def test_a_notebook_without_widgets_has_one_output_that_follows_the_work(monkeypatch):
    outputs = []

    def display(first, display_id):
        texts = []
        outputs.append(texts)

        def update(shown, raw=False):
            texts.append((shown if raw else shown._repr_mimebundle_([], []))["text/plain"])

        return SimpleNamespace(update=update)

    monkeypatch.setattr(builtins, "get_ipython", ZMQInteractiveShell, raising=False)
    modules = {"IPython": SimpleNamespace(), "IPython.display": SimpleNamespace(display=display)}
    for name, module in (modules | {"ipywidgets": None}).items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(notebook, "PAUSE", 0)
    with progress_bar(True, "Sampling") as report:
        with showing("Compiling"):
            report(0.25)
        report(0.75)
    ((*_, first, second, last),) = outputs
    assert "25%" in first and "Compiling" in first
    assert "75%" in second and "Compiling" not in second and last == ""
