"""Turning an object into one of another kind."""

from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.parts import SceneView
from mppkit.parts.record import ObjectRecord

KEEPS = 0.75  # the share of moves that keep the shared marks. The rest serve ranges that hardly overlap


class ChangeKind(Kernel):
    """Gives an object another kind, where it lies.

    Marks that both kinds have are mostly kept, and the rest are drawn afresh. A model with several kinds of
    object has this kernel by default.

    Example:
        >>> ChangeKind(weight=4).weight
        4.0
    """

    def check(self, scene: SceneView) -> None:
        if len(scene.model.object.record_layout.each_kind()) < 2:
            raise InputError("it needs several kinds of object")

    @staticmethod
    def propose(move: Move) -> float:
        old = move.pick()
        new = as_another_kind(move, old)
        return change_marks(move, old, new, move.uniform() < KEEPS, -1, -1)


def as_another_kind(move: Move, a: ObjectRecord) -> ObjectRecord:
    """Replace an object by a copy of any other kind, each as likely. `change_marks` must follow."""
    new = move.replace(a)
    n_kinds = len(move.kinds)
    move.integers[new.slot, move.first_mark] = (move.kind_of(a) + 1 + move.integer(n_kinds - 1)) % n_kinds
    return new


def change_marks(
    move: Move, old: ObjectRecord, new: ObjectRecord, keeps: bool, source: int, target: int
) -> float:
    """Draw the new object's marks, except the shared ones if it `keeps` them. Returns the log ratio.

    The caller sets its mark `target` from the old one's `source`, unless those are -1.
    """
    ratio = 0.0
    for k in range(1, len(move.marks)):  # mark 0 is the kind
        if keeps and move.has_mark(old, k) and move.has_mark(new, k) and k != source and k != target:
            continue
        if k != source:
            ratio += move.log_density_of_mark(old, k)
        if k != target:
            move.draw_mark(new, k)
            ratio -= move.log_density_of_mark(new, k)
    return ratio
