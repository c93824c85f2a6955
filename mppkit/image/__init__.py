"""Reading images.

A `Raster` gives the values of a file or an array, a region at a time. An `Image` holds them in memory, with a
copy that is prepared for data terms.
"""

from mppkit.image.calibration import Calibration
from mppkit.image.hot_pixels import fill_with_medians, find_hot_pixels, find_specks
from mppkit.image.levels import fill_invalid
from mppkit.image.opening import open_raster
from mppkit.image.raster import Raster
from mppkit.image.saturation import saturation_level
from mppkit.image.stretched import Image, read_image

__all__ = [
    "Calibration",
    "Image",
    "Raster",
    "fill_invalid",
    "fill_with_medians",
    "find_hot_pixels",
    "find_specks",
    "open_raster",
    "read_image",
    "saturation_level",
]
