"""Files and arrays to values (`Raster`), and those prepared as a picture (`Image`)."""

from mppkit.image.calibration import Calibration
from mppkit.image.levels import fill_invalid
from mppkit.image.opening import open_raster
from mppkit.image.raster import Raster
from mppkit.image.stretched import Image, read_image

__all__ = ["Calibration", "Image", "Raster", "fill_invalid", "open_raster", "read_image"]
