"""What a part, or one of the verdict's checks, has to say about a finished run."""

from typing import Literal, NamedTuple


class Remark(NamedTuple):
    """A choice that was made for a run, or the outcome of a check on it.

    A part's `remarks` method yields these, and the trace keeps them. Choices are printed when the run ends.
    Checks join the `findings` of the verdict, which are remarks too.

    Attributes:
        name: a word or two that names the choice or the check.
        measured: what was chosen or measured.
        about: `choice` for how the data were read, `model` for whether the model suits them, and `search`
            for whether the solver found what is there.
        problem: what is wrong, or an empty string if all is well.
        advice: what to change if there is a problem.
        fails: whether the problem makes the result untrustworthy. Otherwise it is only a note.

    Example:
        >>> radius = 40
        >>> remark = Remark("size", f"the radius is {radius}", about="model")
        >>> remark.status
        'ok'
        >>> remark = remark.doubting(radius > 30, "the objects are too large", "shrink the image")
        >>> remark.status
        'note'
        >>> print(remark)
        The objects are too large: shrink the image.
    """

    name: str
    measured: str
    about: Literal["choice", "model", "search"] = "choice"
    problem: str = ""
    advice: str = ""
    fails: bool = False

    @property
    def status(self) -> Literal["ok", "note", "FAIL"]:
        """`ok` if there is no problem, `FAIL` if it counts against the run, and otherwise `note`."""
        if not self.problem:
            return "ok"
        return "FAIL" if self.fails else "note"

    def doubting(self, condition: object, problem: str, advice: str, fails: bool = False) -> "Remark":
        """Return this remark with a problem, if the condition holds and it has no problem yet.

        Calls can be chained. The first problem is the one that stays, so put the gravest first.

        Args:
            condition: whether there is a problem.
            problem: what is wrong, as a clause in lower case.
            advice: what to change, as a clause in lower case.
            fails: whether the problem makes the result untrustworthy.
        """
        if not condition or self.problem:
            return self
        return self._replace(problem=problem, advice=advice, fails=bool(fails))

    def __str__(self) -> str:
        """The problem and the advice as a sentence or, if all is well, what was measured."""
        if not self.problem:
            return f"{self.name}: {self.measured}"
        return f"{self.problem[:1].upper()}{self.problem[1:]}: {self.advice}."
