"""Conditioning on a border.

An object near the window's edge may have neighbours outside that were not seen. So fits, envelope tests and
posteriors all treat the objects in a border as given, and model only those further in.
"""

import math
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from mppkit.engine.cells import window_cells
from mppkit.engine.tiles import range_of_influence
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import side_of, sides_of
from mppkit.terms import Term

MASK_CELLS = 1_000_000
AnyScene = TypeVar("AnyScene", bound=SceneView)


def interaction_range(scene: SceneView, terms: Iterable[Term] | None = None) -> float:
    """The longest finite distance over which objects interact, by these terms or by all of the model's."""
    if terms is None:
        terms = scene.model.energy
    ranges = [range_of_influence(term, scene) for term in terms]
    return max((distance for distance in ranges if distance < math.inf), default=0.0)


def border_for(scene: SceneView, distance: float) -> float:
    """The border that an interaction of this range needs. A periodic window has no edge, and needs none."""
    return 0.0 if scene.model.window.periodic else distance


def leaves_room(scene: SceneView, border: float) -> bool:
    """Whether any of the window's box lies inside a border of this width."""
    return 2 * border < min(sides_of(scene.bounds))


def inner_bounds(scene: SceneView, border: float) -> Bounds:
    """The window's box, less the border on every side."""
    if not border >= 0:
        raise InputError(f"the border should be 0 or more, not {border}")
    if not leaves_room(scene, border):
        raise InputError(f"a border of {border:g} leaves nothing of the window; try a smaller --border")
    return tuple(np.add(scene.bounds, [border, -border] * scene.dimensions).tolist())


def is_box(scene: SceneView) -> bool:
    """Whether the window fills its box: no polygon, mask or missing pixel cuts it."""
    has_missing_pixels = scene.image is not None and scene.image.valid is not None
    return scene.model.window.is_box and not has_missing_pixels


def given_border(
    scene: AnyScene, objects: np.ndarray, border: float, cells: int = MASK_CELLS
) -> tuple[AnyScene, np.ndarray]:
    """Condition a scene on those of some observed objects that lie in the border.

    Args:
        scene: the scene in whose window the objects were observed.
        objects: their records.
        border: the border's width.
        cells: the resolution of the inner window, if it is not a box.

    Returns:
        The scene whose window is what lies inside the border, and a flag for each object that lies there.
        Those objects are the scene's `start`, and the others are `fixed`.
    """
    model = scene.model
    region = inner_bounds(scene, border)
    window = model.window
    if border and not is_box(scene):
        window = window.model_copy(update={"mask": _inner_mask(scene, border, cells)})
    is_free = inside(scene.altered(region=region, window=window), objects)

    fixed = objects[~is_free]
    if model.fixed is not None:
        fixed = np.concatenate([fixed, model.object.record_layout.records(model.fixed)])
    inner_scene = scene.altered(
        region=region,
        window=window,
        start=objects[is_free],
        fixed=fixed if len(fixed) else None,
        n=None if model.n is None else int(is_free.sum()),
    )
    return inner_scene, is_free


def _inner_mask(scene: SceneView, border: float, cells: int) -> np.ndarray:
    """The cells of a grid that lie wholly at least `border` from the edge.

    This leaves out a little more than the border. That does no harm: conditioning on more is still exact.
    """
    from scipy.ndimage import distance_transform_edt

    sides = np.array(sides_of(scene.bounds))
    cell_side = side_of(scene.area / cells, len(sides))
    in_window = window_cells(scene, int(sides.max() / cell_side))
    steps = sides / in_window.shape[::-1]
    padded_depths = distance_transform_edt(np.pad(in_window, 1), steps[::-1])
    depths = padded_depths[(slice(1, -1),) * len(sides)]
    return depths > border + 1.5 * math.hypot(*steps)
