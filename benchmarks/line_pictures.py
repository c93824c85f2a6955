"""Draws examples/curves.png and the pictures of the `curves` and `cracks` pages, from generated scenes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import mppkit as mpp
from tests import clutter

PICTURES = Path("docs/img")
SIDE = 256


def network(seed: int = 0) -> np.ndarray:
    """Grainy ground with dark lines (bold, thin, faint and very broad) and one bright line."""
    rng = np.random.default_rng(seed)
    image = 0.6 + ndimage.gaussian_filter(rng.normal(0, 0.12, (SIDE, SIDE)), 0.6)
    y, x = np.indices(image.shape)
    trunk = 70 + 0.15 * x + 12 * np.sin(x / 30)
    for offset, width, contrast in [
        (y - trunk, 5, -0.3),
        (x - 70 - 10 * np.sin(y / 25), 2, -0.25),
        (np.where(y < trunk, (x - 130 + y - 80) / 1.4, np.inf), 2, -0.2),
        (np.where(x > 100, y - 150 - 8 * np.sin(x / 20), np.inf), 2, -0.1),
        (y - 215 - 10 * np.sin(x / 60), 20, -0.12),
        (x - 215 + 0.1 * y, 3, 0.25),
    ]:
        image += contrast * np.clip(width / 2 + 0.5 - np.abs(offset), 0, 1)
    return image


def panel(picture: np.ndarray, title: str) -> Image.Image:
    tile = Image.new("RGB", (SIDE + 4, SIDE + 24), "white")
    tile.paste(Image.fromarray(picture).resize((SIDE, SIDE), Image.Resampling.LANCZOS), (2, 22))
    ImageDraw.Draw(tile).text((4, 3), title, "black", font_size=14)
    return tile


def sheet(model: str, image: np.ndarray, settings: list[dict], path: Path, columns: int) -> None:
    """The image, and then the overlay for each of the settings."""
    tiles = [panel((mpp.read_image(image).grey * 255).astype(np.uint8), "image")]
    for changes in settings:
        run = mpp.sample(model, image, seed=1, overrides=changes, progress=False)
        tiles.append(panel(run.overlay(), ", ".join(f"{k}: {v}" for k, v in changes.items()) or "defaults"))
    rows = [np.hstack(tiles[k : k + columns]) for k in range(0, len(tiles), columns)]
    Image.fromarray(np.vstack(rows)).quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def main() -> None:
    image = clutter.scene(1, "s", "hard")[0].astype(np.uint8) * 255
    Image.fromarray(image).save("examples/curves.png", optimize=True)
    sheet("curves", image, [{}, {"sensitivity": 2}], PICTURES / "curves.png", 3)
    settings = [{}, {"polarity": "bright"}, {"scale": 4}, {"sensitivity": 0.25}, {"sensitivity": 2}]
    sheet("cracks", network(), settings, PICTURES / "cracks.png", 3)


if __name__ == "__main__":
    main()
