"""The part of a large image on which a pilot run finds the parameters and the noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mppkit.observations import Datasets, name_of
from mppkit.observations.signal_traits import given_maps
from mppkit.parts import SceneView

LEAST_OBJECTS = 50  # of those that a chain starts from
MOST_SHARE = 0.5  # of the image: a larger part would save too little


def part_of(scene: SceneView) -> SceneView | None:
    """A scene of about the solver's `pilot_size` pixels, or None if the whole must do."""
    model = scene.model
    size = getattr(model.solver, "pilot_size", None)
    if not size or not _can_be_cropped(scene):
        return None
    signal = model.signal
    data = scene.data
    guessed = signal.first_objects(scene)
    count = scene.size if guessed is None else len(guessed["x"])
    share = max(size / data.values.size, LEAST_OBJECTS / max(count, 1))
    if share > MOST_SHARE:
        return None

    slices = _busiest(data.values, share)
    values = data.values[slices].copy()
    part = replace(
        data,
        values=values,
        errors=None if data.errors is None else data.errors[slices].copy(),
        image=data.image.cropped(slices),
        bounds=data.placement.bounds(values.shape),
    )
    solver = model.solver.replace(sweep=max(round(model.solver.sweep * share), 1), tile=0)
    new_scene: Callable[..., SceneView] = type(scene)  # `Scene` itself is above this package
    return new_scene(model.replace(solver=solver, outputs=[]), Datasets({name_of(signal): part}))


def _can_be_cropped(scene: SceneView) -> bool:
    """Whether the model is one signal on one image, with nothing that depends on a position in it."""
    model = scene.model
    signal = model.signal
    window = model.window
    if not signal or len(scene.datasets) != 1 or scene.data.image is None:
        return False
    if model.start is not None or model.fixed is not None or model.n is not None:
        return False
    if not window.is_box or window.x or window.y or window.z:
        return False
    return bool(not signal.pixels and not given_maps(signal) and signal.same_everywhere)


def _box_sides(shape: tuple[int, ...], n_pixels: float) -> np.ndarray:
    """The sides of a box of about so many pixels, as near a cube as it can be. Thin axes are kept whole."""
    sides = np.array(shape)
    thinnest_first = np.argsort(shape)
    for n_chosen, axis in enumerate(thinnest_first):
        remaining = n_pixels / sides[thinnest_first[:n_chosen]].prod()
        sides[axis] = min(sides[axis], round(remaining ** (1 / (len(shape) - n_chosen))))
    return sides


def _busiest(values: np.ndarray, share: float) -> tuple[slice, ...]:
    """The box of this share of the pixels in which the curvature is greatest."""
    from scipy.ndimage import laplace, uniform_filter

    sides = _box_sides(values.shape, share * values.size)
    filled = np.nan_to_num(values, nan=np.nanmedian(values))
    curvature = np.nan_to_num(np.abs(laplace(uniform_filter(filled, 3))))
    curvature[~np.isfinite(values)] = 0
    centres_of_whole_boxes = tuple(
        slice(side // 2, whole - (side - 1) // 2) for side, whole in zip(sides, values.shape, strict=True)
    )
    means = uniform_filter(curvature, sides)[centres_of_whole_boxes]
    corner = np.unravel_index(means.argmax(), means.shape)
    return tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
