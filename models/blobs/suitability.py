"""What `blob_contrast` says about a run: how it read the image, and whether blobs explain it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.blob import Blob, blob_type
from mppkit.models.blobs.evidence import Evidence
from mppkit.models.blobs.geometry import to_unit
from mppkit.models.blobs.reading import Reading, plane_of
from mppkit.models.blobs.survey import Survey, survey
from mppkit.models.specimen import specimen_of
from mppkit.models.suitability import polarity_remark, standing_out

AT_THE_END, MOST_AT_AN_END = 1.15, 0.25  # a radius within this factor of a limit, and the share of them


def blob_remarks(image: mpp.Image, reading: Reading, kind: Blob, radii: np.ndarray) -> Iterator[mpp.Remark]:
    found = plane_of(image, reading).derived(survey)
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


def covered(scene: mpp.SceneView, evidence: Evidence, bounds: tuple[float, ...], objects: Any) -> np.ndarray:
    """For some cells of the window that lie deep in a body, whether a blob is on them."""
    kind, cells = blob_type(scene), np.s_[::2, ::2]
    plain = (evidence.depth[cells] > 0.5 * kind.typical_radius) & (evidence.body[cells] > 0.7)
    places = (2 * np.argwhere(plain)[:, ::-1] + 0.5) / evidence.zoom + bounds[::2]
    places = places[mpp.inside(scene, dict(zip("xy", places.T, strict=True)))]
    places, a = places[:: 1 + len(places) // 400, None], kind.placed(objects)
    return (np.hypot(*to_unit(a, places[..., 0] - a.x, places[..., 1] - a.y)) < 1.1).any(axis=1)


def _size(found: Survey, kind: Blob, radii: np.ndarray) -> mpp.Remark:
    low, high = kind.radii
    pinned = max((radii < low * AT_THE_END).sum(), (radii > high / AT_THE_END).sum()) * (high > 1.5 * low)
    measured = (
        f"the image's blobs have a radius of {found.radius:g}, and the range is {low:.3g} to {high:.3g}"
    )
    is_pinned, is_outside = pinned > max(MOST_AT_AN_END * len(radii), 2), not low <= found.radius <= high
    other = found.radius if is_outside else found.second_radius
    return (
        mpp.Remark("size", measured, "model")
        .doubting(
            is_pinned,
            f"the radius of {pinned} objects is at the end of its range, {low:.3g} to {high:.3g}",
            f"set radius={found.radius:g}" if is_outside else "give a wider range as radius=[low, high]",
            fails=True,
        )
        .doubting(
            is_outside and len(radii) > 1.5 * found.blobs,
            f"its blobs have a radius of {found.radius:g}, past the end of the range, and come out in pieces",
            f"set radius={found.radius:g}",
            fails=True,
        )
        .doubting(
            other and not low <= other <= high,
            f"there are also blobs with a radius of about {other or 0:g}",
            f"for those, set radius={other or 0:g}",
        )
    )
