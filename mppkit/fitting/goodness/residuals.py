"""Where a pattern has more points, or fewer, than its fitted model expects given the others."""

from typing import TYPE_CHECKING

import numpy as np

from mppkit.fitting.dummies import CHUNK
from mppkit.fitting.goodness.frame import Frame, Smoother
from mppkit.fitting.pseudolikelihood import Pseudolikelihood

if TYPE_CHECKING:
    import xarray as xr

LEAST_DUMMIES, LEAST_PER_POINT = 2**17, 16


def residuals(fitted: Pseudolikelihood, k: int, sigma: float | None) -> "xr.DataArray":
    """The points of pattern k less its conditional intensity, smoothed (Baddeley and others, 2005)."""
    import xarray as xr

    sample = fitted.samples[k]
    region, axes = sample.edge.region, sample.scene.model.object.axes
    smoother, total = (
        Smoother(Frame(sample.scene), sigma, region),
        max(LEAST_DUMMIES, LEAST_PER_POINT * len(sample.used)),
    )
    positions, masses = [sample.pattern.objects[sample.used]], [np.ones(len(sample.used))]
    for start in range(0, total, CHUNK):
        stop = min(start + CHUNK, total)
        positions.append(trials := sample.dummies.between(start, stop))
        intensities = fitted.intensities(k, sample.adding(trials), sample.dummies.groups(start, stop))
        masses.append(intensities * region.holds(trials) * -region.area / total)
    values = np.where(
        smoother.inside, smoother.density(np.concatenate(positions), np.concatenate(masses)), np.nan
    )
    facts = {"sigma": smoother.sigma, "intensity": len(sample.used) / sample.area}
    return xr.DataArray(values, smoother.centres, [*axes[::-1]], "residual", facts)
