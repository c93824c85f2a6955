"""Marks drawn anew from their law. Where that is narrower than the data's say, steps would be far slower."""

import mppkit as mpp


class RedrawMarks(mpp.Kernel):
    """Draws each of one object's marks anew from its law, with a chance of one half."""

    @staticmethod
    def propose(move: mpp.Move) -> float:
        a = move.replace(move.pick())
        before = move.log_density_of_marks(a)
        for k in range(len(move.marks)):
            if move.uniform() < 0.5:
                move.draw_mark(a, k)
        return before - move.log_density_of_marks(a)
