"""Binary scenes of one smooth, broken curve among short strokes and salt noise.

`python -m tests.clutter DIR` writes a set of them, each beside its truth.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from scipy.interpolate import CubicSpline
from skimage.draw import line
from skimage.morphology import skeletonize

SIZE = 128
MARGIN = 8
SHAPES = ("circle", "s", "ellipse", "spline")


class Level(NamedTuple):
    missing: float  # share of the curve lost to gaps
    strokes: int
    salt: float


LEVELS = {
    "easy": Level(0.08, 52, 0.005),
    "medium": Level(0.12, 99, 0.0095),
    "hard": Level(0.15, 143, 0.014),
}


def scene(seed: int, shape: str, level: str) -> tuple[np.ndarray, np.ndarray]:
    """A boolean image and its truth, which is the whole curve, gaps included."""
    rng = np.random.default_rng([seed, SHAPES.index(shape), list(LEVELS).index(level)])
    missing, strokes, salt = LEVELS[level]
    truth, path = _rasterise(_place(_curve(shape, rng), rng))
    image = rng.random((SIZE, SIZE)) < salt
    image[tuple(path[_outside_gaps(len(path), missing, rng)].T)] = True
    for _ in range(strokes):
        _draw_stroke(image, rng)
    return image, truth


def scenes(level: str, count: int, first_seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """`count` scenes of one level, taking the shapes in turn."""
    return [scene(first_seed + i, SHAPES[i % len(SHAPES)], level) for i in range(count)]


def _curve(shape: str, rng: np.random.Generator) -> np.ndarray:
    """Closely spaced points of the curve, as complex numbers."""
    t = np.linspace(0, 1, 2000)
    if shape == "circle":
        return rng.uniform(30, 46) * np.exp(2j * np.pi * t)
    if shape == "ellipse":
        return rng.uniform(44, 54) * np.cos(2 * np.pi * t) + 1j * rng.uniform(26, 36) * np.sin(2 * np.pi * t)
    if shape == "s":
        half = rng.uniform(20, 27) * (1 - np.exp(1.5j * np.pi * t))
        return np.concatenate([-half[::-1], half])
    knots = np.linspace(-48, 48, 5) + 1j * rng.uniform(-24, 24, 5)
    return CubicSpline(np.linspace(0, 1, 5), knots, bc_type="natural")(t)


def _place(curve: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn and shift the curve at random inside the frame; returns (row, column) points."""
    turned = curve * np.exp(2j * np.pi * rng.random())
    points = np.column_stack([turned.imag, turned.real])
    points -= points.min(axis=0)
    room = SIZE - 1 - 2 * MARGIN
    points *= min(1.0, room / points.max())
    return points + MARGIN + rng.random(2) * (room - points.max(axis=0))


def _rasterise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curve one pixel wide, and its pixels in order."""
    pixels = np.rint(points).astype(int)
    mask = np.zeros((SIZE, SIZE), bool)
    mask[tuple(pixels.T)] = True
    mask = skeletonize(mask)
    pixels = pixels[np.sort(np.unique(pixels, axis=0, return_index=True)[1])]
    return mask, pixels[mask[tuple(pixels.T)]]


def _outside_gaps(length: int, missing: float, rng: np.random.Generator) -> np.ndarray:
    kept = np.ones(length, bool)
    while (owed := int(missing * length) - np.count_nonzero(~kept)) > 0:
        start = rng.integers(length)
        kept[start : start + min(owed, rng.integers(2, 6))] = False
    return kept


def _draw_stroke(image: np.ndarray, rng: np.random.Generator) -> None:
    angle = rng.uniform(0, np.pi)
    half = rng.uniform(3, 8) / 2 * np.array([np.sin(angle), np.cos(angle)])
    centre = rng.uniform(2, SIZE - 3, 2)
    ends = np.rint([centre - half, centre + half]).clip(0, SIZE - 1).astype(int)
    image[line(*ends.ravel())] = True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=20, help="scenes of each level")
    parser.add_argument("--seed", type=int, default=0, help="seed of the first scene")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for level in LEVELS:
        for i, pair in enumerate(scenes(level, args.count, args.seed)):
            stem = f"{args.seed + i:03d}_{SHAPES[i % len(SHAPES)]}_{level}"
            for suffix, mask in zip(("", "_truth"), pair, strict=True):
                iio.imwrite(args.folder / f"{stem}{suffix}.png", mask.astype(np.uint8) * 255)


if __name__ == "__main__":
    main()
