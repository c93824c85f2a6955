"""CPU seconds of `spots` with no options, on generated fields or on the smFISH image repeated to a size.

python -m benchmarks.spots_speed [--data FOLDER] [--draws N] [--threads N] [FIELD | SIDE ...]
"""

import resource
import time

import imageio.v3 as iio
import numpy as np

import mppkit as mpp
from benchmarks.common import data_parser, sized, timed
from benchmarks.spots_scenes import VOLUME, Field
from mppkit.diagnostics import diagnose

FIELDS = {
    "sparse": Field(sized((512, 512), (64, 64)), 0.003),
    "crowded": Field((128, 128), 0.03),
    "volume": Field(density=0.001, **VOLUME),
}


def repeated(image: np.ndarray, side: int) -> np.ndarray:
    """By mirroring, which leaves no seams."""
    return np.pad(image, [(0, max(side - own, 0)) for own in image.shape], "symmetric")[:side, :side]


def big_fish_seconds(image: np.ndarray) -> float:
    """With the threshold that it chooses itself."""
    from bigfish.detection import detect_spots

    return timed(detect_spots, image, log_kernel_size=1.5, minimum_distance=1.5, repeats=3)[1]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("fields", nargs="*", default=[*FIELDS])
    parser.add_argument("--draws", type=int, help="in place of going on until the chains have mixed")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    options = {"seed": 1, "threads": given.threads, "progress": False}
    for name in given.fields:
        if name in FIELDS:
            image, truth = FIELDS[name].draw(5)
        else:
            image, truth = repeated(iio.imread(given.data / "real_spots/smfish.tif"), int(name)), None
        mpp.sample("spots", image[..., :48, :48], draws=4, **options)  # compiles it

        began, on_the_clock = time.process_time(), time.perf_counter()
        run = mpp.sample("spots", image, draws=given.draws, **options)
        seconds, waited = time.process_time() - began, time.perf_counter() - on_the_clock
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        found = f"{(run.catalogue['probability'] > 0.5).sum()} rows"
        if truth is not None:
            found += f", F1 {mpp.score(run, truth).f:.3f}"
        print(f"{name}: {seconds:.1f} CPU s, {waited:.1f} s waited, at most {gigabytes:.2f} GB; {found}")
        print(diagnose(run).line, flush=True)
        if name not in FIELDS:
            print(f"  big-fish's detect_spots: {big_fish_seconds(image):.2f} CPU s", flush=True)


if __name__ == "__main__":
    main()
