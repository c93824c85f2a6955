"""A curve's noise and saturation, as neighbouring samples show them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mppkit as mpp

HALF = 4  # differences reach this far each way: so high an order that peaks hardly show in them
FEWEST_LEVELS = 30  # with fewer, as in sparse counts, equal neighbours are no surprise
PLAIN_GAIN = 15.0  # in log likelihood, where each sample counts about three times


def samples(data: mpp.Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which samples have a value, and their x and y."""
    seen = np.isfinite(data.values)
    return seen, data.places()[seen, 0], data.values[seen]


def roughness(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Divided differences, scaled to have the sd of the noise. The ends have none."""
    steps = np.diff(x, prepend=x[0]) * (len(x) / np.ptp(x))
    places = sliding_window_view(np.maximum(steps, 1e-4).cumsum(), 2 * HALF + 1)
    weights = np.ones(places.shape)
    for k in range(1, 2 * HALF + 1):
        weights /= places - np.roll(places, k, axis=1)
    return (weights * sliding_window_view(y - y[0], 2 * HALF + 1)).sum(1) / np.linalg.norm(weights, axis=1)


def growing_errors(data: mpp.Data) -> np.ndarray | None:
    """Each sample's relative error, if the variance plainly grows with the level, as that of counts does."""
    seen, x, y = samples(data)
    if len(y) < 100 or not np.ptp(x) or not (squares := roughness(x, y) ** 2).any():
        return None
    level = np.convolve(np.pad(y, 2, "edge"), np.array([1, 2, 3, 2, 1]) / 9, "valid")
    level = np.maximum(level - np.quantile(level, 0.1), 0) / np.ptp(level)

    def fitted(growth: float) -> tuple[float, np.ndarray]:
        """By Student's law, since the sharpest peaks do show."""
        errors = np.sqrt(1 + growth * level)
        errors /= np.exp(np.log(errors[HALF:-HALF]).mean())
        own = squares / errors[HALF:-HALF] ** 2
        variance = own.mean()
        for _ in range(20):
            variance = np.mean(9 * own / (8 + own / variance))
        return -float(np.sum(4.5 * np.log1p(own / (8 * variance)) + np.log(variance) / 2)), errors

    (best, errors), even = max(map(fitted, np.geomspace(1, 1e4, 25)), key=lambda fit: fit[0]), fitted(0)[0]
    return np.interp(range(len(seen)), np.flatnonzero(seen), errors) if best - even > PLAIN_GAIN else None


def flat_tops(values: np.ndarray) -> np.ndarray:
    """The samples at the highest value, if three in a row are: the detector could go no higher."""
    levels = np.unique(values[np.isfinite(values)])
    if len(levels) < FEWEST_LEVELS:
        return np.zeros(values.shape, bool)
    top = values == levels[-1]
    return top & (top[2:] & top[1:-1] & top[:-2]).any()
