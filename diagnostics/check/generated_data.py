"""Data for checking a model that needs some, when none are given."""

from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.observations import Events, name_of
from mppkit.parts.view import ranges_of

ROWS = 500
SIDES, LONGEST_SIDES = (512, 128, 64), (2**22, 2048, 160)  # on a line, in the plane and in a volume


def generated_data(model: mpp.Model) -> Any:
    """What the model asks for: an image, or for each observation an image of counts, a table or events."""
    if not model.observations:
        return generated_image(model)
    random = np.random.default_rng(0)
    return {name_of(term): _for_observation(term, model, random) for term in model.observations}


def _for_observation(term: mpp.Observation, model: mpp.Model, random: np.random.Generator) -> Any:
    noise = getattr(term, "noise", None)  # None if the signal chooses one from the data
    axes = "xyz"[: term.dimensions or model.dimensions or 2]
    bounds = model.window.bounds() if model.window.x else (0, 100) * len(axes)
    places = random.uniform(bounds[::2], bounds[1::2], (ROWS, len(bounds) // 2))
    if isinstance(noise, Events):
        return places
    if not term.wanted_columns() and not isinstance(term, mpp.Signal) and term.takes_table(None):
        return None
    if term.wanted_columns() or getattr(noise, "jitter", None) is not None:
        values = random.poisson(20, ROWS) + (noise.pedestal() if noise else 0.0)
        table = {"y": values, "value": values, "error": np.ones(ROWS)}
        table |= dict(zip(axes[: term.dimensions or 1], places.T, strict=False))
        wanted = term.wanted_columns().items()
        return {
            name: np.zeros(ROWS) if how.labels else random.uniform(1, 2, ROWS) for name, how in wanted
        } | table
    counts = 100 * generated_image(model) + (noise.pedestal() if noise else 0.0)
    is_first = term is model.observations[0]  # the same data twice would be refused
    return counts.round() if is_first else random.poisson(counts.clip(0))


def generated_image(model: mpp.Model) -> np.ndarray:
    """Bright and dark balls and shells in noise, large enough for the window."""
    window, axes = model.window, model.dimensions or 2
    side, ranges = SIDES[axes - 1], [window.x, window.y, window.z][:axes]
    shape = np.array((side,) * axes if window.mask is None else window.mask.shape)
    if window.polygon is not None:
        ranges = [*ranges_of(window.bounds()).values()]
    for k, ends in enumerate(ranges[::-1]):
        if ends:
            shape[k] = np.clip(np.ceil(ends[1] + 0.5), 32, LONGEST_SIDES[axes - 1])
    random, picture = np.random.default_rng(0), np.zeros((side,) * axes)
    for k in range(12):
        offsets = [along - random.uniform(0, side) for along in np.indices(picture.shape, sparse=True)[::-1]]
        beyond = np.sqrt(sum(offset**2 for offset in offsets)) - random.uniform(5, 11)
        shade = np.exp(-0.5 * (beyond - 25) ** 2) if k < 4 else 0.5 - 0.5 * np.tanh(beyond)
        picture += shade * (-0.3 if k % 4 == 0 else 0.4)
    picture = np.tile(picture, -(-shape // side))[tuple(map(slice, shape))]
    return (0.35 + picture + random.normal(0, 0.03, shape)).clip(0, 1)
