"""Drawing marks anew from their distributions, which beats small steps where the data hardly measure them."""

import mppkit as mpp


class RedrawMarks(mpp.Kernel):
    """Draws one of an object's marks anew, and each of the others with a chance of one half.

    Unlike `fresh_marks`, it includes the amplitude and the width, and needs no signal.
    """

    @staticmethod
    def propose(move: mpp.Move) -> float:
        a = move.replace(move.pick())
        chosen = move.integer(len(move.marks))
        ratio = 0.0
        for k in range(len(move.marks)):
            if k == chosen or move.uniform() < 0.5:
                ratio += move.log_density_of_mark(a, k)
                move.draw_mark(a, k)
                ratio -= move.log_density_of_mark(a, k)
        return ratio
