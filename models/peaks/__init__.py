"""An unknown number of overlapping peaks on a smooth baseline: spectra, chromatograms, diffraction."""

from mppkit.models.peaks.bumps import BirthAtBumps
from mppkit.models.peaks.peak import Peak
from mppkit.models.peaks.sampled import Apart, Sampled
from mppkit.models.peaks.spectrum import Spectrum

__all__ = ["Apart", "BirthAtBumps", "Peak", "Sampled", "Spectrum"]
