"""An image for checking a model that needs one, when none is given."""

import numpy as np

from mppkit.space import Window

SIDE, LONGEST_SIDE = 128, 2048


def generated_image(window: Window) -> np.ndarray:
    """Bright and dark discs and rings in noise, large enough for the window."""
    shape = np.array((SIDE, SIDE) if window.mask is None else window.mask.shape)
    if window.polygon is not None or (window.x and window.y):
        _, xmax, _, ymax = window.bounds()
        shape = np.ceil([ymax + 0.5, xmax + 0.5]).clip(32, LONGEST_SIDE).astype(int)
    random = np.random.default_rng(0)
    y, x = np.mgrid[:SIDE, :SIDE]
    picture = np.zeros((SIDE, SIDE))
    for k in range(12):
        beyond = np.hypot(x - random.uniform(0, SIDE), y - random.uniform(0, SIDE)) - random.uniform(5, 11)
        shade = np.exp(-0.5 * (beyond - 25) ** 2) if k < 4 else 0.5 - 0.5 * np.tanh(beyond)
        picture += shade * (-0.3 if k % 4 == 0 else 0.4)
    picture = np.tile(picture, -(-shape // SIDE))[: shape[0], : shape[1]]
    return (0.35 + picture + random.normal(0, 0.03, shape)).clip(0, 1)
