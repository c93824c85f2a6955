"""The part of a large image on which a pilot run finds the parameters and the noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from mppkit.observations import Datasets, name_of

LEAST_OBJECTS = 50  # of those that a chain starts from
MOST_SHARE = 0.5  # of the image: a larger part would save too little


def part_of(scene: Any) -> Any | None:
    """A scene of about the solver's `pilot_size` pixels, or None if the whole must do."""
    model, size = scene.model, getattr(scene.model.solver, "pilot_size", None)
    signal, data = model.signal, scene.data
    is_plain = model.start is None and model.fixed is None and model.n is None and model.window.is_box
    if not (size and is_plain and signal and len(scene.datasets) == 1 and data.image is not None):
        return None
    first = signal.first_objects(scene)
    count = scene.size if first is None else len(first["x"])
    share = max(size / data.values.size, LEAST_OBJECTS / max(count, 1))
    has_ranges = model.window.x or model.window.y or model.window.z
    if share > MOST_SHARE or has_ranges or signal.pixels or signal.given_maps() or not signal.same_everywhere:
        return None
    slices = _busiest(data.values, share)
    values = data.values[slices].copy()
    errors = None if data.errors is None else data.errors[slices].copy()
    image, bounds = data.image.cropped(slices), data.placement.bounds(values.shape)
    part = replace(data, values=values, errors=errors, image=image, bounds=bounds)
    solver = model.solver.replace(sweep=max(round(model.solver.sweep * share), 1), tile=0)
    return type(scene)(model.replace(solver=solver, outputs=[]), Datasets({name_of(signal): part}))


def _busiest(values: np.ndarray, share: float) -> tuple[slice, ...]:
    """The box of this share of the pixels in which the curvature is greatest. Thin axes are kept whole."""
    from scipy.ndimage import laplace, uniform_filter

    sides = np.array(values.shape)
    for turn, axis in enumerate(np.argsort(sides)):
        wanted = share * values.size / sides[np.argsort(values.shape)[:turn]].prod()
        sides[axis] = min(sides[axis], round(wanted ** (1 / (values.ndim - turn))))
    bends = np.nan_to_num(np.abs(laplace(uniform_filter(np.nan_to_num(values, nan=np.nanmedian(values)), 3))))
    inner = tuple(
        slice(side // 2, whole - (side - 1) // 2) for side, whole in zip(sides, values.shape, strict=True)
    )
    sums = uniform_filter(bends * np.isfinite(values), sides)[inner]
    corner = np.unravel_index(sums.argmax(), sums.shape)
    return tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
