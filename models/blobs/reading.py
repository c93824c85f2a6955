"""From a picture to one plane in which its blobs are bright."""

from typing import NamedTuple, Self

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.stains import Stain, amount, has_dab, is_stained
from mppkit.models.pixels import Polarity, signed
from mppkit.models.specimen import Extent, specimen_of
from mppkit.parts import Part


class Reading(NamedTuple):
    polarity: str
    stain: str
    specimen: str


class ReadsBlobs(Part, abstract=True):
    """A part that looks in the picture's `specimen` for blobs of a `polarity`, or for their `stain`."""

    polarity: Polarity = "bright"
    stain: Stain = "none"
    specimen: Extent = "all"

    @property
    def reading(self) -> Reading:
        return Reading(self.polarity, self.stain, self.specimen)

    def for_image(self, image: mpp.Image | None) -> Self:
        if image is None or "auto" not in (self.polarity, self.stain):
            return self
        polarity, stain, _ = settled(image, self.reading)
        return self.replace(polarity=polarity, stain=stain)


def settled(image: mpp.Image, reading: Reading) -> Reading:
    """With nothing left to `auto`."""
    polarity, stain, extent = reading
    if stain == "auto":
        stain = "none" if polarity == "bright" else _nuclear_stain(image, extent)
    if polarity == "auto" and stain == "none":
        from mppkit.models.blobs.survey import likelier_polarity

        polarity = likelier_polarity(plane_of(image, Reading("bright", stain, extent)))
    return Reading("dark" if polarity == "auto" else polarity, stain, extent)


def _nuclear_stain(image: mpp.Image, extent: str) -> str:
    """DAB counts too where it marks blobs like those of the counterstain, rather than what is round them."""
    from mppkit.models.blobs.survey import ONE_SIDED, survey

    own = specimen_of(image, extent).image
    if not is_stained(own):
        return "none"
    if not has_dab(own):
        return "haematoxylin"
    blue, brown = (
        plane_of(image, Reading("dark", s, extent)).derived(survey) for s in ("haematoxylin", "dab")
    )
    return "both" if brown.odds > ONE_SIDED and 2 / 3 < brown.radius / blue.radius < 1.5 else "haematoxylin"


def plane_of(image: mpp.Image, reading: Reading) -> mpp.Image:
    """The specimen as a grey image with bright blobs."""
    return image.derived(_plane, reading)


def _plane(image: mpp.Image, reading: Reading) -> mpp.Image:
    if "auto" in reading[:2]:
        return plane_of(image, image.constant(settled, reading))
    own = specimen_of(image, reading.specimen).image
    if reading.stain != "none" and own.stored.shape[-1] != 3:
        raise mpp.InputError(f"the stain {reading.stain} can be read only from a colour image")
    grey: np.ndarray = (
        signed(own, reading.polarity) if reading.stain == "none" else amount(own, reading.stain)
    )
    typical = image.typical and plane_of(image.typical, reading)
    return mpp.Image(grey[..., None], own.stored, valid=own.valid, typical=typical)
