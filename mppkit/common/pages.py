"""What plots and reports share. Each library is imported only when it is needed."""

import base64
import io
from pathlib import Path
from typing import Any


def new_axes(ax: Any, layout: str | None = "constrained") -> Any:
    """These matplotlib axes, or else those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout=layout)[1]


def figure_png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format="png", dpi="figure", metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    return file.getvalue()


def embedded(png: bytes) -> str:
    """As the `src` of a picture in a page that needs no other file."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def rendered(template: Path, **values: Any) -> str:
    """A page from a Jinja template. Text is escaped."""
    import jinja2

    return jinja2.Template(template.read_text("utf-8"), autoescape=True, trim_blocks=True).render(**values)
