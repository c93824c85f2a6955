"""Objects with an area, such as cell nuclei: their shapes, terms, moves and masks."""

from mppkit.models.blobs.births import BlobBirth
from mppkit.models.blobs.contrast import BlobContrast
from mppkit.models.blobs.masks import BlobMasks
from mppkit.models.blobs.overlap import Overlap
from mppkit.models.blobs.prior import BlobIntensity, UsualShape
from mppkit.models.blobs.shapes import Disc, Ellipse, Rectangle
from mppkit.models.blobs.split_merge import SplitMerge

__all__ = [
    "BlobBirth",
    "BlobContrast",
    "BlobIntensity",
    "BlobMasks",
    "Disc",
    "Ellipse",
    "Overlap",
    "Rectangle",
    "SplitMerge",
    "UsualShape",
]
