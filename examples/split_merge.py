"""A kernel that splits one disc into two with the same total area and centre of mass, or merges two."""

import math

import mppkit as mpp


def draw(move, a, spread=4.0):
    """Draw the offset between the two new discs, and the first disc's share of the area."""
    return move.normal(0.0, spread), move.normal(0.0, spread), move.uniform(0.2, 0.8)


def log_density(move, a, u, spread):
    dx, dy, share = u
    step = mpp.normal_log_density(dx, 0.0, spread) + mpp.normal_log_density(dy, 0.0, spread)
    return step + mpp.uniform_log_density(share, 0.2, 0.8)


def merge(b, c, a):
    """Set `a`, and return the draw that would split it into `b` and `c`."""
    a.radius = math.hypot(b.radius, c.radius)
    share = (b.radius / a.radius) ** 2
    a.x = share * b.x + (1 - share) * c.x
    a.y = share * b.y + (1 - share) * c.y
    return b.x - c.x, b.y - c.y, share


@mpp.bijection(takes=1, gives=2, inverse=merge, draw=draw, log_density=log_density, within=16.0)
def split_cells(a, b, c, u):
    """Split a disc in two, or merge two discs that are `within` this distance."""
    dx, dy, share = u
    b.x = a.x + (1 - share) * dx
    b.y = a.y + (1 - share) * dy
    b.radius = a.radius * math.sqrt(share)
    c.x = a.x - share * dx
    c.y = a.y - share * dy
    c.radius = a.radius * math.sqrt(1 - share)
