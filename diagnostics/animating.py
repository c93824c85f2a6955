"""An animation of a run."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.common.thinning import evenly
from mppkit.diagnostics import reading
from mppkit.diagnostics.shapes import drawn

MOST_FRAMES = 40
LONGER_SIDE = 640
FRAME_MS, LAST_FRAME_MS = 150, 2500


def animation(source: reading.Source, image: Any = None) -> bytes:
    """A GIF of the result's chain as it cooled, or of its stored draws, ending on the result.

    A saved run does not hold its `image`: pass it to have it behind the objects.
    """
    import imageio.v3 as iio

    frames = [_frame(*picture) for picture in _pictures(reading.as_run(source), image)]
    content = io.BytesIO()
    # For a single picture, Pillow takes no list.
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS] if len(frames) > 1 else LAST_FRAME_MS
    with iio.imopen(content, "w", plugin="pillow", extension=".gif") as file:
        for frame in frames:  # one by one, since they may differ in size
            file.write(frame, duration=durations, loop=0)  # type: ignore[call-arg]
    return content.getvalue()


def _frame(caption: str, pixels: np.ndarray) -> np.ndarray:
    """With an alpha band, for which a palette is found many times sooner."""
    import PIL.Image
    import PIL.ImageDraw

    frame = PIL.Image.fromarray(pixels)
    frame.thumbnail((LONGER_SIDE, LONGER_SIDE), PIL.Image.Resampling.BOX)
    PIL.ImageDraw.Draw(frame).text(
        (8, 6), caption, "white", font_size=16, stroke_width=2, stroke_fill="black"
    )
    return np.asarray(frame.convert("RGBA"))


def _backdrop(run: mpp.Run, image: Any) -> Any:
    """An image has the result's grey scale in every frame."""
    from mppkit.outputs.picture import Preview

    shape, backdrop = reading.image_shape(run), run.backdrop
    if image is not None:
        backdrop = mpp.read_image(image, dimensions=len(shape) or None)
        if backdrop.shape != shape:
            raise mpp.InputError(f"the image has shape {backdrop.shape}, and the run's had {shape or 'none'}")
    if len(shape) < 2:
        return backdrop
    if backdrop is None:
        return Preview.blank(shape, run.result.calibration)
    return Preview.of(backdrop, run.result) if isinstance(backdrop, mpp.Image) else backdrop


def _pictures(run: mpp.Run, image: Any) -> Iterator[tuple[str, np.ndarray]]:
    import pandas as pd

    from mppkit.outputs.picture import overlay

    chain, warmup = run.trace.attrs["result_chain"], "warmup_configurations" in run.trace.children
    if stored := [draw for draw in drawn(run, warmup) if draw.chain == chain]:
        temperatures = reading.history(run, "temperature", "sample_stats")[chain]
        backdrop, last = _backdrop(run, image), run.result
        for _, draw, objects, geometry, outlines in evenly(stored, MOST_FRAMES):
            moment = f"step {draw}, T = {temperatures[draw]:.3g}" if warmup else f"draw {draw}"
            result = mpp.Result(
                pd.DataFrame(objects), geometry, outlines(), size_by=last.size_by, window=last.window
            )
            result = replace(result, colour_by=last.colour_by) if last.colour_by in objects else result
            pixels = overlay(result, backdrop, tuple(run.trace.attrs["bounds"]))
            yield f"{moment}, {len(result.objects)} objects", pixels
    yield f"result, {len(run.objects)} objects", run.overlay()
