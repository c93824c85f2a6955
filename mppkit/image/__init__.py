"""Files and arrays to pixels."""

from mppkit.image.opening import open_raster
from mppkit.image.raster import Raster
from mppkit.image.stretched import Image, read_image

__all__ = ["Image", "Raster", "open_raster", "read_image"]
