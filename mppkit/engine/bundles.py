"""Making the bundles that the compiled chain works on. `structs.py` says what their fields mean."""

import math
from typing import Any

import numpy as np

from mppkit.engine.effort import new_effort
from mppkit.engine.move import ABSENT, CATEGORICAL, CONTINUOUS, DISTRIBUTED, MOST_CHANGED, PERIODIC, Move
from mppkit.engine.observing import ROW
from mppkit.engine.structs import ChainState, Grid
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
_NO_CALL = 0, 0


def _new_grid(dimensions: int, periodic: bool) -> Grid:
    zeros = (0.0,) * dimensions
    return Grid(
        low=zeros,
        sides=zeros,
        per_unit=zeros,
        shape=(0,) * dimensions,
        first_head=0,
        periodic=periodic,
        links=np.zeros(0, np.int32),
        occupied=np.zeros(0, np.uint8),
        cells=np.zeros(0, np.int32),
    )


def clear_grid(grid: Grid, bounds: Bounds, reach: float, capacity: int) -> None:
    """Empty a grid, and lay it over a box for up to `capacity` objects."""
    grid.low = bounds[::2]
    grid.sides = sides_of(bounds)
    side = max(reach / CELLS_PER_REACH, _least_cell_side(grid.sides, capacity))
    grid.shape = [max(int(length / side), 1) for length in grid.sides]
    grid.per_unit = np.divide(grid.shape, grid.sides)
    n_cells = math.prod(grid.shape)
    grid.first_head = capacity
    grid.links = np.full(capacity + n_cells, -1, np.int32)
    grid.occupied = np.zeros(n_cells + 8, np.uint8)  # it is read eight cells at a time
    grid.cells = np.empty(capacity, np.int32)


def _least_cell_side(sides: tuple[float, ...], capacity: int) -> float:
    """The side below which there would be too many cells for so many objects."""
    most_cells = min(16 * capacity, 2 * capacity + 100_000)
    longest_first = sorted(sides, reverse=True)
    # A box may be thinner than a cell, and then has more of them along its other axes.
    return max(side_of(math.prod(longest_first[:k]) / most_cells, k) for k in range(1, len(sides) + 1))


def _mark_row(mark: Mark) -> tuple:
    """The row of `_MARKS` for a mark. Unless it is flat, an entry draws it and gives its density."""
    low, high = ends(mark)
    if isinstance(mark, Categorical):
        form = CATEGORICAL
    elif circle_of(mark):
        form = PERIODIC
    elif is_flat(mark):
        form = CONTINUOUS
    else:
        form = DISTRIBUTED
    has_entry = not is_flat(mark)
    log_density = 0.0 if has_entry else -np.log(high - low or 1.0)
    return form, low, high, log_density, has_entry, *_NO_CALL


def _absent_row(mark: Mark) -> tuple:
    """The row of `_MARKS` for a mark that a kind lacks."""
    return ABSENT, absent_value(mark), absent_value(mark), 0.0, False, *_NO_CALL


def _mark_table(object_type: Any) -> tuple[np.ndarray, np.ndarray]:
    """A move's `all_marks` and `mark_rows`."""
    marks = object_type.marks()
    distributions = object_type.record_layout.mark_distributions()
    marks_of_kinds = object_type.record_layout.marks_of_kinds()
    table = [_mark_row(distribution) for distribution in distributions]
    rows = np.tile(np.arange(len(marks)), (len(marks_of_kinds), 1))
    for kind, own_marks in enumerate(marks_of_kinds):
        for k, (name, mark) in enumerate(marks.items()):
            if name not in own_marks:
                rows[kind, k] = len(table)
                table.append(_absent_row(mark))
            elif kind > 0 and own_marks[name] != mark:
                rows[kind, k] = distributions.index(own_marks[name], len(marks))
    return np.array(table, _MARKS), rows


def new_move(scene: SceneView) -> Move:
    """A move with no room for objects yet, and no entries."""
    object_type = scene.model.object
    all_marks, mark_rows = _mark_table(object_type)
    marks = all_marks[: mark_rows.shape[1]]
    varies = marks["has_entry"] | (mark_rows != mark_rows[0]).any(axis=0)
    flat_log_density = float(marks["log_density"][~varies].sum())
    # If some density varies there is no such constant, and a kernel that relied on it should not compile.
    constant = {} if varies.any() else {"mark_log_density": flat_log_density}
    blank = np.zeros(1, object_type.record_layout.dtype)
    for name, low in zip(object_type.marks(), marks["low"], strict=True):
        blank[name] = low
    return Move(
        n_stored=0,
        n_fixed=0,
        n_removed=0,
        n_added=0,
        n_found=0,
        heading=0,
        steered=False,
        void=False,
        stream=np.zeros(4, np.uint64),
        step=1.0,
        objects=blank,
        floats=np.zeros((1, 1)),
        integers=np.zeros((1, 1), np.int64),
        found=blank,
        blank=blank,
        removed=np.zeros(MOST_CHANGED, np.int64),
        scratch=np.zeros((64, 64)),
        marks=marks,
        all_marks=all_marks,
        mark_rows=mark_rows,
        kinds=tuple(range(len(mark_rows))),
        varying_marks=np.flatnonzero(varies),
        flat_log_density=flat_log_density,
        **constant,
        window=new_window(scene),
        grid=_new_grid(scene.dimensions, scene.model.window.periodic),
        derive_entry=0,
        derive_part=0,
        target=0,
        request=0,
        workspace=0,
        value=0.0,
        observations=np.zeros(0, ROW),
        n_observations=0,
        probed=np.zeros(0),
        lengths=np.zeros(3),
    )


def new_chain(scene: SceneView, program: object | None = None) -> ChainState:
    """A chain with no room for objects yet, and no parts. It shares some fields with its `Program`.

    Without a program those are blank. The chain's type is the same, so entries can be compiled ahead for it.
    """
    shared: dict[str, Any] = {
        "n_unary": 0,
        "shared_reach": 0.0,
        "energy_weights": np.zeros(0),
        "reference_weights": np.zeros(0),
        "constants": np.zeros(0),
        "effort": new_effort(scene.region, 0.0, 0),
    }
    if program is not None:
        shared = {name: getattr(program, name) for name in shared}
    kernels = scene.model.kernels or ()
    cumulative = np.cumsum([kernel.weight for kernel in kernels])
    n_statistics = len(shared["constants"])
    return ChainState(
        move=new_move(scene),
        subject=0,
        n_neighbours=0,
        n_gone=0,
        n_come=0,
        n_undo=0,
        n_invalid=0,
        **shared,
        heading=1,
        sign=1.0,
        crowd=0,
        most_crowded=2**62,
        fixed_count=scene.model.n is not None,
        unary=np.zeros(0, CALLS),
        interactions=np.zeros(0, CALLS),
        kernels=np.zeros(0, CALLS),
        statistics=np.zeros(n_statistics),
        change=np.zeros(n_statistics),
        costs=np.zeros(n_statistics),
        memory=np.zeros((0, 0)),
        undo=np.zeros(0, UNDO),
        cumulative=cumulative / cumulative[-1],
        steps=np.ones(len(kernels)),
        tally=np.zeros((3, len(kernels)), np.int64),
    )
