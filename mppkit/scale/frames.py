"""The frames of a movie as the images of a batch, and the batch's merged tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mppkit.errors import InputError
from mppkit.image import open_raster
from mppkit.image.stacks import Unchosen
from mppkit.scale.batch_names import folder_names
from mppkit.scene import Model

if TYPE_CHECKING:
    import pandas as pd


class Frame(NamedTuple):
    """A file's one image, or a `page` of it that has so many `dimensions`."""

    path: Path
    page: int | None = None
    dimensions: int | None = None


def frames_of(path: Path, model: Model, page: int | None, channel: int | None) -> list[Frame]:
    """For a model that makes catalogues, pages that are no volume are a movie, of volumes if it has z."""
    dimensions = model.dimensions
    count = page is None and model.solver.mode == "samples" and _unchosen_pages(path, channel, dimensions)
    if count and dimensions is None and (volumes := _unchosen_pages(path, channel, 3)):
        count, dimensions = volumes, 3
    return [Frame(path, k, dimensions or 2) for k in range(count)] or [Frame(path)]


def _unchosen_pages(path: Path, channel: int | None, dimensions: int | None) -> int:
    try:
        open_raster(path, None, channel, dimensions)
    except InputError as error:  # Any other fault shows when the file's turn comes.
        return error.count if isinstance(error, Unchosen) and error.what == "page" else 0
    return 0


def named_frames(
    paths: Sequence[Path], model: Model, page: int | None, channel: int | None
) -> dict[str, Frame]:
    """By their folders, of which a movie's lie within one of its own."""
    return {
        name if frame.page is None else f"{name}/{frame.page:04}": frame
        for name, path in zip(folder_names(paths), paths, strict=True)
        for frame in frames_of(path, model, page, channel)
    }


def merged_table(
    folder: Path, file: str, frames: dict[str, Frame], finished: set[str]
) -> "pd.DataFrame | None":
    """The rows of all finished images. `frame` counts the pages of a movie, or else the batch's images."""
    import pandas as pd

    tables = []
    for place, (name, frame) in enumerate(frames.items()):
        if name in finished and (path := folder / name / file).is_file():
            rows = pd.read_csv(path, keep_default_na=False, na_values=[""])  # a label may be NA
            origin = {"image": name.partition("/")[0], "frame": place if frame.page is None else frame.page}
            tables.append(pd.concat([pd.DataFrame(origin, rows.index), rows], axis=1))
    return pd.concat([t for t in tables if len(t)] or tables[:1], ignore_index=True) if tables else None
