"""Draws the pictures of docs/fit.md, docs/goodness.md and docs/forest.md, by running those pages.

python -m benchmarks.fit_pictures
"""

import contextlib
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import ModuleType

from benchmarks.common import sized
from mppkit.fitting import figures

DOCS = Path("docs").resolve()


def run(page):
    script = sys.modules[page] = ModuleType(page)
    for block in re.findall(r"^```python\n(.*?)^```", (DOCS / f"{page}.md").read_text("utf-8"), re.M | re.S):
        exec(block, vars(script))
    return script


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run("fit")
        (DOCS / "img/fit.png").write_bytes(Path("fitted.png").read_bytes())
        (DOCS / "img/goodness.png").write_bytes(
            figures.png([partial(run("goodness").result.plot, simulations=sized(999, 39))])
        )
        forest = run("forest")
    panels = [
        partial(figures.pattern, sample=forest.result._fitted.samples[0]),
        partial(figures.envelope, test=forest.assessment.tests["L"]),
        partial(figures.residuals, values=forest.assessment.residuals[""]),
    ]
    (DOCS / "img/forest.png").write_bytes(figures.png(panels, width=4.6))
