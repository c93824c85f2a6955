"""Data for checking a model that needs some, when none are given."""

import numpy as np

import mppkit as mpp
from mppkit.observations import Events, name_of
from mppkit.parts.view import ranges_of
from mppkit.scene.sources import Source

ROWS = 500
# An image's usual and longest side on a line, in the plane and in a volume:
SIDES = 512, 128, 64
LONGEST_SIDES = 2**22, 2048, 160


def generated_data(model: mpp.Model) -> Source:
    """Generate an image or, for each observation, an image of counts, a table or events."""
    if not model.observations:
        return generated_image(model)
    random = np.random.default_rng(0)
    return {name_of(term): _for_observation(term, model, random) for term in model.observations}


def _for_observation(term: mpp.Observation, model: mpp.Model, random: np.random.Generator) -> Source:
    noise = getattr(term, "noise", None)  # None if the signal chooses one from the data
    axes = "xyz"[: term.dimensions or model.dimensions or 2]
    bounds = model.window.bounds() if model.window.x else (0, 100) * len(axes)
    places = random.uniform(bounds[::2], bounds[1::2], (ROWS, len(bounds) // 2))
    if isinstance(noise, Events):
        return places
    if not term.wanted_columns() and not isinstance(term, mpp.Signal) and term.takes_table(None):
        return None
    pedestal = noise.pedestal() if noise else 0.0
    if term.wanted_columns() or getattr(noise, "jitter", None) is not None:
        values = random.poisson(20, ROWS) + pedestal
        table = {
            name: np.zeros(ROWS) if column.labels else random.uniform(1, 2, ROWS)
            for name, column in term.wanted_columns().items()
        }
        table |= {"y": values, "value": values, "error": np.ones(ROWS)}
        table |= dict(zip(axes[: term.dimensions or 1], places.T, strict=False))
        return table
    counts = 100 * generated_image(model) + pedestal
    is_first = term is model.observations[0]  # the same data twice would be refused
    return counts.round() if is_first else random.poisson(counts.clip(0))


def generated_image(model: mpp.Model) -> np.ndarray:
    """Generate an image of bright and dark balls and shells in noise, large enough for the window."""
    axes = model.dimensions or 2
    side = SIDES[axes - 1]
    shape = _shape_for(model.window, axes)
    random = np.random.default_rng(0)
    picture = np.zeros((side,) * axes)
    for k in range(12):
        offsets = [along - random.uniform(0, side) for along in np.indices(picture.shape, sparse=True)[::-1]]
        beyond = np.sqrt(sum(offset**2 for offset in offsets)) - random.uniform(5, 11)
        is_shell = k < 4
        shade = np.exp(-0.5 * (beyond - 25) ** 2) if is_shell else 0.5 - 0.5 * np.tanh(beyond)
        picture += shade * (-0.3 if k % 4 == 0 else 0.4)
    repeats = np.ceil(shape / side).astype(int)
    picture = np.tile(picture, repeats)[tuple(map(slice, shape))]
    return (0.35 + picture + random.normal(0, 0.03, shape)).clip(0, 1)


def _shape_for(window: mpp.Window, axes: int) -> np.ndarray:
    shape = np.array((SIDES[axes - 1],) * axes if window.mask is None else window.mask.shape)
    ranges = [window.x, window.y, window.z][:axes]
    if window.polygon is not None:
        ranges = [*ranges_of(window.bounds()).values()]
    for k, ends in enumerate(ranges[::-1]):
        if ends:
            shape[k] = np.clip(np.ceil(ends[1] + 0.5), 32, LONGEST_SIDES[axes - 1])
    return shape
