"""What a signal is observed at: pixels, the samples of a curve, or events. Each is a site."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image import Image, read_image
from mppkit.parts import Bounds

TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".dat", ".xy", ".asc", ".prn", ".dpt"


@dataclass(frozen=True, eq=False)
class Data:
    """The data of a signal.

    Attributes:
        values: floats with NaN where there are none: an image's, indexed [z, y, x], or one for each site.
        bounds: the box that they cover.
        positions: (sites, axes) for a curve or events, by rising x. An image's sites are its pixels.
        rows: which row of the table each of those came from.
        image: the image, if it is one.
        errors: for a curve with `normal` or `student_t` noise, what multiplies that at each site.
    """

    values: np.ndarray
    bounds: Bounds
    positions: np.ndarray | None = None
    rows: np.ndarray | None = None
    image: Image | None = None
    path: Path | None = None
    errors: np.ndarray | None = None
    page = channel = calibration = None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.values.tobytes() + self.places().tobytes()).hexdigest()

    def places(self) -> np.ndarray:
        """(sites, axes), in the order of the flattened values."""
        if self.positions is not None:
            return self.positions
        return np.indices(self.values.shape, float)[::-1].reshape(self.values.ndim, -1).T


def is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_SUFFIXES
    return isinstance(source, Mapping) or hasattr(source, "iloc")


def read_pixels(source: Any, dimensions: int | None) -> Data:
    image = read_image(source, dimensions=dimensions)
    values = np.array(image.raw, float)
    values[~np.isfinite(values) | (False if image.valid is None else ~image.valid)] = np.nan
    bounds = tuple(end for size in image.shape[::-1] for end in (-0.5, size - 0.5))
    return Data(values, bounds, image=image, path=image.path)


def read_curve(source: Any) -> Data:
    """From a table of x and y, in any order of x. Each sample covers half the way to its neighbours."""
    from mppkit.tables import read_samples

    x, y = read_samples(_table(source, "xy", ())).to_numpy(float).T
    rows, distinct = np.argsort(x, kind="stable"), np.unique(x)
    if len(distinct) < 2:
        raise InputError("a curve needs samples at two values of x at least")
    bounds = float(1.5 * distinct[0] - 0.5 * distinct[1]), float(1.5 * distinct[-1] - 0.5 * distinct[-2])
    return Data(y[rows], bounds, x[rows, None], rows, path=_path(source))


def read_events(source: Any, bounds: Bounds | None, dimensions: int | None) -> Data:
    """From the columns `x`, `y` and `z`, as far as there are any. By default they fill their own box."""
    from mppkit.tables import read_table

    axes = [*"xyz"[: dimensions or 1]], [] if dimensions else ["y", "z"]
    positions = read_table(_table(source, *axes), *axes).to_numpy(float)
    rows = np.lexsort(positions.T[::-1])
    if bounds is None:
        if not len(positions) or not np.ptp(positions, axis=0).all():
            raise InputError("the events span no box: give the model a window")
        bounds = tuple(np.column_stack([positions.min(0), positions.max(0)]).ravel().tolist())
    if outside := np.count_nonzero(((positions < bounds[::2]) | (positions > bounds[1::2])).any(axis=1)):
        raise InputError(f"{outside:,} of the {len(positions):,} events lie outside the window")
    return Data(np.ones(len(positions)), bounds, positions[rows], rows, path=_path(source))


def _table(source: Any, required: Sequence[str], optional: Sequence[str]) -> Any:
    """A file or a DataFrame."""
    import pandas as pd

    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        try:
            table = pd.DataFrame(source)
        except (ValueError, TypeError):
            raise InputError(f"the data should be a table with the columns {', '.join(required)}") from None
        named = isinstance(source, Mapping) or getattr(getattr(source, "dtype", None), "names", None)
        if not named and table.shape[1] > len(required) + len(optional):
            raise InputError(
                f"the data have {table.shape[1]} columns; give a row of {', '.join(required)} for each"
            )
        source = table if named else table.rename(columns=dict(enumerate("xyz")))
    return source


def _path(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None
