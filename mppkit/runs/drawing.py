"""What is kept with a run so that it can be drawn without its model's code."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.engine.cells import window_cells
from mppkit.objects.base import round_outlines
from mppkit.observations import Events
from mppkit.observations.coverage import within_margin
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.outputs.fits import Fitted, fits_in
from mppkit.outputs.paper import Plotted
from mppkit.scene import Scene
from mppkit.space import Categorical, Periodic

if TYPE_CHECKING:
    import xarray as xr

WINDOW_CELLS = 1100, 768, 96  # along the longest side, on a line, in the plane and in a volume
MOST_OUTLINES, MOST_VERTICES = 50_000, 1_000_000


def styled(result: Result, scene: Scene) -> Result:
    """With the marks that choose colours and sizes and, unless it is drawn over pixels, its window."""
    marks, window = scene.model.object.marks(), scene.model.window
    result = replace(
        result, colour_by=next((k for k, law in marks.items() if isinstance(law, Categorical)), None)
    )
    if scene.image is not None and scene.dimensions > 1:
        return result
    sizes = (name for name, law in marks.items() if not isinstance(law, Categorical | Periodic))
    cells = None if window.is_box else window_cells(scene, WINDOW_CELLS[scene.dimensions - 1])
    if (
        data := scene.data
    ) is not None and data.coverage is not None:  # where events were seen, with no margin
        cells = within_margin(data.coverage, data.bounds, 0.0, scene.bounds)
    return replace(result, size_by=next(sizes, None), window=cells)


def in_frame(result: Result, frame: int) -> Result:
    """What a movie's result has of one frame."""
    is_own = (result.objects["frame"] == frame).to_numpy()
    outlines = result.catalogue_outlines
    if outlines is not None:
        outlines = outlines[(result.tables[CATALOGUE]["frame"] == frame).to_numpy()]
    return replace(
        result,
        objects=result.objects[is_own],
        outlines=result.outlines[is_own],
        tables={stem: table[table["frame"] == frame] for stem, table in result.tables.items()},
        catalogue_outlines=outlines,
    )


def plotted(scene: Scene, trace: "xr.DataTree") -> Plotted | Fitted | None:
    """What the objects are drawn on, unless that is an image or nothing."""
    data, signal = scene.data, scene.model.signal
    if data is None or (scene.image is not None and scene.dimensions > 1):
        return None
    is_alone = signal is not None and len(scene.datasets) == 1
    if is_alone and signal and isinstance(signal.noise, Events) and scene.dimensions > 1:
        return Plotted(events=data.positions, box=data.bounds, path=data.path)
    fits = fits_in(trace)
    return Fitted(fits, data.path) if fits or scene.model.object.position is not None else None


def stored_outlines(scene: Scene, stored: "xr.Dataset") -> "xr.Dataset | None":
    """A user's own shapes as offsets from their positions, in as many stored draws as there is room for.

    None for types that can be drawn from their marks alone.
    """
    import xarray as xr

    kind, counts = scene.model.object, stored["stored_count"].values
    if kind.geometry == "point" or type(kind).__module__.startswith("mppkit.") or not counts.any():
        return None
    columns = {name: stored[name].values for name in kind.record_layout.columns}

    def offsets(rows: np.ndarray) -> np.ndarray:
        objects = {name: values[rows] for name, values in columns.items()}
        return kind.outline(objects) - np.column_stack([objects[axis] for axis in kind.axes])[:, None]

    few = offsets(np.arange(min(counts.sum(), 20)))
    balls = round_outlines(np.zeros_like(few[:, :1]), columns.get("radius", np.zeros(1))[: len(few)])
    if few.shape == balls.shape and np.allclose(few, balls, atol=1e-6 * np.abs(balls).max()):
        return None
    room = min(MOST_OUTLINES, MOST_VERTICES // few.shape[1]) / counts.mean()
    kept = np.array(evenly(range(len(counts)), max(int(room), 1)))
    rows = np.flatnonzero(np.isin(np.repeat(np.arange(len(counts)), counts), kept))
    vertices = ("object", "vertex", "axis"), offsets(rows).astype(np.float32)
    return xr.Dataset(
        {"stored_index": ("stored", kept), "offset": vertices}, attrs={"geometry": kind.geometry}
    )
