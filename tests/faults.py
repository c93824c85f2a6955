"""Small models with one planted fault each, and their sound twins.

A parameter switches each fault on, so that all of them share a few compiled parts.
"""

import math
from functools import partial

import mppkit as mpp

Disc = mpp.object_type("planted_disc", radius=mpp.Uniform(2, 6))
SIDES = 600.0, 60.0, 32.0  # on a line, in the plane and in a volume
SOUND, N_FOR_N_PLUS_1, SKEWED_MARK, NO_MARK_DENSITY, SKEWED_PLACE, NO_DEATHS, WHOLE_AREA = range(7)
NO_JACOBIAN, DRIFT, CLAMPED, NEAREST_COUNT, STEERED = range(1, 6)
WRONG_INVERSE, WRONG_DENSITY = range(2, 4)
ASYMMETRIC, UNDEFINED, OUT_OF_BOUNDS = range(1, 4)


@mpp.kernel
def births(move, fault=SOUND):
    window = move.window
    area = SIDES[move.dimensions - 1] ** move.dimensions if fault == WHOLE_AREA else window.area
    marks = 0.0 if fault == NO_MARK_DENSITY else move.mark_log_density
    if move.uniform() < 0.5 and fault != NO_DEATHS:
        move.remove(move.pick())
        return math.log(move.n / area) + marks
    a, low, high = move.add(), move.marks[0].low, move.marks[0].high
    mpp.place(a, move.anywhere())
    if fault == SKEWED_PLACE:
        a.x = window.xmin + (window.xmax - window.xmin) * move.uniform() ** 1.2
    a.radius = low + (high - low) * move.uniform() ** (1.2 if fault == SKEWED_MARK else 1.0)
    return -math.log((max(move.n, 1) if fault == N_FOR_N_PLUS_1 else move.n + 1) / area) - marks


@mpp.kernel
def resize(move, fault=SOUND):
    """Scales the radius of a random object's random neighbour, itself included, and shifts it."""
    first = move.pick()
    near = move.near(mpp.position(first), 8.0 if fault == NEAREST_COUNT else 0.0)
    if len(near) == 0:
        return -math.inf
    a, stretch = move.replace(near[move.integer(len(near))]), move.uniform(-0.5, 0.5)
    if fault == STEERED and move.onward():
        stretch *= 2.0
    a.radius *= math.exp(stretch)
    a.x += move.uniform(-3.0, 3.3 if fault == DRIFT else 3.0)
    if fault == CLAMPED:
        a.x = min(max(a.x, move.window.xmin), move.window.xmax)
    return 0.0 if fault == NO_JACOBIAN else stretch


def draw(move, a, b):
    return move.normal(0.0, 0.3)


def log_density(move, a, b, u, fault=SOUND):
    return mpp.normal_log_density(u, 0.1 if fault == WRONG_DENSITY else 0.0, 0.3)


def log_jacobian(a, b, c, d, u, fault):
    return 0.0 if fault == NO_JACOBIAN else -u


@mpp.involution(objects=2, draw=draw, log_density=log_density, log_jacobian=log_jacobian, within=10.0)
def trade(a, b, c, d, u, fault):
    """One disc grows and its neighbour shrinks twice as fast, as they move apart."""
    c.radius, d.radius, d.x = a.radius * math.exp(u), b.radius * math.exp(-2 * u), b.x + 10 * u
    return u if fault == WRONG_INVERSE else -u


@mpp.pair_term(reach="limit")
def overlap(a, b, fault=SOUND, limit=12.0, table=(0.0, 0.0, 0.0, 0.0, 0.0)):
    depth = a.radius + b.radius - mpp.distance(a, b)
    if fault == UNDEFINED:
        return math.sqrt(depth)
    if fault == OUT_OF_BOUNDS:
        return table[int(a.radius)]
    return max(depth, 0.0) / (2 * a.radius if fault == ASYMMETRIC else a.radius + b.radius)


@mpp.local_term(reach=6.0)
def company(a, neighbours, most=math.inf):
    """With a finite `most`, this is Geyer's statistic without what the neighbours gain."""
    return min(len(neighbours), most)


def model(*terms, kernels=None, dimensions=2, **fields):
    side = SIDES[dimensions - 1]
    energy = [mpp.intensity(36 / side**dimensions), *terms]
    window = dict.fromkeys("xyz"[:dimensions], [0, side])
    return mpp.Model(Disc, **{"window": window, "energy": energy, "kernels": kernels} | fields)


def contour_paper():
    """The interaction energy of Huang, Sang and Tang, with the weights as printed."""
    energy = [
        {"type": "count", "weight": 20},
        {"type": "free_ends", "free": 220, "single": 40},
        {"type": "disc_overlaps", "attraction": -10_000, "repulsion": 10_000},
    ]
    window = {"x": [0, 100], "y": [0, 100]}
    return mpp.Model("segment", window=window, energy=energy, kernels=["birth_death"], solver="anneal")


BIRTHS, RESIZE, TRADE = "kernel 'births'", "kernel 'resize'", "kernel 'trade'"
OVERLAP, MIX, TILED = "term 'overlap'", "the mix of kernels", {"type": "mcmc", "tile": 30}


def planted(dimensions):
    """For each fault: the model, the guilty part, and the test that should find it."""
    plain = partial(model, dimensions=dimensions)

    def moved_by(kernel, **fields):
        return plain(kernels=["birth_death", kernel], **fields)

    return {
        "n for n + 1": (moved_by(births(fault=N_FOR_N_PLUS_1)), BIRTHS, "balance"),
        "a wrong mark density": (moved_by(births(fault=SKEWED_MARK)), BIRTHS, "balance"),
        "no mark density": (moved_by(births(fault=NO_MARK_DENSITY)), BIRTHS, "balance"),
        "a wrong density of positions": (moved_by(births(fault=SKEWED_PLACE)), BIRTHS, "balance"),
        "births without deaths": (moved_by(births(fault=NO_DEATHS)), BIRTHS, "round trip"),
        "the whole window's area in a tile": (
            moved_by(births(fault=WHOLE_AREA), solver=TILED),
            BIRTHS,
            "tiles",
        ),
        "a missing Jacobian": (moved_by(resize(fault=NO_JACOBIAN)), RESIZE, "balance"),
        "a step that drifts": (moved_by(resize(fault=DRIFT), n=20), RESIZE, "balance"),
        "a step clamped at the edge": (moved_by(resize(fault=CLAMPED)), RESIZE, "balance"),
        "no chance of choosing a neighbour": (moved_by(resize(fault=NEAREST_COUNT)), RESIZE, "balance"),
        "`onward` used as a plain coin": (moved_by(resize(fault=STEERED)), RESIZE, "balance"),
        "a wrong Jacobian in an involution": (moved_by(trade(fault=NO_JACOBIAN)), TRADE, "balance"),
        "a map that is not its own inverse": (moved_by(trade(fault=WRONG_INVERSE)), TRADE, "round trip"),
        "a density that is not the draw's": (moved_by(trade(fault=WRONG_DENSITY)), TRADE, "balance"),
        "a reach 4% too short": (plain(overlap(limit=11.5)), OVERLAP, "reach"),
        "an asymmetric pair term": (plain(overlap(fault=ASYMMETRIC)), OVERLAP, "symmetry"),
        "a term that gives NaN": (plain(overlap(fault=UNDEFINED)), OVERLAP, "changes"),
        "an index out of bounds": (plain(overlap(fault=OUT_OF_BOUNDS)), OVERLAP, "changes"),
        "a local change of no energy": (plain(company(most=2.0)), "term 'company'", "changes"),
        "attraction without a hard core": (plain(-0.01 * overlap), OVERLAP, "stability"),
        "a reward that nothing limits": (plain(-1 * mpp.count, solver="anneal"), "term 'count'", "minimum"),
        "no move that changes the count": (plain(kernels=["translate"]), MIX, "GNZ"),
        "no births but by chance": (plain(kernels=[births(weight=1e-9), "translate"]), MIX, "GNZ"),
        "no move that changes a mark": (plain(5 * overlap, kernels=["translate"], n=30), MIX, "GNZ"),
    }


def sound(dimensions):
    return model(3 * overlap, 0.2 * company, kernels=[births, resize, trade], dimensions=dimensions)
