"""The `iclust` solver: information-based clustering of a fixed set of objects."""

import logging
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grouping.annealing import Search
from mppkit.models.grouping.ascent import Partition
from mppkit.models.grouping.edgels import Edgel
from mppkit.models.grouping.moves import padded
from mppkit.models.grouping.similarity import Similarity
from mppkit.scene import blaming

PAPER_TEMPERATURE = 1 / 25
DRAWS = 4  # the last iterations, which the trace keeps as its posterior
MAX_MEMBERSHIPS = 20_000_000
VARIABLES = "objective", "mean_similarity", "information", "effective_clusters"

log = logging.getLogger("mppkit")


class IclustSolver(mpp.Solver, mpp.Schedule):
    """Soft clusters that maximise <s> - T I(C; i), by deterministic annealing down to T = `end`.

    The objects are the model's `start`, or else its edgels. With `anneal: false` it starts from random
    memberships at `end`, as in the paper. It stops once the paper's update would change no membership by
    more than `tolerance`.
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
        if others := [term.type_name for term in scene.model.energy if not isinstance(term, Similarity)]:
            raise mpp.InputError(f"it reads only similarities, and '{others[0]}' is not one")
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

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        """The objects and the routes to their similarities, which all chains share."""
        objects = _objects(scene)
        if len(objects["x"]) * self.clusters > MAX_MEMBERSHIPS:
            raise mpp.InputError(f"objects times clusters may be at most {MAX_MEMBERSHIPS:,}")
        terms = []
        for term in scene.model.energy if len(objects["x"]) else ():
            assert isinstance(term, Similarity)
            with blaming(term):
                terms.append((term.weight, term.route(objects, scene, self.clusters)))
        return {"objects": objects, "terms": terms}

    def worker(self, scene: mpp.SceneView, seed: np.random.SeedSequence, spread: Any) -> mpp.Worker:
        objects, terms = (scene.prepared(self)[name] for name in ("objects", "terms"))
        search = Search(
            terms,
            len(objects["x"]),
            self.clusters,
            self.cooling().tolist(),
            seed.generate_state(4).tolist(),
            self.anneal,
            self.tolerance,
            self.max_iterations,
        )
        return _Worker(search, objects, scene.statistic_names)


def _objects(scene: mpp.SceneView) -> dict[str, np.ndarray]:
    kind, start = scene.model.object, scene.model.start
    if start is None:
        assert isinstance(kind, Edgel)
        with blaming(kind):
            objects = kind.find(scene)
    else:
        objects = {name: np.asarray(column) for name, column in start.items()}
    kind.record_layout.records(objects)  # refuses a table that lacks a mark
    if odd := [name for name, column in objects.items() if column.shape != objects["x"].shape]:
        raise mpp.InputError(f"the column '{odd[0]}' needs one number for each object")
    if isinstance(kind, mpp.Segment):
        objects |= dict(zip(kind.exported, kind.outline(objects).reshape(-1, 4).T, strict=True))
    return objects


class _Worker:
    """Keeps a row for each step that the search adopts. A checkpoint holds whole stages only."""

    def __init__(self, search: Search, objects: Mapping[str, np.ndarray], statistics: list[str]) -> None:
        self.search, self.objects = search, objects
        self.names = ["temperature", "change", *VARIABLES, *statistics]
        self.rows: list[list[float]] = []
        self.settled = 0  # the rows of whole stages
        self.steps = search.steps()

    @property
    def progress(self) -> float:
        return self.search.stage / self.search.stages if self.search.size else 1.0

    def advance(self) -> None:
        stage = self.search.stage
        partition = next(self.steps, None)
        if self.search.stage > stage:
            self.settled = len(self.rows)
        if partition is not None:
            self.rows.append(_row(partition))

    def state(self) -> dict[str, np.ndarray]:
        rows = np.array(self.rows[: self.settled])
        return {"stage": np.array(self.search.stage), "logits": self.search.logits, "rows": rows}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.search.stage, self.search.logits = int(state["stage"]), state["logits"]
        self.rows, self.settled = state["rows"].tolist(), len(state["rows"])

    def record(self) -> mpp.Record:
        search, end = self.search, self.search.temperatures[-1]
        if search.size:
            partition = search.current()
            error = partition.error
            rows = self.rows if self.progress == 1 else [*self.rows[: self.settled], _row(partition)]
            membership = np.exp(padded(partition.log_membership, search.clusters))
            score = partition.affinity[partition.membership.argmax(axis=0), np.arange(search.size)]
        else:
            rows = [[end] + [0.0] * (len(self.names) - 1)]
            membership, score, error = np.zeros((search.clusters, 0)), np.zeros(0), 0.0
        # A search that needed fewer steps at the end would have stayed where it was.
        rows = rows + rows[-1:] * sum(row[0] != end for row in ([[np.nan]] * DRAWS + rows)[-DRAWS:])
        variables = dict(zip(self.names, np.transpose(rows), strict=True))
        stats = {name: variables.pop(name) for name in ("temperature", "change")}
        stats["converged"] = (stats["change"] <= search.tolerance) * float(self.progress == 1)
        if self.progress == 1 and not stats["converged"][-1]:
            log.warning("An iclust chain stopped with memberships changing by %.1g.", stats["change"][-1])
        objective = variables["objective"]
        found = {"score": score, "cluster": membership.argmax(axis=0), "membership": membership.max(axis=0)}
        return mpp.Record(
            variables={"n_objects": np.full(len(rows), search.size), "energy": -objective, **variables},
            stats={
                "lp": objective / stats["temperature"],
                "error": np.full(len(rows), float(error)),
                **stats,
            },
            n_warmup=len(rows) - DRAWS,
            objects={**self.objects, **found, **{f"membership_{k}": row for k, row in enumerate(membership)}},
            energy=-objective[-1],
        )


def _row(partition: Partition) -> list[float]:
    measures = partition.objective, partition.similarity, partition.information, np.exp(partition.entropy)
    return [partition.temperature, partition.change, *measures, *partition.similarities]
