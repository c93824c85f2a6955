"""The `iclust` solver: information-based clustering of a fixed set of objects."""

import logging
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grouping.annealing import Search
from mppkit.models.grouping.ascent import Partition
from mppkit.models.grouping.edgels import Edgel
from mppkit.models.grouping.moves import padded
from mppkit.models.grouping.similarity import Similarity
from mppkit.parts import blaming

PAPER_TEMPERATURE = 1 / 25
DRAWS = 4  # the last iterations, which the trace keeps as its posterior
MAX_MEMBERSHIPS = 20_000_000
VARIABLES = "objective", "mean_similarity", "information", "effective_clusters"

log = logging.getLogger("mppkit")


class IclustSolver(mpp.Solver, mpp.Schedule):
    """Sorts a fixed set of objects into soft clusters, by information-based clustering (Iclust).

    It maximises the mean similarity within clusters, less the temperature times the information that the
    clusters hold about the objects. The model's energy must be made of `Similarity` terms. The objects are
    the model's `start` table or else, if its type is `Edgel`, the image's edgels.

    They gain the columns `cluster`, `membership`, `score`, and `membership_0` and so on for each cluster.
    Chains are restarts, and the best is the result.

    Attributes:
        clusters: The most clusters to use.
        start: The first temperature. By default it is 1.
        end: The final temperature. The lower it is, the harder the clusters are.
        steps: The number of temperatures.
        anneal: If True, begin with one cluster, and split clusters as they become unstable in the cooling.
            If False, begin from random memberships at `end`, as Bai et al. do.
        tolerance: Stop once the update would change no membership by more than this.
        max_iterations: The most steps to take at the final temperature.

    Example:
        ```python
        model = mpp.Model(Edgel(source="canny"), energy=Spread(order=3), solver=IclustSolver(clusters=3))
        clusters = mpp.sample(model, "photo.jpg").objects["cluster"]
        ```
    """

    type_name = "iclust"
    mode = "cools"
    default_chains = 2

    clusters: int = Field(4, ge=1, le=100)
    end: mpp.Positive = PAPER_TEMPERATURE
    steps: int = Field(11, ge=1, le=10_000)
    anneal: bool = True
    tolerance: mpp.Positive = 1e-10
    max_iterations: int = Field(5000, ge=1, le=1_000_000)

    def check(self, scene: mpp.SceneView) -> None:
        for term in scene.model.energy:
            if not isinstance(term, Similarity):
                raise mpp.InputError(f"it reads only similarities, and '{term.type_name}' is not one")
        if not scene.model.energy:
            raise mpp.InputError("it needs a similarity under 'energy', such as 'spread'")
        if scene.model.start is None and not isinstance(scene.model.object, Edgel):
            raise mpp.InputError(
                "it needs objects to group: the object type 'edgel', or a table under 'start'"
            )
        if scene.model.fixed is not None or scene.model.n is not None:
            raise mpp.InputError("it groups the objects that it is given, and takes neither 'fixed' nor 'n'")

    def for_scene(self, scene: mpp.SceneView) -> Self:
        return self.replace(start=self.start or max(1.0, self.end))

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        """Find the objects and the routes to their similarities, which all chains share."""
        objects = _objects(scene)
        count = len(objects["x"])
        if count * self.clusters > MAX_MEMBERSHIPS:
            raise mpp.InputError(f"objects times clusters may be at most {MAX_MEMBERSHIPS:,}")
        terms = []
        if count:
            for term in scene.model.energy:
                assert isinstance(term, Similarity)
                with blaming(term):
                    terms.append((term.weight, term.route(objects, scene, self.clusters)))
        return {"objects": objects, "terms": terms}

    def worker(
        self, scene: mpp.SceneView, seed: np.random.SeedSequence, spread: Callable[..., object]
    ) -> mpp.Worker:
        prepared = scene.prepared(self)
        objects = prepared["objects"]
        search = Search(
            terms=prepared["terms"],
            size=len(objects["x"]),
            clusters=self.clusters,
            temperatures=self.cooling().tolist(),
            seed=seed.generate_state(4).tolist(),
            anneal=self.anneal,
            tolerance=self.tolerance,
            max_steps=self.max_iterations,
        )
        return _Worker(search, objects, scene.statistic_names)


def _objects(scene: mpp.SceneView) -> dict[str, np.ndarray]:
    """Give the columns of the objects to group."""
    kind = scene.model.object
    if scene.model.start is None:
        assert isinstance(kind, Edgel)
        with blaming(kind):
            objects = kind.find(scene)
    else:
        objects = {name: np.asarray(column) for name, column in scene.model.start.items()}
    kind.record_layout.records(objects)  # refuses a table that lacks a mark
    for name, column in objects.items():
        if column.shape != objects["x"].shape:
            raise mpp.InputError(f"the column '{name}' needs one number for each object")
    if isinstance(kind, mpp.Segment):
        ends = kind.outline(objects).reshape(-1, 4).T
        objects |= dict(zip(kind.exported, ends, strict=True))
    return objects


class _Worker:
    """Keeps a row for each step that the search adopts. A checkpoint holds whole stages only."""

    def __init__(self, search: Search, objects: Mapping[str, np.ndarray], statistics: list[str]) -> None:
        self.search = search
        self.objects = objects
        self.names = ["temperature", "change", *VARIABLES, *statistics]
        self.rows: list[list[float]] = []
        self.n_settled = 0  # the rows of whole stages
        self.steps = search.steps()

    @property
    def progress(self) -> float:
        return self.search.stage / self.search.stages if self.search.size else 1.0

    def advance(self) -> None:
        stage = self.search.stage
        partition = next(self.steps, None)
        if self.search.stage > stage:
            self.n_settled = len(self.rows)
        if partition is not None:
            self.rows.append(_row(partition))

    def state(self) -> dict[str, np.ndarray]:
        rows = np.array(self.rows[: self.n_settled])
        return {"stage": np.array(self.search.stage), "logits": self.search.logits, "rows": rows}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.search.stage = int(state["stage"])
        self.search.logits = state["logits"]
        self.rows = state["rows"].tolist()
        self.n_settled = len(self.rows)

    def record(self) -> mpp.Record:
        search = self.search
        is_finished = self.progress == 1
        partition = search.current() if search.size else None
        rows = self._rows_to_record(partition)
        variables = dict(zip(self.names, np.transpose(rows), strict=True))
        temperature = variables.pop("temperature")
        change = variables.pop("change")
        objective = variables["objective"]
        converged = (change <= search.tolerance) & is_finished
        if is_finished and not converged[-1]:
            log.warning("An iclust chain stopped with memberships changing by %.1g.", change[-1])
        return mpp.Record(
            variables={"n_objects": np.full(len(rows), search.size), "energy": -objective, **variables},
            stats={
                "lp": objective / temperature,
                "error": np.full(len(rows), 0.0 if partition is None else float(partition.error)),
                "temperature": temperature,
                "change": change,
                "converged": converged.astype(float),
            },
            n_warmup=len(rows) - DRAWS,
            objects={**self.objects, **_cluster_columns(partition, search.clusters)},
            energy=-objective[-1],
        )

    def _rows_to_record(self, partition: Partition | None) -> list[list[float]]:
        """Give the rows so far, of which the last `DRAWS` are at the final temperature."""
        end = self.search.temperatures[-1]
        if partition is None:
            rows = [[end] + [0.0] * (len(self.names) - 1)]
        elif self.progress == 1:
            rows = self.rows
        else:
            rows = [*self.rows[: self.n_settled], _row(partition)]
        # A search that needed fewer steps at the end would have stayed where it was.
        n_at_end = sum(row[0] == end for row in rows[-DRAWS:])
        return rows + [rows[-1]] * (DRAWS - n_at_end)


def _row(partition: Partition) -> list[float]:
    """Give the values of a worker's `names`."""
    return [
        partition.temperature,
        partition.change,
        partition.objective,
        partition.similarity,
        partition.information,
        np.exp(partition.entropy),
        *partition.similarities,
    ]


def _cluster_columns(partition: Partition | None, clusters: int) -> dict[str, np.ndarray]:
    """Give the columns that a partition adds to the objects. Without objects there is no partition."""
    if partition is None:
        membership = np.zeros((clusters, 0))
        score = np.zeros(0)
    else:
        membership = np.exp(padded(partition.log_membership, clusters))
        own_cluster = partition.membership.argmax(axis=0)
        score = partition.affinity[own_cluster, np.arange(len(own_cluster))]
    columns = {"score": score, "cluster": membership.argmax(axis=0), "membership": membership.max(axis=0)}
    return columns | {f"membership_{k}": row for k, row in enumerate(membership)}
