"""Does a term's declared reach cut an interaction short?"""

import math

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult
from mppkit.errors import InputError
from mppkit.parts.view import sides_of

NEGLIGIBLE_ENERGY = 0.02
"""An endless tail may be cut off where it is below this."""


def check_reach(context: Context, term: mpp.Term) -> CheckResult:
    part = context.label(term)
    reach = context.scene.reach_of(term)
    by_design = CheckResult(part, "reach", "ok", f"it does not fade with distance, so {reach:g} is its range")
    farthest = math.hypot(*sides_of(context.scene.bounds))
    if reach >= farthest:
        return CheckResult(part, "reach", "ok", "it reaches across the window")
    try:
        distances, sizes, energies = _neglected(context, term, reach, farthest)
    except InputError:  # it relies on being shown near objects only
        return by_design
    if not sizes.any():
        return CheckResult(part, "reach", "ok", f"nothing beyond {reach:g}, in {len(sizes):,} tries")
    far = distances >= np.quantile(distances, 0.95)
    close = distances <= np.quantile(distances, 0.5)
    if not np.isfinite(sizes[far]).all() or sizes[far].max() >= 0.25 * sizes[close].max():
        return by_design
    # An interaction that ends has a definite reach. A tail only dwindles until rounding hides it.
    last = distances[sizes > 0].max()
    edge = sizes[distances >= last - 0.2 * (last - reach)].max()
    has_end = np.isinf(sizes).any() or (not sizes[far].any() and edge > 1e-5 * sizes.max())
    if not (has_end or energies.max() > NEGLIGIBLE_ENERGY):
        message = f"its tail beyond {reach:g} is left out: an energy of up to {energies.max():.2g} a pair"
        return CheckResult(part, "reach", "note", message)
    needed = last if has_end else distances[energies > NEGLIGIBLE_ENERGY].max()
    return CheckResult(
        part,
        "reach",
        "fault",
        f"its reach of {reach:g} is too short: objects {needed:.4g} apart still interact, "
        f"and an energy of up to {energies.max():.3g} is lost",
    )


def _neglected(context: Context, term: mpp.Term, reach: float, farthest: float) -> np.ndarray:
    """Compare a term with itself at unlimited reach, for objects that lie beyond the reach of tight groups.

    Returns three rows, with a column for each object: its distance, and the statistic and the energy missed.
    """
    plain = context.scene.model.window.model_copy(update={"periodic": False})
    short = seeded_chain(context.bare(energy=(term,), window=plain), context.random)
    long = seeded_chain(context.bare(energy=(term,), window=plain, reach=math.inf), context.random)
    empty = short.storage.save()
    unit = reach or 1e-3 * farthest
    rows = [np.zeros((3, 0))]
    group_sizes = (1,) * 6 if isinstance(term, mpp.PairTerm) else (1, 1, 1, 2, 3, 6)
    for size in group_sizes * context.times(25):
        centre = context.anywhere(1)
        group = context.within(centre, reach * context.random.choice([0.05, 0.45]), size)
        for chain in short, long:
            chain.storage.restore(empty)
        group = group[~np.isnan(short.adding(group)).any(1)]
        totals = [[*chain.insert(group).statistics.values()] for chain in (short, long)]
        if not len(group) or not np.isfinite(totals).all():
            continue
        beyond = unit * np.exp(context.random.uniform(math.log(1e-3), math.log(farthest / unit), 400))
        others = context.around(group[:1], reach + beyond)
        declared = short.adding(others)
        full = long.adding(others)
        rounding = 1e-10 * np.abs(totals).max()
        with np.errstate(invalid="ignore"):
            missed = np.where(np.isclose(full, declared, rtol=1e-9, atol=rounding), 0.0, full - declared)
        offsets = [others[axis][:, None] - group[axis] for axis in context.scene.model.object.axes]
        distances = np.linalg.norm(offsets, axis=0)
        nearest_missed = np.where(distances > reach, distances, np.inf).min(1)
        row = [nearest_missed, np.abs(missed).max(1), np.abs(long.energies(missed, reference=True))]
        is_usable = np.isfinite(declared).all(1) & np.isfinite(nearest_missed)
        rows.append(np.array(row)[:, is_usable])
    return np.hstack(rows)
