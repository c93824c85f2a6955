"""An image for checking a model that needs one, when none is given."""

import numpy as np

import mppkit as mpp
from mppkit.observations import Events
from mppkit.parts.view import ranges_of

SIDES, LONGEST_SIDES = (512, 128, 64), (2**22, 2048, 160)  # on a line, in the plane and in a volume


def generated_data(model: mpp.Model) -> np.ndarray:
    """What the model asks for: an image, for a signal one of counts, or events."""
    if model.signal is None:
        return generated_image(model)
    noise = model.signal.noise  # None if the signal chooses one from the data
    if not isinstance(noise, Events):
        return (100 * generated_image(model) + (noise.pedestal() if noise else 0.0)).round()
    bounds = model.window.bounds() if model.window.x else (0, 100) * (model.dimensions or 2)
    return np.random.default_rng(0).uniform(bounds[::2], bounds[1::2], (500, len(bounds) // 2))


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
