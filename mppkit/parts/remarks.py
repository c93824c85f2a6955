"""What a part has to say about a finished run."""

from typing import Literal, NamedTuple


class Remark(NamedTuple):
    """A line for the closing summary, or a check for the verdict. The trace keeps it.

    Attributes:
        name: a word or two.
        measured: what was chosen or measured.
        about: `choice` for how the data were read, `model` for whether the model suits them, and `search`
            for whether the solver found what is there.
        problem, advice: what is wrong and what to change, or nothing if all is well.
        fails: whether the problem makes the result untrustworthy.
    """

    name: str
    measured: str
    about: Literal["choice", "model", "search"] = "choice"
    problem: str = ""
    advice: str = ""
    fails: bool = False

    def doubting(self, condition: object, problem: str, advice: str, fails: bool = False) -> "Remark":
        """This remark with a problem, if the condition holds and it has none yet."""
        if not condition or self.problem:
            return self
        return self._replace(problem=problem, advice=advice, fails=bool(fails))
