"""Cooling schedules."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.parts.spec import Spec

DEFAULT_COOLING = 100.0

Temperature = Annotated[float, Field(ge=1e-100, le=1e100)]


class Schedule(Spec):
    """A cooling schedule. Solvers that cool, such as `Anneal`, inherit these fields.

    Attributes:
        schedule: "geometric" falls by a constant factor, by default to a hundredth of the start.
            "logarithmic" is start / (1 + c log(1 + step)), with c = 1 unless `end` sets it.
        start: the first temperature.
        end: the final temperature.
        steps: the number of temperatures before the final one.

    Example:
        >>> Schedule(start=8, end=1, steps=3).cooling().round(3).tolist()
        [8.0, 4.0, 2.0, 1.0]
    """

    schedule: Literal["geometric", "logarithmic"] = "geometric"
    start: Temperature | None = None
    end: Temperature | None = None
    steps: int = Field(200, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _cools(self) -> Self:
        if self.start and self.end and self.end > self.start:
            raise ValueError(f"'end' ({self.end:g}) should not be above 'start' ({self.start:g})")
        return self

    def cooling(self) -> np.ndarray:
        """The temperature of each step, and then the final one."""
        if self.start is None:
            raise ValueError("the schedule has no start temperature yet")
        if self.schedule == "geometric":
            return np.geomspace(self.start, self.end or self.start / DEFAULT_COOLING, self.steps + 1)
        logs = np.log1p(np.arange(self.steps + 1))
        speed = (self.start / self.end - 1) / logs[-1] if self.end else 1
        return self.start / (1 + logs * speed)
