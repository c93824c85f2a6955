"""The image models with no options: their scores on held-out images and on altered copies, and their speed.

python -m benchmarks.image_models [scores] [peer] [copies] [speed] [samples] [--data DIR]

`samples` writes a sheet of overlays for each model.
"""

from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw

import mppkit as mpp
from benchmarks.common import data_parser, sized, some, timed
from benchmarks.image_sets import COPIES, cases, model_of, overall, score

LINES = "curves", "cracks", "contours", "grouping"
SETS = *LINES, "fluorescence", "stained", "brightfield"
MODELS = *LINES, "nuclei"


def _sample(model: str, image: np.ndarray, chains: int | None = None) -> mpp.Run:
    return mpp.sample(model, image, chains=chains, seed=1, threads=1, progress=False)


def _score(name: str, copy: str, pairs: list[tuple]) -> float:
    alteration = COPIES[copy]
    runs = ((_sample(model_of(name), alteration.alter(image)), truth) for image, truth in pairs)
    return overall([score(name, run, truth, alteration) for run, truth in runs])


def scores(data: Path) -> dict[str, float]:
    return {name: _score(name, "plain", cases(name, data, True)) for name in SETS}


def peer(data: Path) -> dict[str, float]:
    """CPU seconds for a held-out image, beside the everyday method; and the watershed's score."""
    from benchmarks.cracks import ridge_filter
    from benchmarks.nuclei import instance_counts, watershed
    from benchmarks.photographs import edge_drawing

    peers = {
        "fluorescence": lambda image: watershed(mpp.read_image(image).grey),
        "cracks": ridge_filter,
        "contours": lambda image: edge_drawing(mpp.read_image(image)),
    }
    found = {}
    for name, theirs in peers.items():
        images = [image for image, _ in cases(name, data, True)]
        for whose, method in ("ours", partial(_sample, model_of(name))), ("the peer's", theirs):
            method(images[0])  # compiles and imports
            found[f"{name}, {whose} seconds"] = np.mean([timed(method, image)[1] for image in images])
    pairs = cases("fluorescence", data, True)
    each = [instance_counts(peers["fluorescence"](image), truth).f for image, truth in pairs]
    return found | {"fluorescence, the peer's score": overall(each)}


def copies(data: Path) -> dict[str, float]:
    """Of the larger sets, every third image."""
    sets = {name: cases(name, data, True)[:: 3 if name in ("curves", "contours") else 1] for name in LINES}
    return {f"{name}, {copy}": _score(name, copy, sets[name]) for name in LINES for copy in some(COPIES, 2)}


def _large_images(data: Path) -> dict[str, list[np.ndarray]]:
    """From 512 x 512 pixels up, and small enough that `contours` does not reduce them."""
    scenes, roads, photographs, nuclei = (
        [image for image, _ in cases(name, data, True)] for name in (*LINES[:3], "fluorescence")
    )
    wide = [photograph for photograph in photographs if photograph.shape[0] == 321]
    return {
        "curves": [np.block([scenes[first : first + 64 : 16] for first in sized((0, 5, 10, 11), (0,))])],
        "cracks": [np.vstack(roads[k : k + 2]) for k in some([0, 2, 4])],
        "contours": [
            skimage.data.astronaut(),
            *(np.vstack(wide[k : k + 2])[:640] for k in sized((0, 2), ())),
        ],
        "nuclei": [image for image in nuclei if min(image.shape) >= sized(512, 0)][:4],
    }


def speed(data: Path) -> dict[str, float]:
    """CPU seconds a megapixel, once all has compiled."""
    found = {}
    for model, images in _large_images(data).items():
        _sample(model, images[0][:160, :160])
        for chains in 2, 1:
            seconds = sum(timed(_sample, model, image, chains)[1] for image in images)
            found[f"{model}, chains={chains}"] = 1e6 * seconds / sum(np.prod(im.shape[:2]) for im in images)
    return found


def samples(data: Path) -> dict[str, float]:
    """Every picture in scikit-image's wheel. The figure is how many of the verdicts trust their run."""
    from mppkit.diagnostics import diagnose

    paths = some(sorted(Path(skimage.data.__file__).parent.glob("*.[pj][np]g")))
    trusted = dict.fromkeys(MODELS, 0.0)
    for model in MODELS:
        sheet = Image.new("RGB", (6 * 320, 320 * -(-len(paths) // 6)))
        for k, path in enumerate(paths):
            run, corner = _sample(model, mpp.read_image(path)), (k % 6 * 320, k // 6 * 320)
            (picture := Image.fromarray(run.overlay())).thumbnail((318, 318))
            sheet.paste(picture, corner)
            ImageDraw.Draw(sheet).text(corner, f"{path.stem}: {len(run.objects)}", fill="yellow")
            trusted[model] += diagnose(run).trusted
        sheet.save(f"samples_{model}.png")
    return trusted


def main() -> None:
    parts = {part.__name__: part for part in (scores, peer, copies, speed, samples)}
    parser = data_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["scores", "copies", "speed"], help=", ".join(parts))
    options = parser.parse_args()
    for name in options.parts:
        print(f"\n| {name} | |\n| --- | --- |")
        for row, figure in parts[name](options.data).items():
            print(f"| {row} | {figure:.3f} |", flush=True)


if __name__ == "__main__":
    main()
