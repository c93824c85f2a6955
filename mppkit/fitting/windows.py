"""The window of each pattern in a table."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from mppkit.errors import InputError
from mppkit.parts.view import area_of, ranges_of
from mppkit.parts.wording import one_line
from mppkit.scene import Scene, yaml_text
from mppkit.space import Window
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd

WindowSource = Window | Mapping[str, object]
Windows = Mapping[Any, WindowSource] | str | Path
"""Each replicate's window by its label, which may be text or a number, or a YAML file of them."""


def as_window(given: WindowSource, where: str = "the window", folder: Path = Path()) -> Window:
    """A checked window. Errors begin with `where`, and files are looked for in `folder`."""
    try:
        return Window.model_validate(given, context={"folder": folder, "sources": []})
    except ValidationError as error:
        raise InputError(f"{where}: {one_line(error, {}, {})}") from None


def read_windows(given: Windows) -> dict[str, Window]:
    """The windows of replicates, by their labels."""
    source = "windows"
    folder = Path()
    if isinstance(given, str | Path):
        source = str(given)
        folder = Path(given).parent
        try:
            given = yaml_text.parse(Path(given).read_text("utf-8-sig"))[0]
        except (OSError, UnicodeDecodeError, InputError) as error:
            raise InputError(f"{source}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"{source}: should give each replicate's window, as in core1: {{x: [0, 1], y: [0, 1]}}"
        )
    return {
        as_label(label): as_window(window, f"{source}: {label}", folder) for label, window in given.items()
    }


def is_empty(window: Window) -> bool:
    """Whether the window was left out, so that the points must supply one."""
    return window.dimensions is None and not window.x


def box_round(table: "pd.DataFrame", axes: str, window: Window) -> Window | None:
    """The points' box, widened by the mean gap between them at each end. None if it is flat."""
    positions = table[[*axes]].dropna()
    low, high = positions.min(), positions.max()
    if not (high > low).all():
        return None
    margin = (high - low) / (len(positions) - 1)
    return window.replace(**{axis: (low[axis] - margin[axis], high[axis] + margin[axis]) for axis in axes})


def require_filled(label: str, objects: np.ndarray, scene: Scene) -> None:
    """Refuse a replicate whose points fill only a small part of the window.

    Tissue cores that lie side by side on one slide would pass for clusters in the slide's window.
    """
    share = math.prod(np.ptp(objects[axis]) for axis in ranges_of(scene.bounds)) / area_of(scene.bounds)
    chance = share ** max(len(objects) - 10, 0)
    if share < 0.5 and chance < 1e-9:
        raise InputError(
            f"the points of {label!r} span {share:.0%} of the model's window; give each replicate its own "
            "with --windows, or leave the window out, so that each gets the box round its points"
        )


def described(scene: Scene) -> str:
    """The window's box in words, as in 'x 0 to 1, y 0 to 2'."""
    return ", ".join(
        f"{axis} {low:.8g} to {high:.8g}" for axis, (low, high) in ranges_of(scene.bounds).items()
    )
