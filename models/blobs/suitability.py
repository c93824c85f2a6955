"""What `blob_contrast` says about a run: how it read the image, and whether blobs explain it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import mppkit as mpp
from mppkit.models.blobs.blob import Blob, blob_type
from mppkit.models.blobs.evidence import Evidence
from mppkit.models.blobs.geometry import to_unit
from mppkit.models.blobs.reading import Reading, plane_of
from mppkit.models.blobs.summary import BlobSummary, summarise_blobs
from mppkit.models.specimen import specimen_of
from mppkit.models.suitability import polarity_remark, standing_out

AT_THE_END = 1.15  # a radius within this factor of an end of its range is at that end
MOST_AT_AN_END = 0.25  # the share of the objects that may be there


def blob_remarks(image: mpp.Image, reading: Reading, kind: Blob, radii: np.ndarray) -> Iterator[mpp.Remark]:
    """Say how the image was read, and check the polarity and the size against the `radii` that were found."""
    found = plane_of(image, reading).derived(summarise_blobs)
    yield mpp.Remark("polarity", reading.polarity)
    if reading.stain != "none":
        yield mpp.Remark("stain", reading.stain)
    yield mpp.Remark("radius", f"{kind.typical_radius:.3g}")
    yield from specimen_of(image, reading.specimen).remarks()
    yield standing_out(len(radii))
    if found.stands_out and reading.stain == "none":
        yield polarity_remark(reading.polarity, found.odds)
    if found.stands_out:
        yield _size(found, kind, radii)


def covered(
    scene: mpp.SceneView, evidence: Evidence, bounds: tuple[float, ...], objects: pd.DataFrame
) -> np.ndarray:
    """For some cells of the window that lie deep in a body, whether a blob is on them."""
    kind = blob_type(scene)
    is_plain = (evidence.depth[::2, ::2] > 0.5 * kind.typical_radius) & (evidence.body[::2, ::2] > 0.7)
    places = (2 * np.argwhere(is_plain)[:, ::-1] + 0.5) / evidence.zoom + bounds[::2]
    places = places[mpp.inside(scene, dict(zip("xy", places.T, strict=True)))]
    places = places[:: 1 + len(places) // 400]
    blobs = kind.placed(objects)
    s, t = to_unit(blobs, places[:, :1] - blobs.x, places[:, 1:] - blobs.y)  # by place and blob
    return (np.hypot(s, t) < 1.1).any(axis=1)


def _size(found: BlobSummary, kind: Blob, radii: np.ndarray) -> mpp.Remark:
    """Check the range of radii against the objects that were found, and against the image's own blobs."""
    low, high = kind.radii
    span = f"{low:.3g} to {high:.3g}"
    measured = f"the image's blobs have a radius of {found.radius:g}, and the range is {span}"
    remark = mpp.Remark("size", measured, "model")
    is_outside = not low <= found.radius <= high

    if high > 1.5 * low:  # in a narrower range, every radius is near an end
        at_an_end = max((radii < low * AT_THE_END).sum(), (radii > high / AT_THE_END).sum())
        remark = remark.doubting(
            at_an_end > max(MOST_AT_AN_END * len(radii), 2),
            f"the radius of {at_an_end} objects is at the end of its range, {span}",
            f"set radius={found.radius:g}" if is_outside else "give a wider range as radius=[low, high]",
            fails=True,
        )
    remark = remark.doubting(
        is_outside and len(radii) > 1.5 * found.n_blobs,
        f"its blobs have a radius of {found.radius:g}, past the end of the range, and come out in pieces",
        f"set radius={found.radius:g}",
        fails=True,
    )
    other = found.radius if is_outside else found.second_radius
    if not other:
        return remark
    return remark.doubting(
        not low <= other <= high,
        f"there are also blobs with a radius of about {other:g}",
        f"for those, set radius={other:g}",
    )
