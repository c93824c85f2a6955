"""Harder nuclei: generated scenes, and degraded copies of labelled images. Each is (image, labels)."""

import numpy as np
from scipy import ndimage
from skimage.transform import rescale, resize

Labelled = tuple[np.ndarray, np.ndarray]


def _field(random: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Smooth noise with unit deviation."""
    field = ndimage.gaussian_filter(random.normal(size=shape), scale, mode="wrap")
    return (field - field.mean()) / field.std()


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def scene(
    seed: int,
    radius: float = 8,
    count: int = 50,
    side: int = 256,
    clumping: float = 0.4,
    unevenness: float = 0.35,
    haze: float = 0.1,
    noise: float = 0.04,
) -> Labelled:
    """Lumpy, grainy nuclei. A share `clumping` touch another; log brightness varies by `unevenness`."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side]
    labels, depth = np.zeros((side, side), int), np.ones((side, side))
    placed: list[tuple[complex, float]] = []
    for _ in range(30 * count):
        size, place = radius * random.lognormal(0, 0.18), complex(*random.uniform(0, side, 2))
        if placed and random.random() < clumping:
            other, other_size = placed[random.integers(len(placed))]
            place = other + 0.92 * (size + other_size) * np.exp(2j * np.pi * random.random())
        box = np.s_[
            max(int(place.imag - 2 * size), 0) : max(int(place.imag + 2 * size), 0),
            max(int(place.real - 2 * size), 0) : max(int(place.real + 2 * size), 0),
        ]
        own = _lumpy(random, x[box] + 1j * y[box] - place) / size
        if (own < 1).sum() < size**2 or (labels[box][own < 1] > 0).mean() > 0.12:
            continue
        placed.append((place, size))
        labels[box][own < depth[box]] = len(placed)
        depth[box] = np.minimum(own, depth[box])
        if len(placed) == count:
            break
    brightness = np.r_[0, random.lognormal(0, unevenness, len(placed))][labels]
    light = brightness * (1 - 0.35 * depth**4) * (1 + 0.1 * _field(random, labels.shape, radius / 6))
    light = 0.85 * ndimage.gaussian_filter(light, 0.6 + radius / 20) + 0.25 * ndimage.gaussian_filter(
        light, radius
    )
    light += haze * np.exp(0.6 * _field(random, labels.shape, 4 * radius))
    return _bytes(10 + 60 * random.normal(light, noise * np.sqrt(1 + 2 * light))), labels


def _lumpy(random: np.random.Generator, offsets: np.ndarray) -> np.ndarray:
    """The distance from the centre, in a norm whose unit ball is a dented ellipse."""
    stretch, turned = random.uniform(1, 1.4), offsets * np.exp(2j * np.pi * random.random())
    unit = turned.real / stretch + 1j * turned.imag * stretch
    dents = sum(
        random.normal(0, 0.12 / k) * np.cos(k * np.angle(unit) + random.uniform(0, 7)) for k in (3, 4, 5)
    )
    return np.abs(unit) * (1 + dents)


def generated(seed: int) -> list[Labelled]:
    return [
        scene(seed + 1, radius=3.5, count=150),
        scene(seed + 2, radius=5, count=80, unevenness=0.6),
        scene(seed + 3, radius=7, count=130, clumping=0.85),
        scene(seed + 4, radius=9, count=40, haze=0.6),
        scene(seed + 5, radius=6, count=60, noise=0.2),
        scene(seed + 6, radius=16, count=35, clumping=0.7),
        scene(seed + 7, radius=6, count=400, side=200, unevenness=0.2),
    ]


def _radius(labels: np.ndarray) -> float:
    return float(np.sqrt(np.median(np.bincount(labels.ravel())[1:]) / np.pi))


def small(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Shrunk until the median radius is 4 pixels."""
    shrunk = rescale(image.astype(float), min(4 / _radius(labels), 1), anti_aliasing=True)
    return _bytes(random.normal(shrunk, 0.7)), resize(labels, shrunk.shape, order=0, anti_aliasing=False)


def dim(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Nuclei 6 grey levels above the ground."""
    return _bytes(random.normal(3 + image * 6.0 / _contrast(image, labels), 0.5)), labels


def noisy(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Noise of a third of the nuclei's contrast."""
    return _bytes(random.normal(40 + image * 45.0 / _contrast(image, labels), 15)), labels


def shaded(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Lit three times as strongly at one side, over a glow as bright as the nuclei."""
    y, x = np.mgrid[: image.shape[0], : image.shape[1]] / max(image.shape)
    glow = np.exp(-((x - random.random()) ** 2 + (y - random.random() / 2) ** 2) / 0.15)
    return _bytes(40 * (image / _contrast(image, labels) * (0.5 + x) + glow)), labels


def uneven(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Each nucleus, with its halo, dimmed by its own factor of up to 4."""
    nearest = labels[tuple(ndimage.distance_transform_edt(labels == 0, return_indices=True)[1])]
    gains = ndimage.gaussian_filter((4 ** -random.random(labels.max() + 1))[nearest], 1)
    ground = np.median(image[labels == 0])
    return _bytes(random.normal(ground + (image - ground) * gains, 0.7)), labels


def cells(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Labelled:
    """Round the nuclei, lobes of cytoplasm a third as bright."""
    radius = _radius(labels)
    width = 1.5 * radius * (1 + 0.7 * _field(random, labels.shape, 1.5 * radius))
    cytoplasm = ndimage.gaussian_filter((ndimage.distance_transform_edt(labels == 0) < width) / 3, radius / 4)
    return _bytes(image + _contrast(image, labels) * cytoplasm), labels


def _contrast(image: np.ndarray, labels: np.ndarray) -> float:
    return float(np.median(image[labels > 0]) - np.median(image[labels == 0]))


DEGRADATIONS = small, dim, noisy, shaded, uneven, cells
