"""Events whose rate jumps an unknown number of times (Green, Biometrika 82, 1995)."""

import mppkit as mpp

Change = mpp.object_type("change", rate=mpp.Gamma(alpha=1, beta=0.5))


@mpp.signal(noise="events", combine="previous")
def steps(a, x):
    """From a change up to the next, events come at its rate."""
    return a.rate
