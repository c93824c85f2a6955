"""What a solver is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from mppkit.engine.tiles import Spread
from mppkit.parts import Part, SceneView


@dataclass(frozen=True)
class Record:
    """The draws and the result of one chain, as a `Worker` returns them.

    Each array of draws holds the warm-up first, and then at least one more draw.

    Attributes:
        variables: the draws for `posterior`, with `n_objects` and `energy` among them.
        stats: the draws for `sample_stats`, with `lp` and `temperature` among them.
        n_warmup: how many draws are tuning or cooling.
        objects: the chain's result as columns: the coordinates, the marks, `score` and any others.
        energy: the result's energy.
        axes: for an array with a second axis, that axis's name and labels.
        configurations: stored objects as records, by the index of their draw.
        backgrounds: the coefficients of the observations at those draws, end to end.
        calibrations: what a pilot run fixed of each observation, by its name.
        probes: (k, axes) fixed points, by which the mixing of the objects' positions is judged.
        distances: at each draw, the distance from each probe to the nearest object. Without `probes`, a
            signal's values at some of its data points.
        n_invalid: how many proposals were refused for a NaN or minus infinite energy.

    Example:
        >>> record = Record(
        ...     variables={"n_objects": np.array([1]), "energy": np.array([-2.0])},
        ...     stats={"lp": np.array([2.0]), "temperature": np.array([1.0])},
        ...     n_warmup=0,
        ...     objects={"x": np.array([0.5]), "y": np.array([0.5]), "score": np.array([2.0])},
        ...     energy=-2.0,
        ... )
        >>> record.n_invalid
        0
    """

    variables: Mapping[str, np.ndarray]
    stats: Mapping[str, np.ndarray]
    n_warmup: int
    objects: Mapping[str, np.ndarray]
    energy: float
    axes: Mapping[str, tuple[str, Sequence[str | int]]] = field(default_factory=dict)
    configurations: Mapping[int, np.ndarray] = field(default_factory=dict)
    backgrounds: Mapping[int, np.ndarray] = field(default_factory=dict)
    calibrations: Mapping[str, np.ndarray] = field(default_factory=dict)
    probes: np.ndarray | None = None
    distances: np.ndarray | None = None
    n_invalid: int = 0


class Worker(Protocol):
    """One chain of a solver, as `Solver.worker` returns it. Any class with these members will do.

    A run calls `advance` until `progress` is 1, and between calls may save the `state`. The result must not
    depend on where `advance` pauses. `Solver` has an example.
    """

    @property
    def progress(self) -> float:
        """The share of the work that is done, from 0 to 1. It is 1 only when the chain has finished."""

    def advance(self) -> None:
        """Work for about a tenth of a second. It may be called on any thread."""

    def state(self) -> dict[str, np.ndarray]:
        """Return all that `restore` needs, as arrays of numbers. It is called for each checkpoint."""

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a saved state. It is called on a new worker when a run is resumed."""

    def record(self) -> Record:
        """Return the draws so far. It is called when the run ends, even if it was interrupted."""


class Solver(Part, abstract=True):
    """The base class of solvers. A solver makes one `Worker` for each chain.

    The library supplies the threads, the checkpoints, the trace and the outputs. A subclass's fields are its
    keys in a model file.

    Attributes:
        mode: if "samples", the run's result is that of chain 0. If "cools", it is the lowest in energy.
        default_chains: the number of chains if the model gives none.
        infers: whether it samples parameters and smooth backgrounds.
        focuses: whether its warm-up learns where in an image each kernel is of use.

    Example:
        ```python
        class Greedy(mpp.Solver):
            mode = "cools"
            steps: int = 1000

            def worker(self, scene, seed, spread):
                return GreedyWorker(mpp.Chain(scene, seed).begin(), self.steps)  # your own `Worker`
        ```
    """

    kind = "solver"
    mode: ClassVar[Literal["samples", "cools"]] = "samples"
    default_chains: ClassVar[int] = 4
    infers: ClassVar[bool] = False
    focuses: ClassVar[bool] = False

    def for_scene(self, scene: SceneView) -> Self:
        """Return this solver with its automatic settings filled in. It is called before a run begins."""
        return self

    def stages(self) -> list[Self]:
        """Return the solvers of ever longer runs, each of which continues the last.

        They are run in turn, and the first that has mixed ends the run. By default there is only this one.
        """
        return [self]

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        """Return a new chain. It is called once for each chain, and again when a run is resumed.

        Args:
            scene: the model joined to its data.
            seed: the seed of this chain's random stream.
            spread: a `map` that may use several threads.
        """
        raise NotImplementedError
