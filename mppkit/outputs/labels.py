"""The instance label image, written a tile at a time so that it may be larger than memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mppkit.outputs.rasterise import label_type, numbered
from mppkit.outputs.result import Result

TILE = 512


def write_labels(result: Result, path: Path, shape: tuple[int, int], valid: np.ndarray | None) -> None:
    import tifffile

    dtype = label_type(len(result.objects))
    tifffile.imwrite(
        path,
        (tile.astype(dtype) for tile in _tiles(result, shape, valid)),
        shape=shape,
        dtype=dtype,
        tile=(TILE, TILE),
        bigtiff=shape[0] * shape[1] > 2**30,
        compression="zlib",
        compressionargs={"level": 1},
    )


def _tiles(result: Result, shape: tuple[int, int], valid: np.ndarray | None) -> Iterator[np.ndarray]:
    low, high = result.outlines.min(axis=1), result.outlines.max(axis=1)
    for top in range(0, shape[0], TILE):
        band = np.flatnonzero((high[:, 1] >= top) & (low[:, 1] < top + TILE))
        for left in range(0, shape[1], TILE):
            region = slice(top, min(top + TILE, shape[0])), slice(left, min(left + TILE, shape[1]))
            if result.labels is not None:
                tile = result.labels[region]
            else:
                near = band[(high[band, 0] >= left) & (low[band, 0] < left + TILE)]
                size = region[0].stop - top, region[1].stop - left
                tile = np.append(0, near + 1)[numbered(result.outlines[near] - (left, top), "polygon", size)]
            yield tile if valid is None else tile * valid[region]
