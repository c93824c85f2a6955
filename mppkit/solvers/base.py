"""What a solver is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from mppkit.engine.tiles import Spread
from mppkit.parts import Part, SceneView


@dataclass(frozen=True)
class Record:
    """What one chain has to show. Each array of draws holds the warm-up first, then at least one more.

    Attributes:
        variables: the draws for `posterior`, with `n_objects` and `energy` among them.
        stats: the draws for `sample_stats`, with `lp` and `temperature` among them.
        n_warmup: how many draws are tuning or cooling.
        objects: the chain's result as columns: the coordinates, the marks, `score` and any others.
        energy: the result's energy.
        axes: for an array with a second axis, that axis's name and labels.
        configurations: stored objects as records, by the index of their draw.
        backgrounds: the observations' own unknowns at those draws, end to end.
        calibrations: what a pilot run fixed of each observation, by its name.
        probes: (k, axes) fixed points, and `distances`, from each to the nearest object at each draw.
            Without the points, the distances are instead a signal's values at some of its own points.
        n_invalid: how many proposals were refused for a NaN or minus infinite energy.
    """

    variables: Mapping[str, np.ndarray]
    stats: Mapping[str, np.ndarray]
    n_warmup: int
    objects: Mapping[str, np.ndarray]
    energy: float
    axes: Mapping[str, tuple[str, Sequence[Any]]] = field(default_factory=dict)
    configurations: Mapping[int, np.ndarray] = field(default_factory=dict)
    backgrounds: Mapping[int, np.ndarray] = field(default_factory=dict)
    calibrations: Mapping[str, np.ndarray] = field(default_factory=dict)
    probes: np.ndarray | None = None
    distances: np.ndarray | None = None
    n_invalid: int = 0


class Worker(Protocol):
    """One chain of a solver. Its result must not depend on where `advance` pauses."""

    @property
    def progress(self) -> float:
        """From 0 to 1, and 1 only when it has finished."""

    def advance(self) -> None:
        """Work for a moment: a tenth of a second or so."""

    def state(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, as arrays of numbers."""

    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...

    def record(self) -> Record:
        """The draws so far. It is also called on a run that was interrupted."""


class Solver(Part, abstract=True):
    """Makes one `Worker` for each chain. Threads, checkpoints, the trace and the outputs are shared."""

    kind = "solver"
    mode: ClassVar[Literal["samples", "cools"]] = "samples"
    """The result is chain 0's when it samples, and the lowest in energy when it cools."""
    default_chains: ClassVar[int] = 4
    infers: ClassVar[bool] = False
    """Whether it samples parameters and smooth backgrounds."""
    focuses: ClassVar[bool] = False
    """Whether its warm-up learns where in an image each kernel is of use."""

    def for_scene(self, scene: SceneView) -> Self:
        """This solver with its automatic settings filled in."""
        return self

    def stages(self) -> list[Self]:
        """Ever longer runs, each of which continues the last. The first that has mixed ends the run."""
        return [self]

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        """A new chain. `spread` is a `map` that may use several threads."""
        raise NotImplementedError
