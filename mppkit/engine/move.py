"""What a kernel sees: the configuration, a random stream, and the proposal that it is building."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import call, flat, per_axis, place, position
from mppkit.engine.entries import DENSITY, DRAW, PREVIEW
from mppkit.engine.grid import Position, derive, gather
from mppkit.engine.observing import ask
from mppkit.engine.structs import MoveState
from mppkit.engine.window import contains
from mppkit.parts.record import ObjectRecord
from mppkit.space.marks import NO_CATEGORY

UNSIGNED_INDICES = True
MOST_CHANGED = 16
# The `kind` of a row of `move.marks`. A continuous mark is uniform, and a distributed one is not.
CONTINUOUS, PERIODIC, CATEGORICAL, DISTRIBUTED, ABSENT = range(5)


class Move(MoveState):
    """The first argument of a kernel's `propose`: the objects, random numbers, and the proposal being built.

    Its methods work in compiled code only. Marks are numbered from 0, in the order of the object type's
    `marks`.

    Attributes:
        step: this kernel's step factor, which the warm-up tunes.
        window: the box in which objects may change now, which may be one tile. It has the corners `low` and
            `high`, their coordinates `xmin`, `xmax` and so on, and `area` and `log_area`, which are a length
            on a line and a volume in three dimensions.
        void: whether the proposal is impossible, whatever the kernel returns. A kernel may set it.
        scratch: a 64 x 64 array of floats, for the kernel to use within one proposal.
        mark_log_density: the log density of any object's marks. It exists only if all marks are uniform.

    Example:
        ```python
        @mpp.kernel
        def hop(move, step=3.0):
            a = move.replace(move.pick())
            a.x += move.normal(0.0, step * move.step)
            return 0.0
        ```
    """

    @property
    def n(self) -> int:
        """How many objects could be picked, before this move."""
        return self.n_stored - self.n_fixed

    @property
    def dimensions(self) -> int:
        """The number of axes."""
        return len(self.grid.low)

    @property
    def first_mark(self) -> int:
        """The column of mark 0. A record holds the position, `slot`, the marks, and then derived values."""
        return len(self.grid.low) + 1

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A random number between `low` and `high`."""
        return _uniform(self, low, high)

    def integer(self, count: int) -> int:
        """A random one of 0, ..., count - 1."""
        return int(_next_uniform(self.stream) * count)

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> float:
        """A random number from a normal distribution."""
        while True:  # Marsaglia's polar method
            u = self.uniform(-1.0, 1.0)
            v = self.uniform(-1.0, 1.0)
            square = u * u + v * v
            if 0.0 < square < 1.0:
                return mean + sd * u * math.sqrt(-2.0 * math.log(square) / square)

    def anywhere(self) -> Position:
        """A random position, uniform on the box of `window`."""
        return per_axis(_uniform, self, self.window.low, self.window.high)

    def onward(self) -> bool:
        """Choose between a move (True) and its reverse (False). Use it for nothing else.

        It is a fair coin that falls as before until a move is refused. The chain then keeps its course rather
        than dithering, and is still exact: it is a lifted chain.
        """
        self.steered = True
        return self.heading > 0 if self.heading else self.uniform() < 0.5

    def pick(self) -> ObjectRecord:
        """An object chosen with probability 1 / n, for reading only. With none, the move is void."""
        self.void |= self.n == 0
        self.n_found += 1
        if self.n_found > len(self.found):
            raise ValueError("it picks too many objects in one proposal")
        self.found[self.n_found - 1] = self.objects[self.n_fixed + self.integer(self.n)]
        return self.found[self.n_found - 1]

    def can_pick(self, a: ObjectRecord) -> bool:
        """Whether `pick` could choose an object: not if it is fixed, or held still at a tile's edge."""
        return a.slot >= self.n_fixed

    def near(
        self, x: float | Position, y: float | None = None, z: float | None = None, radius: float | None = None
    ) -> Any:
        """The objects with centres within a radius, less those removed so far and without those added.

        The radius follows a position or its coordinates: `near(mpp.position(a), 2.0)`, `near(x, y, 2.0)`.
        """
        given = flat(x, y, z, radius)
        start = gather(self, given[:-1], given[-1], self.n_removed, 0)
        return self.found[start : self.n_found]

    def remove(self, a: ObjectRecord) -> None:
        """Propose that `a` goes. Removing a fixed object, or one object twice, voids the move."""
        if self.n_removed == MOST_CHANGED:
            raise ValueError("a move may remove at most 16 objects")
        self.void |= not self.n_fixed <= a.slot < self.n_stored
        for k in range(self.n_removed):
            self.void |= self.removed[k] == a.slot
        self.removed[self.n_removed] = a.slot
        self.n_removed += 1

    def add(self) -> ObjectRecord:
        """Propose a new object, and return it so that its position and marks can be set."""
        if self.n_added == MOST_CHANGED:
            raise ValueError("a move may add at most 16 objects")
        slot = self.n_stored + self.n_added
        self.n_added += 1
        self.objects[slot] = self.blank[0]
        self.objects[slot].slot = slot
        return self.objects[slot]

    def replace(self, a: ObjectRecord) -> ObjectRecord:
        """Propose that `a` gives way to a copy, and return the copy so that it can be changed."""
        self.remove(a)
        slot = self.add().slot
        self.objects[slot] = a
        self.objects[slot].slot = slot
        return self.objects[slot]

    def kind_of(self, a: ObjectRecord) -> int:
        """The number of an object's kind among the model's kinds: 0 if there is only one."""
        return _kind_at(self, a.slot)

    def has_mark(self, a: ObjectRecord, k: int) -> bool:
        """Whether an object's kind has mark k."""
        return not _is_absent(self, _mark_at(self, a.slot, k))

    def draw_marks(self, new: ObjectRecord) -> float:
        """Give a new object marks from their reference distribution, and return their log density."""
        for k in range(len(self.marks)):
            self.draw_mark(new, k)
        return self.log_density_of_marks(new)

    def draw_mark(self, new: ObjectRecord, k: int) -> None:
        """Draw mark k of a new object from its reference distribution, or empty it if its kind lacks it."""
        mark = _mark_at(self, new.slot, k)
        if mark.has_entry:
            self.request = DRAW
            value = call(mark.entry, self, mark.part)
        elif _is_absent(self, mark):
            value = mark.low
        else:
            value = self.uniform(mark.low, mark.high)
        if self.marks[k].kind == CATEGORICAL:
            self.integers[new.slot, self.first_mark + k] = int(value)
        else:
            self.floats[new.slot, self.first_mark + k] = value

    def log_density_of_marks(self, a: ObjectRecord) -> float:
        """The log density of an object's marks in their reference distribution."""
        return self.flat_log_density + varying_log_density(self, a.slot)

    def log_density_of_mark(self, a: ObjectRecord, k: int) -> float:
        """The log density of an object's mark k in its reference distribution."""
        return _log_density_at(self, a.slot, k)

    def preview(self, new: ObjectRecord) -> float:
        """Roughly what the log likelihood would gain from a new object, judged at its centre alone.

        Call `settle` on the object first.
        """
        gain = 0.0
        for k in range(self.n_observations):
            self.target = new.slot
            gain += ask(self, k, PREVIEW)
        return gain

    def nudge_mark(self, new: ObjectRecord, k: int, share: float) -> None:
        """Shift mark k of a new object by up to `share` of its range, or redraw a category. Symmetric."""
        mark = _mark_at(self, new.slot, k)
        if _is_absent(self, mark):
            self.void = True
        elif mark.kind == CATEGORICAL:
            self.integers[new.slot, self.first_mark + k] = self.integer(int(mark.high))
        else:
            self.floats[new.slot, self.first_mark + k] += self.uniform(-share, share) * (mark.high - mark.low)

    def settle(self, new: ObjectRecord) -> bool:
        """Wrap a new object's periodic values and derive its geometry. False if it is out of range.

        The chain does this after every proposal; a kernel calls it only to read the geometry sooner.
        """
        grid = self.grid
        if grid.periodic:
            place(new, per_axis(_wrap, position(new), grid.low, grid.sides))
        allowed = contains(self.window, position(new))
        for k in range(len(self.marks)):
            mark = _mark_at(self, new.slot, k)
            value = self.floats[new.slot, self.first_mark + k]
            if mark.kind == CATEGORICAL:
                value = self.integers[new.slot, self.first_mark + k] + 0.5
            elif mark.kind == PERIODIC:
                value = _wrap(value, mark.low, mark.high - mark.low)
                self.floats[new.slot, self.first_mark + k] = value
            if _is_absent(self, mark):
                allowed &= _is_empty(self, new.slot, k)
            elif mark.has_entry:
                allowed &= math.isfinite(_log_density_at(self, new.slot, k))
            else:
                allowed &= mark.low <= value <= mark.high
        if allowed:
            derive(self, new.slot)
        return allowed


def _kind_at(move: Move, slot: int) -> int:
    if len(move.kinds) == 1:  # which is known when the code is compiled
        return 0
    return min(max(move.integers[slot, move.first_mark], 0), len(move.kinds) - 1)


def _mark_at(move: Move, slot: int, k: int) -> Any:
    """The row that says how mark k is distributed for this object's kind."""
    if len(move.kinds) == 1:
        return move.marks[k]
    return move.all_marks[move.mark_rows[_kind_at(move, slot), k]]


def _value_at(move: Move, slot: int, k: int) -> float:
    if move.marks[k].kind == CATEGORICAL:
        return float(move.integers[slot, move.first_mark + k])
    return move.floats[slot, move.first_mark + k]


def _is_absent(move: Move, mark: Any) -> bool:
    return len(move.kinds) > 1 and mark.kind == ABSENT


def _is_empty(move: Move, slot: int, k: int) -> bool:
    """Whether mark k holds the value that stands for a mark that the object's kind lacks."""
    value = _value_at(move, slot, k)
    return value == NO_CATEGORY if move.marks[k].kind == CATEGORICAL else math.isnan(value)


def _log_density_at(move: Move, slot: int, k: int) -> float:
    mark = _mark_at(move, slot, k)
    if not mark.has_entry:
        return mark.log_density
    move.request = DENSITY
    move.value = _value_at(move, slot, k)
    return call(mark.entry, move, mark.part)


def varying_log_density(move: Move, slot: int) -> float:
    """The log density of those of an object's marks whose density is not the same for every object."""
    total = 0.0
    for k in range(len(move.varying_marks)):
        total += _log_density_at(move, slot, move.varying_marks[k])
    return total


def _uniform(move: Move, low: float, high: float) -> float:
    return low + (high - low) * _next_uniform(move.stream)


def _next_uniform(stream: np.ndarray) -> float:
    """One step of SFC64, on the very state of the chain's NumPy generator. A call into NumPy costs more."""
    a, b, c, counter = stream[0], stream[1], stream[2], stream[3]
    bits = a + b + counter
    stream[0] = b ^ (b >> np.uint64(11))
    stream[1] = c + (c << np.uint64(3))
    stream[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    stream[3] = counter + np.uint64(1)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def _wrap(value: float, low: float, period: float) -> float:
    if low <= value < low + period:
        return value
    value = low + (value - low) % period
    return low if value >= low + period else value  # rounding can land on the upper end
