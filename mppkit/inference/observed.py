"""A scene whose objects are known, conditioned on those near its edge, which may have unseen neighbours."""

import math
from typing import Any, TypeVar

import numpy as np

from mppkit.engine.cells import window_cells
from mppkit.engine.tiles import range_of_influence
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.view import side_of, sides_of

MOST_CELLS = 1_000_000
AnyScene = TypeVar("AnyScene", bound=SceneView)


def conditioned(scene: AnyScene) -> AnyScene:
    """The scene that chains run on. Without `observed` it is the same one."""
    return scene if scene.model.observed is None else scene.derived(_within_border)


def _within_border(scene: Any) -> Any:
    """Objects within the border are fixed, the rest are the start, and the window is what they lie in."""
    model, objects = scene.model, scene.model.object.record_layout.records(scene.model.observed)
    if outside := np.count_nonzero(~inside(scene, objects)):
        raise InputError(f"observed: {outside:,} of the {len(objects):,} objects lie outside the window")
    reaches = [range_of_influence(term, scene) for term in model.energy if not scene.is_data(term)]
    border = max((reach for reach in reaches if reach < math.inf), default=0.0) * (not model.window.periodic)
    if 2 * border >= min(sides_of(scene.bounds)):
        raise InputError(f"observed: a border as wide as the longest reach, {border:g}, leaves no window")
    window = model.window
    if border and (
        window.mask is not None or window.polygon or (scene.image and scene.image.valid is not None)
    ):
        window = window.model_copy(update={"mask": _eroded(scene, border)})
    region = tuple(np.add(scene.bounds, [border, -border] * scene.dimensions).tolist())
    inner = inside(scene.altered(region=region, window=window), objects)
    fixed = np.concatenate(
        [objects[~inner], *([] if model.fixed is None else [model.object.record_layout.records(model.fixed)])]
    )
    n = None if model.n is None else int(inner.sum())
    return scene.altered(
        region=region, window=window, start=objects[inner], fixed=fixed if len(fixed) else None, n=n
    )


def _eroded(scene: SceneView, border: float) -> np.ndarray:
    """The cells that are wholly at least `border` from the edge. Any part of that region would be right."""
    from scipy.ndimage import distance_transform_edt

    sides = np.array(sides_of(scene.bounds))
    cells = window_cells(scene, int(sides.max() / side_of(scene.area / MOST_CELLS, len(sides))))
    counts = cells.shape[::-1]
    depths = distance_transform_edt(np.pad(cells, 1), (sides / counts)[::-1])[(slice(1, -1),) * len(sides)]
    return depths > border + 1.5 * math.hypot(*sides / counts)
