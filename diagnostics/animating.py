"""An animation of a run."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

import mppkit as mpp
from mppkit.common.thinning import evenly
from mppkit.diagnostics import reading
from mppkit.diagnostics.shapes import stored_draws

if TYPE_CHECKING:
    from mppkit.outputs.picture import Backdrop

MOST_FRAMES = 40
LONGER_SIDE = 640
FRAME_MS = 150
LAST_FRAME_MS = 2500


def animation(source: reading.Source, image: str | Path | ArrayLike | mpp.Image | None = None) -> bytes:
    """Animate the result's chain as it cooled, or its stored draws. The last frame is the result.

    Args:
        source: a run, or the folder that it was saved in.
        image: the image to show behind the objects. Only a saved run needs it, since it holds no image.

    Returns:
        The content of a GIF file.

    Example:
        ```python
        Path("cooling.gif").write_bytes(diagnostics.animation(run))
        ```
    """
    import imageio.v3 as iio

    run = reading.as_run(source)
    frames = [_frame(caption, pixels) for caption, pixels in _pictures(run, image)]
    durations: int | list[int] = LAST_FRAME_MS  # for a single picture, Pillow takes no list
    if len(frames) > 1:
        durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    content = io.BytesIO()
    with iio.imopen(content, "w", plugin="pillow", extension=".gif") as file:
        for frame in frames:  # one by one, since they may differ in size
            file.write(frame, duration=durations, loop=0)  # type: ignore[call-arg]
    return content.getvalue()


def _frame(caption: str, pixels: np.ndarray) -> np.ndarray:
    """Shrink a picture and write its caption on it."""
    import PIL.Image
    import PIL.ImageDraw

    frame = PIL.Image.fromarray(pixels)
    frame.thumbnail((LONGER_SIDE, LONGER_SIDE), PIL.Image.Resampling.BOX)
    pen = PIL.ImageDraw.Draw(frame)
    pen.text((8, 6), caption, "white", font_size=16, stroke_width=2, stroke_fill="black")
    return np.asarray(frame.convert("RGBA"))  # with an alpha band, a palette is found many times sooner


def _backdrop(run: mpp.Run, image: str | Path | ArrayLike | mpp.Image | None) -> Backdrop:
    """What every frame is drawn on. An image has the result's grey scale in all of them."""
    from mppkit.outputs.picture import Preview

    shape = reading.image_shape(run)
    backdrop = run.backdrop
    if image is not None:
        backdrop = mpp.read_image(image, dimensions=len(shape) or None)
        if backdrop.shape != shape:
            raise mpp.InputError(f"the image has shape {backdrop.shape}, and the run's had {shape or 'none'}")
    if len(shape) < 2:
        return backdrop
    if backdrop is None:
        return Preview.blank(shape, run.result.calibration)
    return Preview.of(backdrop, run.result) if isinstance(backdrop, mpp.Image) else backdrop


def _pictures(
    run: mpp.Run, image: str | Path | ArrayLike | mpp.Image | None
) -> Iterator[tuple[str, np.ndarray]]:
    """The caption and the pixels of each frame."""
    import pandas as pd

    from mppkit.outputs.picture import overlay

    chain = run.trace.attrs["result_chain"]
    shows_cooling = "warmup_configurations" in run.trace.children
    draws = [stored for stored in stored_draws(run, shows_cooling) if stored.chain == chain]
    if draws:
        temperatures = reading.history(run, "temperature", "sample_stats")[chain]
        backdrop = _backdrop(run, image)
        final = run.result
        for stored in evenly(draws, MOST_FRAMES):
            result = mpp.Result(
                pd.DataFrame(stored.objects),
                stored.geometry,
                stored.outlines(),
                colour_by=final.colour_by if final.colour_by in stored.objects else None,
                size_by=final.size_by,
                window=final.window,
            )
            moment = f"draw {stored.draw}"
            if shows_cooling:
                moment = f"step {stored.draw}, T = {temperatures[stored.draw]:.3g}"
            pixels = overlay(result, backdrop, tuple(run.trace.attrs["bounds"]))
            yield f"{moment}, {len(result.objects)} objects", pixels
    yield f"result, {len(run.objects)} objects", run.overlay()
