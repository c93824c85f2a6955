"""The built-in models, written on the public API alone. Each package lists its parts in `__all__`."""

from mppkit.models.blobs import *  # noqa: F403
from mppkit.models.closing import *  # noqa: F403
from mppkit.models.clusters import *  # noqa: F403
from mppkit.models.cracks import *  # noqa: F403
from mppkit.models.gibbs import *  # noqa: F403
from mppkit.models.grouping import *  # noqa: F403
from mppkit.models.laws import *  # noqa: F403
from mppkit.models.peaks import *  # noqa: F403
from mppkit.models.photos import *  # noqa: F403
from mppkit.models.segments import *  # noqa: F403
from mppkit.models.spots import *  # noqa: F403
