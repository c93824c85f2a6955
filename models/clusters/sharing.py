"""Births among other clusters, which give up some of their points and move aside. Deaths give them back.

Where clusters overlap, the data pin their total and its centre. A plain birth or death changes both.
The cluster that comes or goes is the guest, and the others are its donors.
"""

import math

from pydantic import Field

import mppkit as mpp
from mppkit.models.clusters.births import beside
from mppkit.models.clusters.cluster import WIDTH, require_clusters

NEAR = 7.0  # in typical spreads, from the first donor to the others
RADII = 0.7, 3.0  # likewise, of the ball round the donors' middle that holds the guest
LEAST_PAID = 0.3  # of the guest's points


def _added(move: mpp.Move, k: int) -> mpp.ObjectRecord:
    """Return the k-th added object. The donors' copies come first, and then a guest that is born."""
    return move.objects[move.n_stored + k]


def _between(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


def _middle(move: mpp.Move, donors: int) -> tuple[float, ...]:
    """Return the mean position of the donors' copies."""
    middle = mpp.position(_added(move, 0))
    for k in range(1, donors):
        middle = mpp.per_axis(_between, middle, mpp.position(_added(move, k)), 1.0 / (k + 1))
    return middle


def _choose_donors(move: mpp.Move, donors: int) -> float:
    """Replace a cluster and some of its neighbours by copies. Return the number of ways to choose them."""
    first = move.replace(move.pick())
    ways = float(move.n)
    for _ in range(1, donors):
        near = move.near(mpp.position(first), NEAR * move.lengths[0])
        if len(near) == 0:
            return 0.0
        ways *= len(near)
        move.replace(near[move.integer(len(near))])
    return ways


def _ways_back(move: mpp.Move, donors: int) -> float:
    """Return what `_choose_donors` would return for the same donors, once the move is made."""
    first = _added(move, 0)
    within = NEAR * move.lengths[0]
    ways = float(move.n + move.n_added - move.n_removed)
    neighbours = len(move.near(mpp.position(first), within))
    for k in range(1, move.n_added):
        if mpp.squared_distance(first, _added(move, k)) <= within**2:
            neighbours += 1
        elif k < donors:
            return 0.0
    for k in range(donors - 1):
        ways *= neighbours - k
    return ways


def _growth(donor: mpp.ObjectRecord, guest: mpp.ObjectRecord, donors: int) -> float:
    """Return the donor's points with its share of the guest's, over its points without."""
    return 1.0 + guest.points / (donors * donor.points)


def _take_from_donors(
    move: mpp.Move, guest: mpp.ObjectRecord, donors: int, paid: float, radius: float
) -> None:
    """Place the guest at a random offset from where the donors' middle will be, and move them aside."""
    at = mpp.position(_added(move, 0))
    weights = 0.0
    for k in range(donors):
        donor = _added(move, k)
        donor.points -= paid * guest.points / donors
        move.void |= donor.points <= 0.0
        growth = _growth(donor, guest, donors)
        weights += growth
        at = mpp.per_axis(_between, at, mpp.position(donor), growth / weights)
    at = mpp.per_axis(beside, at, move, radius * donors / weights)
    mpp.place(guest, at)
    for k in range(donors):
        donor = _added(move, k)
        mpp.place(donor, mpp.per_axis(_between, at, mpp.position(donor), _growth(donor, guest, donors)))


def _give_to_donors(move: mpp.Move, guest: mpp.ObjectRecord, donors: int, paid: float) -> None:
    """Reverse `_take_from_donors`: move the donors towards the guest, and give them its points."""
    for k in range(donors):
        donor = _added(move, k)
        share = 1.0 / _growth(donor, guest, donors)
        mpp.place(donor, mpp.per_axis(_between, mpp.position(guest), mpp.position(donor), share))
        donor.points += paid * guest.points / donors


def _widen(move: mpp.Move, guest: mpp.ObjectRecord, donors: int, power: float) -> float:
    """Multiply each donor's width by a power of its growth. Return the log Jacobian."""
    log_jacobian = 0.0
    if len(move.marks) > WIDTH:
        for k in range(donors):
            stretch = power * math.log(_growth(_added(move, k), guest, donors))
            move.floats[move.n_stored + k, move.first_mark + WIDTH] *= math.exp(stretch)
            log_jacobian += stretch
    return log_jacobian


def _log_ratio_of_birth(move: mpp.Move, guest: mpp.ObjectRecord, donors: int, radius: float) -> float:
    """Return the log of the Jacobian over the guest's density, with the donors as they are beside it."""
    product = 1.0
    total = 0.0
    for k in range(donors):
        growth = _growth(_added(move, k), guest, donors)
        product *= growth
        total += growth
    side = 2.0 * radius * donors / total
    return move.dimensions * math.log(side * product) - move.log_density_of_marks(guest)


class SharedBirth(mpp.Kernel):
    """A birth between neighbouring clusters that keeps the centre of all their points, or the reverse.

    Attributes:
        donors: how many clusters give up points and move aside.
    """

    donors: int = Field(1, ge=1, le=8)

    def check(self, scene: mpp.SceneView) -> None:
        require_clusters(scene)

    @staticmethod
    def propose(move: mpp.Move, donors: int) -> float:
        is_birth = move.onward()
        ways = _choose_donors(move, donors)
        if move.void or not ways:
            return -math.inf
        radius = move.uniform(*RADII) * move.lengths[0] / math.sqrt(donors)
        # A cluster's expected points follow their prior as well as the data, so donors pay only a share.
        paid = move.uniform(LEAST_PAID, 1.0)
        power = max(move.uniform(-1.0, 1.0), 0.0)  # half of the moves keep the donors' widths
        if is_birth:
            guest = move.add()
            move.draw_marks(guest)
            _take_from_donors(move, guest, donors, paid, radius)
            middle = _middle(move, donors)
            if move.void or mpp.squared_distance(guest, middle) > radius**2:
                return -math.inf
            guests = len(move.near(middle, radius)) + 1
            ratio = _log_ratio_of_birth(move, guest, donors, radius) - math.log(guests)
            ratio += _widen(move, guest, donors, -power)
        else:
            near = move.near(_middle(move, donors), radius)
            if len(near) == 0:
                return -math.inf
            guest = near[move.integer(len(near))]
            move.remove(guest)
            ratio = math.log(len(near)) - _log_ratio_of_birth(move, guest, donors, radius)
            ratio += _widen(move, guest, donors, power)
            _give_to_donors(move, guest, donors, paid)
        back = _ways_back(move, donors)
        return ratio + math.log(ways / back) if back else -math.inf
