"""What is kept with a run so that it can be drawn without its model's code."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.compiler.sources import is_ours
from mppkit.engine.cells import window_cells
from mppkit.objects import ObjectType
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
MOST_OUTLINES = 50_000
MOST_VERTICES = 1_000_000
TRIAL_OUTLINES = 20  # enough to tell whether a type's outlines are plain circles


def styled(result: Result, scene: Scene) -> Result:
    """Choose the marks that set colours and sizes, and add the window unless there are pixels to draw on."""
    marks = scene.model.object.marks()
    categories = [name for name, mark in marks.items() if isinstance(mark, Categorical)]
    result = replace(result, colour_by=categories[0] if categories else None)
    if _is_drawn_on_pixels(scene):
        return result
    sizes = [name for name, mark in marks.items() if not isinstance(mark, Categorical | Periodic)]
    return replace(result, size_by=sizes[0] if sizes else None, window=_window_mask(scene))


def _is_drawn_on_pixels(scene: Scene) -> bool:
    return scene.image is not None and scene.dimensions > 1


def _window_mask(scene: Scene) -> np.ndarray | None:
    """Give the cells of a grid that lie in the window, or None if all of them do."""
    data = scene.data
    if data is not None and data.coverage is not None:  # where events were seen, with no margin
        return within_margin(data.coverage, data.bounds, 0.0, scene.bounds)
    if scene.model.window.is_box:
        return None
    return window_cells(scene, WINDOW_CELLS[scene.dimensions - 1])


def in_frame(result: Result, frame: int) -> Result:
    """Cut a movie's result down to one frame."""
    is_in_frame = (result.objects["frame"] == frame).to_numpy()
    catalogue_outlines = result.catalogue_outlines
    if catalogue_outlines is not None:
        catalogue_outlines = catalogue_outlines[(result.tables[CATALOGUE]["frame"] == frame).to_numpy()]
    return replace(
        result,
        objects=result.objects[is_in_frame],
        outlines=result.outlines[is_in_frame],
        tables={stem: table[table["frame"] == frame] for stem, table in result.tables.items()},
        catalogue_outlines=catalogue_outlines,
    )


def plotted(scene: Scene, trace: "xr.DataTree") -> Plotted | Fitted | None:
    """Give the events or the fitted curves that the objects are drawn on. An image or no data give None."""
    data = scene.data
    if data is None or _is_drawn_on_pixels(scene):
        return None
    signal = scene.model.signal
    are_events = signal is not None and isinstance(signal.noise, Events)
    if are_events and len(scene.datasets) == 1 and scene.dimensions > 1:
        return Plotted(events=data.positions, box=data.bounds, path=data.path)
    fits = fits_in(trace)
    if fits or scene.model.object.position is not None:
        return Fitted(fits, data.path)
    return None


def stored_outlines(scene: Scene, stored: "xr.Dataset") -> "xr.Dataset | None":
    """Give the outlines of a user's own type as offsets from their positions, in as many draws as fit.

    There are none for points, for plain circles, and for any type that a loaded run can make again without
    running the user's code.
    """
    import xarray as xr

    kind = scene.model.object
    counts = stored["stored_count"].values
    if kind.geometry == "point" or is_ours(type(kind)) or not counts.any():
        return None
    columns = {name: stored[name].values for name in kind.record_layout.columns}

    trials = _offsets(kind, columns, np.arange(min(counts.sum(), TRIAL_OUTLINES)))
    radii = columns.get("radius", np.zeros(1))[: len(trials)]
    circles = round_outlines(np.zeros_like(trials[:, :1]), radii)
    if trials.shape == circles.shape and np.allclose(trials, circles, atol=1e-6 * np.abs(circles).max()):
        return None

    most_outlines = min(MOST_OUTLINES, MOST_VERTICES // trials.shape[1])
    most_draws = max(int(most_outlines / counts.mean()), 1)
    kept_draws = np.array(evenly(range(len(counts)), most_draws))
    draw_of_row = np.repeat(np.arange(len(counts)), counts)
    offsets = _offsets(kind, columns, np.flatnonzero(np.isin(draw_of_row, kept_draws)))
    return xr.Dataset(
        {
            "stored_index": ("stored", kept_draws),
            "offset": (("object", "vertex", "axis"), offsets.astype(np.float32)),
        },
        attrs={"geometry": kind.geometry},
    )


def _offsets(kind: ObjectType, columns: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Give the vertices of these rows' outlines, relative to each object's position."""
    objects = {name: values[rows] for name, values in columns.items()}
    positions = np.column_stack([objects[axis] for axis in kind.axes])
    return kind.outline(objects) - positions[:, None]
