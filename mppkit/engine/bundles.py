"""The bundles that the compiled chain works on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle, State
from mppkit.engine.move import ABSENT, CATEGORICAL, CONTINUOUS, LAW, MOST_CHANGED, PERIODIC, Move
from mppkit.engine.observing import ROW
from mppkit.engine.window import new_window
from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import side_of, sides_of
from mppkit.space import Categorical, Mark, ends, is_flat
from mppkit.space.marks import absent_value, circle_of

CALLS = np.dtype([("entry", "i8"), ("part", "i8")], align=True)
_MARKS = np.dtype(
    [("kind", "i8"), ("low", "f8"), ("high", "f8"), ("log_density", "f8"), ("has_entry", "?"), *CALLS.descr],
    align=True,
)
UNDO = np.dtype([("slot", "i8"), ("column", "i8"), ("value", "f8")], align=True)
CELLS_PER_REACH = 2


def _new_grid(dimensions: int, periodic: bool) -> Bundle:
    return Bundle(
        **dict.fromkeys(("low", "sides", "per_unit"), (0.0,) * dimensions),
        shape=(0,) * dimensions,  # cells along each axis, x first
        first_head=0,
        periodic=periodic,
        links=np.zeros(0, np.int32),  # for each slot the next in its cell, and then for each cell the first
        occupied=np.zeros(0, np.uint8),
        cells=np.zeros(0, np.int32),  # each slot's cell
    )


def clear_grid(grid: Bundle, bounds: Bounds, reach: float, capacity: int) -> None:
    grid.low, grid.sides = bounds[::2], sides_of(bounds)
    most_cells, longest_first = min(16 * capacity, 2 * capacity + 100_000), sorted(grid.sides, reverse=True)
    # A box may be thinner than a cell, and then has more of them along its other axes.
    least = (side_of(math.prod(longest_first[:k]) / most_cells, k) for k in range(1, len(grid.sides) + 1))
    side = max(reach / CELLS_PER_REACH, *least)
    grid.shape = [max(int(length / side), 1) for length in grid.sides]
    grid.per_unit, count = np.divide(grid.shape, grid.sides), math.prod(grid.shape)
    grid.first_head, grid.links = capacity, np.full(capacity + count, -1, np.int32)
    grid.occupied = np.zeros(count + 8, np.uint8)  # it is read eight cells at a time
    grid.cells = np.empty(capacity, np.int32)


def _described(mark: Mark) -> tuple:
    low, high = ends(mark)
    if isinstance(mark, Categorical):
        form = CATEGORICAL
    elif circle_of(mark):
        form = PERIODIC
    else:
        form = CONTINUOUS if is_flat(mark) else LAW
    return form, low, high, -np.log(high - low or 1.0) if is_flat(mark) else 0.0, not is_flat(mark), 0, 0


def _mark_table(kind: Any) -> tuple[np.ndarray, np.ndarray]:
    """A row for each of `mark_laws` and for each mark that a kind lacks, and its number by kind and mark."""
    marks, laws, kinds = kind.marks(), kind.record_layout.mark_laws(), kind.record_layout.marks_of_kinds()
    table, rows = [*map(_described, laws)], np.tile(np.arange(len(marks)), (len(kinds), 1))
    for number, own in enumerate(kinds):
        for k, (name, mark) in enumerate(marks.items()):
            if name not in own:
                rows[number, k] = len(table)
                table.append((ABSENT, absent_value(mark), absent_value(mark), 0.0, False, 0, 0))
            elif number and own[name] != mark:
                rows[number, k] = laws.index(own[name], len(marks))
    return np.array(table, _MARKS), rows


def new_move(scene: SceneView) -> Move:
    kind = scene.model.object
    all_marks, mark_rows = _mark_table(kind)
    marks = all_marks[: mark_rows.shape[1]]
    varies = marks["has_entry"] | (mark_rows != mark_rows[0]).any(axis=0)
    laws, flat_log_density = np.flatnonzero(varies), float(marks["log_density"][~varies].sum())
    blank = np.zeros(1, kind.record_layout.dtype)
    for name, low in zip(kind.marks(), marks["low"], strict=True):
        blank[name] = low
    return Move(
        **dict.fromkeys(("n_stored", "n_fixed", "n_removed", "n_added", "n_found", "heading"), 0),
        steered=False,
        void=False,
        stream=np.zeros(4, np.uint64),
        step=1.0,
        objects=blank,
        floats=np.zeros((1, 1)),  # the same memory as `objects`, for marks by number
        integers=np.zeros((1, 1), np.int64),
        found=blank,
        blank=blank,
        removed=np.zeros(MOST_CHANGED, np.int64),
        scratch=np.zeros((64, 64)),  # for a kernel, within one proposal
        marks=marks,
        all_marks=all_marks,
        mark_rows=mark_rows,
        kinds=tuple(range(len(mark_rows))),
        laws=laws,
        flat_log_density=flat_log_density,
        # With a law there is no such constant, and a kernel that relied on it should not compile.
        **{} if len(laws) else {"mark_log_density": flat_log_density},
        window=new_window(scene),
        grid=_new_grid(scene.dimensions, scene.model.window.periodic),
        **dict.fromkeys(("derive_entry", "derive_part", "target", "request", "workspace"), 0),
        value=0.0,
        observations=np.zeros(0, ROW),
        n_observations=0,
        probed=np.zeros(0),
        lengths=np.zeros(3),  # how far a typical object's signal spreads along each axis
    )


def new_chain(scene: SceneView, shared: Mapping[str, Any]) -> Bundle:
    """A chain with no room for objects yet, and no parts."""
    kernels = scene.model.kernels or ()
    cumulative = np.cumsum([kernel.weight for kernel in kernels])
    n_statistics = len(shared["constants"])
    return State(
        move=new_move(scene),
        **dict.fromkeys(("subject", "n_neighbours", "n_gone", "n_come", "n_undo", "n_invalid"), 0),
        **shared,
        heading=1,
        sign=1.0,
        crowd=0,
        most_crowded=2**62,
        fixed_count=scene.model.n is not None,
        **dict.fromkeys(("unary", "interactions", "kernels"), np.zeros(0, CALLS)),
        **{name: np.zeros(n_statistics) for name in ("statistics", "change", "costs")},
        memory=np.zeros((0, 0)),  # for each object, its unary statistics and then its neighbourhood totals
        undo=np.zeros(0, UNDO),
        cumulative=cumulative / cumulative[-1],
        steps=np.ones(len(kernels)),
        tally=np.zeros((3, len(kernels)), np.int64),
    )
