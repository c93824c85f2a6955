"""From a picture to one plane in which its blobs are bright."""

from typing import NamedTuple, Self

import mppkit as mpp
from mppkit.models.blobs.stains import Stain, amount, has_dab, is_stained
from mppkit.models.pixels import Polarity, signed
from mppkit.models.specimen import Extent, specimen_of
from mppkit.parts import Part


class Reading(NamedTuple):
    """How a picture is read. `ReadsBlobs` explains the fields."""

    polarity: str
    stain: str
    specimen: str


class ReadsBlobs(Part, abstract=True):
    """A part that looks for blobs in a picture.

    Attributes:
        polarity: Whether the blobs are `bright` or `dark`. `auto` asks the image.
        stain: `haematoxylin`, `dab` or `both` read stained tissue by those stains, and `none` by its
            brightness. `auto` asks the image.
        specimen: `auto` leaves out frames, scale bars and the like, and `all` takes the whole picture.
    """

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
    """The same reading, with each `auto` of its polarity and stain decided from the image."""
    polarity, stain, extent = reading
    if stain == "auto":
        stain = "none" if polarity == "bright" else _nuclear_stain(image, extent)
    if polarity == "auto" and stain == "none":
        from mppkit.models.blobs.summary import likelier_polarity

        polarity = likelier_polarity(plane_of(image, Reading("bright", stain, extent)))
    return Reading("dark" if polarity == "auto" else polarity, stain, extent)


def _nuclear_stain(image: mpp.Image, extent: str) -> str:
    """The stain that marks the nuclei. DAB counts too if it forms blobs like those of the counterstain."""
    from mppkit.models.blobs.summary import ONE_SIDED, summarise_blobs

    own = specimen_of(image, extent).image
    if not is_stained(own):
        return "none"
    if not has_dab(own):
        return "haematoxylin"
    blue = plane_of(image, Reading("dark", "haematoxylin", extent)).derived(summarise_blobs)
    brown = plane_of(image, Reading("dark", "dab", extent)).derived(summarise_blobs)
    are_alike = 2 / 3 < brown.radius / blue.radius < 1.5
    return "both" if brown.odds > ONE_SIDED and are_alike else "haematoxylin"


def plane_of(image: mpp.Image, reading: Reading) -> mpp.Image:
    """The specimen as a grey image with bright blobs."""
    return image.derived(_plane, reading)


def _plane(image: mpp.Image, reading: Reading) -> mpp.Image:
    if "auto" in (reading.polarity, reading.stain):
        return plane_of(image, image.constant(settled, reading))
    own = specimen_of(image, reading.specimen).image
    if reading.stain == "none":
        grey = signed(own, reading.polarity)
    elif own.stored.shape[-1] == 3:
        grey = amount(own, reading.stain)
    else:
        raise mpp.InputError(f"the stain {reading.stain} can be read only from a colour image")
    typical = plane_of(image.typical, reading) if image.typical else None
    return mpp.Image(grey[..., None], own.stored, valid=own.valid, typical=typical)
