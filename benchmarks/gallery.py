"""Runs the gallery's models with their own settings: on generated data, or else on the classic data sets.

python -m benchmarks.gallery [MODEL ...] [--classics] [--pictures docs/img] [--size 1]
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

import mppkit as mpp
from benchmarks.common import data_parser, timed
from examples.gallery import generate
from mppkit.diagnostics import count_distribution, diagnose

GALLERY = Path(__file__).parents[1] / "examples/gallery"
MODELS = "changepoints", "mixture", "sinusoids", "voronoi", "bands", "discs", "layers", "calcium"
CLASSICS = {"changepoints": "coal.csv", "mixture": "galaxies.csv", "sinusoids": "hd164922.csv"}
# By an exact recursion over the dates of Jarrett (1979), and from Table 1 of Richardson and Green (1997).
PROBABILITIES = {
    "changepoints": dict(enumerate([0.056, 0.237, 0.282, 0.217, 0.123, 0.055], 1)),
    "mixture": dict(enumerate([0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040], 3)),
}


def run_model(name: str, data, overrides: dict) -> mpp.Run:
    model = mpp.load_model(GALLERY / f"{name}.yaml", overrides)
    run, seconds = timed(mpp.sample, model, data, seed=1, threads=1, progress=False)
    print(f"\n{name}: {seconds:.0f} CPU seconds. {diagnose(run).line}")
    print(
        run.catalogue.query("probability > 0.5").head(8).to_string(float_format="{:.4g}".format), flush=True
    )
    return run


def on_classic(name: str, folder: Path) -> None:
    window = {"window": [1851, 1963]} if name == "changepoints" else {}
    found = count_distribution(run_model(name, folder / "classics" / CLASSICS[name], window))
    for count, right in PROBABILITIES.get(name, {}).items():
        print(f"{count} objects: {found.get(count, 0):.3f}, against {right:.3f}")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--classics", action="store_true")
    parser.add_argument("--pictures", type=Path, help="a folder for the overlays")
    parser.add_argument("--size", type=int, default=1, help="scales the generated data")
    options = parser.parse_args()
    for name in options.models or (CLASSICS if options.classics else MODELS):
        if options.classics:
            on_classic(name, options.data)
            continue
        run = run_model(name, getattr(generate, name)(np.random.default_rng(1), options.size), {})
        if options.pictures:
            iio.imwrite(options.pictures / f"gallery_{name}.png", run.overlay(), optimize=True)
