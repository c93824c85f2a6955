"""Writes data for each model of the gallery into a folder: python examples/gallery/generate.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter


def changepoints(random, size=1):
    """Rates of 3, 0.7 and 2, which change at 40 and 75."""
    times = []
    for start, end, rate in (0, 40, 3.0), (40, 75, 0.7), (75, 100, 2.0):
        count = random.poisson(size * rate * (end - start))
        times.append(random.uniform(start, end, count))
    return pd.DataFrame({"x": np.sort(np.concatenate(times))})


def mixture(random, size=1):
    """Three normal components."""
    means = np.array([-4, 0, 3])
    sigmas = np.array([0.7, 1, 0.6])
    component = random.choice(3, 150 * size, p=[0.2, 0.5, 0.3])
    return pd.DataFrame({"x": random.normal(means[component], sigmas[component])})


def sinusoids(random, size=1):
    """Periods of 310 and 23.7, seen by two instruments with offsets of 0 and 4, and a jitter of 1."""
    x = np.sort(random.uniform(0, 1000, 120 * size))
    error = random.uniform(0.5, 1.5, 120 * size)
    is_new = x > 400
    offset = np.where(is_new, 4, 0)
    mean = 6 * np.sin(2 * np.pi * x / 310 + 1) + 2 * np.sin(2 * np.pi * x / 23.7) + offset
    y = random.normal(mean, np.hypot(error, 1))
    return pd.DataFrame({"x": x, "y": y, "error": error, "instrument": np.where(is_new, "new", "old")})


def voronoi(random, size=1):
    """A disc and a slanting edge, which are not Voronoi cells, with a noise of 0.8."""
    x, y = random.uniform(0, 10, (2, 300 * size))
    mean = np.zeros(len(x))
    mean[y < 0.9 * x - 2] = -1.5
    mean[np.hypot(x - 3, y - 6.5) < 2.2] = 2.0
    return pd.DataFrame({"x": x, "y": y, "value": random.normal(mean, 0.8)})


def layers(random, size=1):
    """Speeds of 2, 5 and 2.5 km/s, from depths of 0, 0.8 and 2 km, with a noise of 0.04 s."""
    depth = np.linspace(0.1, 3, 30 * size)
    seconds = np.interp(depth, [0, 0.8, 2, 3], np.cumsum([0, 0.8 / 2, 1.2 / 5, 1 / 2.5]))
    return pd.DataFrame({"depth": depth, "seconds": random.normal(seconds, 0.04)})


def bands(random, size=1):
    """Twenty stars for each 48 x 48 pixels of g."""
    side = 6 * round(8 * size**0.5)
    x, y = random.uniform(-0.5, side - 0.5, (2, 20 * size))
    flux = random.lognormal(7, 0.7, len(x))
    colour = random.normal(0, 0.5, len(x))
    grids = {"g": (-1, 1.3, 1, 0, 40), "r": (0, 1.6, 1.5, 0.25, 90), "i": (1, 2, 2, 0.2, 150)}
    images = {}
    for name, (redness, sigma, pixel, origin, sky) in grids.items():
        centres = origin + pixel * np.arange(round(side / pixel))
        across = np.exp(-0.5 * ((centres - x[:, None]) / sigma) ** 2)
        down = np.exp(-0.5 * ((centres - y[:, None]) / sigma) ** 2)
        photons = flux * np.exp(redness * colour) * pixel**2 / (2 * np.pi * sigma**2)
        images[name] = random.poisson(sky + (down.T * photons) @ across).astype(np.uint16)
    return images


def discs(random, size=1):
    """Fourteen discs in 64 x 64 pixels, with radii of about 5. Their union is blurred by a sigma of 1."""
    side = round(64 * size**0.5)
    fine = 4  # samples along a pixel's side, on a grid with a margin of 5 pixels
    along = (np.arange(-5 * fine, (side + 5) * fine) + 0.5) / fine - 0.5
    covered = np.zeros((len(along),) * 2, bool)
    for x, y in random.uniform(-0.5, side - 0.5, (14 * size, 2)):
        covered |= np.hypot(along - x, along[:, None] - y) < random.lognormal(np.log(5), 0.25)
    blurred = gaussian_filter(covered.astype(float), fine)
    pixels = blurred.reshape(side + 10, fine, side + 10, fine).mean((1, 3))
    return random.normal(200 * (1 - pixels[5:-5, 5:-5]), 25).astype(np.float32)


def calcium(random, size=1):
    """Twenty spikes for each minute at 20 Hz, on a baseline that wanders, with noise that was smoothed."""
    x = np.arange(1200 * size) / 20
    elapsed = (x[:, None] - random.uniform(0, x[-1], 20 * size)) / 0.4
    shapes = np.exp(-np.abs(elapsed) / np.where(elapsed > 0, 1, 0.1))
    spikes = shapes @ random.lognormal(0, 0.25, 20 * size)
    wandering = gaussian_filter(random.normal(size=len(x)), 25)
    noise = gaussian_filter(random.normal(size=len(x)), 0.6)
    return pd.DataFrame({"x": x, "y": 2 + spikes + 1.5 * wandering + 0.1 * noise})


def write(folder: Path, size: int = 1) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for table in changepoints, mixture, sinusoids, voronoi, layers, calcium:
        table(np.random.default_rng(1), size).to_csv(folder / f"{table.__name__}.csv", index=False)
    images = bands(np.random.default_rng(1), size)
    images["discs"] = discs(np.random.default_rng(1), size)
    for name, image in images.items():
        tifffile.imwrite(folder / f"{name}.tif", image)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
