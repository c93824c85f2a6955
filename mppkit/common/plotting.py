"""Matplotlib figures that are drawn in memory.

They use no pyplot, so they need no display and leave a notebook's figures alone. Matplotlib is imported on
first use.
"""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(
    width: float, height: float, dpi: float, layout: Literal["constrained"] | None = None
) -> Figure:
    """An empty figure of this size in inches."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi, layout=layout)


def figure_pixels(figure: Figure) -> np.ndarray:
    """Draw a figure as (height, width, 3) RGB pixels."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    renderer = FigureCanvasAgg(figure)
    renderer.draw()
    return np.asarray(renderer.buffer_rgba())[..., :3].copy()


def figure_png(figure: Figure) -> bytes:
    """Draw a figure as the content of a PNG file."""
    file = io.BytesIO()
    figure.savefig(
        file, format="png", dpi="figure", metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    return file.getvalue()


def literal_text(text: object) -> str:
    """Escape a user's text, so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")
