"""Do a term's local changes add up to one energy?

The chain only ever adds up changes. They belong to a function of the configuration exactly if two
objects, added in either order, give the same total whatever is already there.
"""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.diagnostics.check.context import Context, seeded_chain
from mppkit.diagnostics.check.report import CheckResult

TOLERANCE = 1e-6
CLUSTERS = (1, 2, 3, 5, 8, 16, 32)


class _Fault(Exception):
    """Ends a term's tests at the first one that fails."""

    def __init__(self, test: str, message: str) -> None:
        super().__init__(message)
        self.test = test


def check_changes(context: Context, term: mpp.Term) -> Iterator[CheckResult]:
    test = _Test(context, term)
    part = context.label(term)
    try:
        count = test.alone()
        if isinstance(term, mpp.UnaryTerm):
            yield CheckResult(part, "changes", "ok", f"{count:,} objects give repeatable numbers")
            return
        pairs = sum(test.cluster(0, 64) for _ in range(context.times(4)))
        yield CheckResult(part, "symmetry", "ok", f"{pairs:,} pairs give the same in either order")
        pairs = sum(test.cluster(size, 20) for size in CLUSTERS * context.times(3))
    except _Fault as fault:
        yield CheckResult(part, fault.test, "fault", str(fault))
        return
    if test.interacted:
        yield CheckResult(part, "changes", "ok", f"{pairs:,} changes in clusters agree with recomputation")
    else:
        yield CheckResult(part, "changes", "note", "never exercised: no random objects interacted through it")


def _differ(first: np.ndarray, second: np.ndarray, scale: float) -> np.ndarray:
    return ~np.isclose(first, second, rtol=TOLERANCE, atol=TOLERANCE * scale, equal_nan=True).all(-1)


def _scale(values: np.ndarray) -> float:
    """Return a typical size of the values, which neither zeros nor a singularity can distort."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) + 1e-7 if sizes.size else 0.0


def _shown(first: np.ndarray, second: np.ndarray) -> tuple[str, str]:
    """Format the two values of the statistic that differs most."""
    with np.errstate(invalid="ignore"):
        k = np.nan_to_num(np.abs(first - second)).argmax()
    return f"{first[k] + 0.0:.7g}", f"{second[k] + 0.0:.7g}"


class _Test:
    """A chain whose only term is the one under test."""

    def __init__(self, context: Context, term: mpp.Term) -> None:
        self.context = context
        self.term = term
        self.interacted = False
        self.chain = seeded_chain(context.bare(energy=(term,)), context.random)
        self.empty = self.chain.storage.save()
        reach = context.scene.reach_of(term)
        self.reach = min(reach, context.side(context.scene.area)) if 0 < reach < math.inf else context.length

    def holding(self, objects: np.ndarray) -> mpp.Chain:
        """Make the chain hold just these objects."""
        self.chain.storage.restore(self.empty)
        return self.chain.insert(objects)

    def total(self, objects: np.ndarray) -> np.ndarray:
        """Compute the statistics from scratch, with the objects in a random order."""
        return np.array([*self.holding(self.context.random.permutation(objects)).statistics.values()])

    def adding(self, objects: np.ndarray) -> np.ndarray:
        """Return what each object would add to the statistics. NaN and minus infinity are faults."""
        changes = self.chain.adding(objects)
        gains_infinitely = self.chain.energies(changes, reference=True) == -math.inf
        wrong = np.isnan(changes).any(1) | gains_infinitely
        if wrong.any():
            k = wrong.argmax()
            value = "an energy of minus infinity" if gains_infinitely[k] else "NaN"
            message = f"it gives {value} for {self.context.describe(objects[k])}"
            others = self.chain.objects
            if len(others) == 1:
                message += f" beside {self.context.describe(others[0])}"
            elif len(others) > 1:
                message += f" among {len(others)} others"
            raise _Fault("changes", message)
        return changes

    def alone(self) -> int:
        """Test that single objects give repeatable numbers and are not changed, and return how many."""
        plain = self.context.anywhere(self.context.times(10_000))
        objects = np.concatenate([plain, self.context.within(plain, self.reach, len(plain))])
        first = self.adding(objects)
        second = self.adding(objects[::-1])[::-1]
        wrong = _differ(first, second, _scale(first))
        if wrong.any():
            k = wrong.argmax()
            once, again = _shown(first[k], second[k])
            message = f"it gives {once} and then {again} for one object: it must not write to its arrays"
            raise _Fault("changes", message)
        kept = self.holding(plain[:100]).objects
        for name in self.context.scene.model.object.record_layout.columns:
            if not np.array_equal(kept[name], plain[:100][name], equal_nan=True):
                raise _Fault("changes", f"it writes to its object's '{name}'; a term may only read it")
        return len(objects)

    def cluster(self, size: int, probes: int) -> int:
        """Test pairs of new objects among `size` others, and return how many."""
        context = self.context
        radius = self.reach * context.random.choice([0.3, 0.5, 0.8, 1.2])
        pool = context.within(context.anywhere(1), radius, 4 * (size + probes))
        pool, members = np.split(pool, [len(pool) * probes // (size + probes)])
        self.holding(members[:0])
        for k in range(len(members)):
            if len(self.chain.objects) < size and np.isfinite(self.adding(members[k : k + 1])).all():
                self.chain.insert(members[k : k + 1])
        members = self.chain.objects
        allowed = pool[np.isfinite(self.adding(pool)).all(1)]
        count = self._either_order(allowed[:probes])
        return count + self._without_each(members)

    def _either_order(self, probes: np.ndarray) -> int:
        """Test that each pair of probes adds the same in either order, and return the number of pairs."""
        count = len(probes)
        n_others = len(self.chain.objects)
        before = self.chain.storage.save()
        first = self.adding(probes)
        both = np.zeros((count, *first.shape))
        for k in range(count):
            self.chain.storage.restore(before)
            self.chain.insert(probes[k : k + 1])
            rest = np.arange(count) != k
            second = self.adding(probes[rest])
            both[k, rest] = first[k] + second
            self.interacted |= bool((second != first[rest]).any())
        wrong = _differ(both, both.swapaxes(0, 1), max(_scale(first), _scale(both)))
        if wrong.any():
            j, k = np.argwhere(wrong)[0]
            one, other = _shown(both[j, k], both[k, j])
            a = self.context.describe(probes[k])
            b = self.context.describe(probes[j])
            if isinstance(self.term, mpp.PairTerm) and not n_others:
                raise _Fault("symmetry", f"it is not symmetric: {one} for a={a}, b={b}, but {other} for b, a")
            raise _Fault(
                "changes" if n_others else "symmetry",
                f"its changes belong to no energy: adding two objects to {n_others} others gives {one} "
                f"in one order and {other} in the other. Count the change to each neighbour too",
            )
        return count * (count - 1) // 2

    def _without_each(self, members: np.ndarray) -> int:
        """Test a few removals against recomputation, and return how many."""
        whole = self.total(members)
        chosen = range(min(len(members), 3))
        local = self.holding(members).removing()
        for k in chosen:
            recomputed = self.total(np.delete(members, k)) - whole
            usable = np.isfinite([*recomputed, *local[k]]).all()
            if usable and _differ(local[k], recomputed, max(_scale(local), 1e-6 * np.abs(whole).max())):
                one, other = _shown(local[k], recomputed)
                message = (
                    f"removing one of {len(members)} objects changes it by {one}; recomputed, by {other}"
                )
                raise _Fault("changes", message)
        return len(chosen)
