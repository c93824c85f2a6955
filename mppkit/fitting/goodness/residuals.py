"""Where a pattern has more points, or fewer, than its fitted model expects given the others."""

from typing import TYPE_CHECKING

import numpy as np

from mppkit.fitting.dummies import chunks
from mppkit.fitting.goodness.geometry import Smoother, WindowGeometry
from mppkit.fitting.pseudolikelihood import Pseudolikelihood

if TYPE_CHECKING:
    import xarray as xr

LEAST_DUMMIES = 2**17
LEAST_PER_POINT = 16


def residuals(fitted: Pseudolikelihood, replicate: int, sigma: float | None) -> "xr.DataArray":
    """One pattern's points less its conditional intensity, smoothed (Baddeley and others, 2005)."""
    import xarray as xr

    sample = fitted.samples[replicate]
    region = sample.edge.region
    smoother = Smoother(WindowGeometry(sample.scene), sigma, region)

    # Each observed point has a mass of 1, and each dummy point minus the count that is expected round it.
    objects = [sample.pattern.objects[sample.used]]
    masses = [np.ones(len(sample.used))]
    total = max(LEAST_DUMMIES, LEAST_PER_POINT * len(sample.used))
    for start, stop in chunks(0, total):
        dummies = sample.dummies.between(start, stop)
        groups = sample.dummies.groups(start, stop)
        intensities = fitted.intensities(replicate, sample.adding(dummies), groups)
        objects.append(dummies)
        masses.append(np.where(region.holds(dummies), -intensities * region.area / total, 0.0))

    density = smoother.density(np.concatenate(objects), np.concatenate(masses))
    return xr.DataArray(
        np.where(smoother.inside, density, np.nan),
        coords=smoother.centres,
        dims=list(reversed(sample.scene.model.object.axes)),
        name="residual",
        attrs={"sigma": smoother.sigma, "intensity": len(sample.used) / sample.area},
    )
