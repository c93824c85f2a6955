"""The structs that the compiled chain works on, and what their fields mean.

`bundles.py` makes most of them. Each is a `Bundle`, so Python and compiled code both see the fields as
attributes. A *slot* is an object's row in `move.objects`.
"""

from mppkit.compiler.bundle import Bundle, State


class Grid(Bundle):
    """The uniform grid that finds neighbours. Tuples have one member for each axis, x first.

    Attributes:
        low: the corner of its box.
        sides: the lengths of its box.
        per_unit: the number of cells in a unit of length.
        shape: the number of cells.
        periodic: whether opposite sides meet.
        links: for each slot the next slot in its cell, and then for each cell its first slot. -1 ends a list.
        first_head: where the cells' part of `links` begins.
        occupied: for each cell, 1 if it holds an object.
        cells: each slot's cell.
    """


class WindowBox(Bundle):
    """The box in which objects may change now, and whatever cuts it down.

    Attributes:
        low: its lowest corner, whose coordinates are also `xmin`, `ymin` and `zmin`.
        high: its highest corner, whose coordinates are also `xmax`, `ymax` and `zmax`.
        area: its length, area or volume.
        log_area: the log of `area`.
        shape_entry: the address of the entry that tests masks and polygons, or 0 for a plain box.
        shape_part: the address of that entry's bundle.
        asked: the position that the entry is to test.
    """


class MoveState(State):
    """The objects and the proposal that is being built. `Move` adds the methods that kernels call.

    Attributes:
        objects: the records. The first `n_fixed` hold still, and those up to `n_stored` are the
            configuration. The proposal's `n_added` new objects follow them.
        floats: the memory of `objects` as a table, for reading a field by its number.
        integers: the same table, for the fields that are integers.
        removed: the slots of the `n_removed` objects that the proposal takes out.
        found: copies of the `n_found` objects that have been picked or gathered.
        blank: one record, with which a new object starts.
        void: whether the proposal is impossible, whatever the kernel returns.
        heading: 1 or -1, the way that `Move.onward` falls. With 0 it tosses a coin.
        steered: whether the kernel has called `Move.onward`.
        stream: the state of the random generator.
        step: the kernel's tuned step factor.
        scratch: floats for a kernel to use within one proposal.
        marks: a row for each mark, which describes its distribution.
        all_marks: those rows, and then further ones for the other kinds of object.
        mark_rows: the row of `all_marks` for each kind and mark.
        kinds: the kinds' numbers. It is a tuple, so that their count is known when code is compiled.
        varying_marks: the marks whose density is not the same for every object.
        flat_log_density: the log density of all the other marks.
        window: a `WindowBox`.
        grid: a `Grid`.
        derive_entry: the address of the entry that derives an object's geometry, or 0.
        derive_part: the address of that entry's bundle.
        observations: a row for each of the `n_observations` terms that judge a whole move at once.
        request: what the entry that is being called is asked for.
        target: the slot, or other number, that the request is about.
        value: the value that the request is about.
        workspace: the address of the observation's scratch for this thread.
        probed: numbers for the probes to follow in the place of distances, if there are any.
        lengths: how far a typical object's signal spreads along each axis.
    """


class ChainState(State):
    """Everything that one chain's compiled code works on.

    Attributes:
        move: its `Move`.
        statistics: the terms' statistics, of which the first `n_unary` are remembered for each object.
        change: what the proposed move adds to each statistic.
        constants: what every object adds to each statistic, whatever it is.
        energy_weights: the weights that are divided by the temperature.
        reference_weights: the weights that are not.
        costs: the two together, at the present temperature.
        memory: for each slot, its unary statistics and then its neighbourhood totals.
        undo: the `n_undo` numbers of `memory` that the proposal has overwritten.
        unary: the entries of the terms of one object.
        interactions: the entries of the other terms.
        subject: the slot of the object whose removal or addition is being evaluated.
        sign: -1 for its removal, and 1 for its addition.
        n_gone: how many of the move's removals count as made by then.
        n_come: how many of its additions do.
        n_neighbours: how many objects lie within `shared_reach` of it. They are first in `move.found`.
        kernels: the kernels' entries.
        cumulative: the running sum of the kernels' chances.
        steps: each kernel's tuned step factor.
        tally: how often each kernel has been proposed, tried and accepted in this sweep.
        effort: an `Effort`.
        heading: the way that `Move.onward` falls. A refusal reverses it.
        fixed_count: whether moves that change the count are refused.
        crowd: the most neighbours that an object has had. The chain stops above `most_crowded`.
        n_invalid: how many proposals were refused for a number that was NaN or infinitely good.
    """


class Plan(State):
    """The draws that `step.run` is to make, how far it has come, and what it has recorded.

    Attributes:
        temperatures: one for each draw.
        sweep: the number of proposals in a draw.
        tune: the number of draws in the warm-up.
        stop: the draw before which to stop.
        budget: how many more proposals this call may make.
        draw: the present draw.
        done: how many of its proposals have been made.
        rows: a row of results for each draw, or none.
        probes: the positions whose distance to the nearest object is recorded.
        diagonal: the distance that is recorded when there is no object.
    """


class Question(Bundle):
    """What `queries.query` is to do with some objects, and its answers.

    Attributes:
        action: one of the constants in `queries`.
        objects: the records.
        until: for FILL, the count at which to stop.
        without: for each object, the index of a free one that it replaces. It may be empty.
        changes: for each object, the change of the statistics.
        allowed: for each object, whether it is in range.
    """
