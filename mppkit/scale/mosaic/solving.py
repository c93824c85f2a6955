"""From the tiles' outcomes to one run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mppkit.common.progress import Report
from mppkit.image import Raster
from mppkit.outputs import Result
from mppkit.outputs.picture import Preview
from mppkit.runs import folder as folders
from mppkit.runs.executor import completed
from mppkit.runs.identity import model_key
from mppkit.runs.run import Run
from mppkit.runs.trace import build_trace
from mppkit.sampling import seeded
from mppkit.scale.mosaic import layout, tile
from mppkit.scale.mosaic.crop import columns_of
from mppkit.scale.mosaic.found import Found
from mppkit.scale.mosaic.journal import Journal
from mppkit.scale.mosaic.outputs import apply_in_tiles
from mppkit.scale.mosaic.plan import At, Plan, check_tileable
from mppkit.scale.mosaic.survey import Survey
from mppkit.scene import Model, blaming
from mppkit.scene.modelfile import model_text
from mppkit.solvers import Record

SURVEY_SHARE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class TiledRun(Run):
    """A run whose image is not in memory."""

    _preview: Preview | None = None

    @property
    def _backdrop(self) -> Any:
        return self._preview, tuple(self.trace.attrs["bounds"])


def solve_all(
    model: Model,
    raster: Raster,
    output: Path | None,
    force: bool,
    threads: int | None,
    client: Any,
    report: Report,
) -> Run:
    check_tileable(model)
    with folders.claimed(output, force) if output else nullcontext():
        survey = Survey.of(raster, lambda share: report(SURVEY_SHARE * share))
        key = hashlib.sha256((model_key(model) + survey.digest).encode()).hexdigest()
        model = seeded(model if model.seed is not None else model.replace(seed=Journal.seed_in(output, key)))
        plan, journal = Plan(model, survey), Journal(output, key, model.seed)
        spread = partial(completed, client=client, threads=threads)
        found, totals = Found(plan), defaultdict[str, Any](int)
        for at, outcome in _outcomes(found, journal, spread, report):
            found.take(at, outcome)
            for name in outcome.keys() - {"objects", "scores", "rescored"}:
                totals[name] += outcome[name]
            totals["tiles"] += 1
        result = _result(found)
        for step in plan.scene.model.outputs or ():
            with blaming(step):
                result = (
                    apply_in_tiles(step, result, plan, spread)
                    if step.reads_image
                    else step.apply(result, plan.scene)
                )
        run = _run(plan, result, totals)
        if output:
            with folders.staged(output, force) as staging:
                run.write(staging)
            journal.discard()
        return run


def _outcomes(found: Found, journal: Journal, spread: Any, report: Report) -> Iterator[tuple[At, dict]]:
    """Each tile's outcome, in one order however they were run, so that sums round alike."""
    plan, done = found.plan, 0

    def overall(count: int, share: float) -> None:
        report(SURVEY_SHARE + (1 - SURVEY_SHARE) * (done + count * share) / len(plan.tiles))

    for tiles in layout.rounds(plan.tiles):
        outcomes = {at: journal.read(at) for at in tiles}
        todo, started = [at for at in tiles if outcomes[at] is None], list[At]()
        done += len(tiles) - len(todo)

        def jobs(todo: list[At] = todo, started: list[At] = started) -> Iterator[tile.Job]:
            for at in todo:
                if job := plan.job(at, found.near(at, plan.box(at, 4))):
                    started.append(at)
                    yield job

        with closing(
            spread(tile.solve, plan.model, jobs(), len(todo), report=partial(overall, len(todo)))
        ) as ends:
            for index, future in ends:
                outcomes[started[index]] = outcome = future.result()
                journal.write(started[index], outcome)
        done += len(todo)
        yield from ((at, outcome) for at, outcome in outcomes.items() if outcome)


def _result(found: Found) -> Result:
    kind, pinned = found.plan.model.object, found.plan.pinned
    columns = columns_of(kind, np.concatenate([*found.objects.values(), pinned]))
    columns["score"] = np.concatenate([*found.scores.values(), np.full(len(pinned), np.nan)])
    if found.plan.scene.model.fixed is not None:
        columns["fixed"] = np.arange(len(columns["x"])) >= len(columns["x"]) - len(pinned)
    return Result(pd.DataFrame(columns), kind.geometry, kind.outline(columns))


def _run(plan: Plan, result: Result, totals: dict[str, Any]) -> Run:
    """Chain k of the trace is the sum of every tile's chain k."""
    scene, solver = plan.scene, plan.solver
    temperatures = solver.temperatures()
    zeros = np.zeros((scene.model.chains or 1, len(temperatures)))
    draws = {
        name: zeros + totals[f"draws/{name}"] for name in ("n_objects", "energy", *scene.statistic_names)
    }
    draws["n_objects"] = np.rint(draws["n_objects"]).astype(int)
    acceptance = (np.dstack([zeros] * len(plan.kernel_names)) + totals["acceptance"]) / max(
        totals["tiles"], 1
    )
    records = [
        Record(
            variables={name: values[chain] for name, values in draws.items()},
            stats={"lp": lp, "temperature": temperatures, "acceptance": acceptance[chain]},
            n_warmup=len(temperatures) - solver.draws,
            objects={},
            energy=draws["energy"][chain, -1],
            axes={"acceptance": ("kernel", plan.kernel_names)},
        )
        for chain, lp in enumerate(zeros + totals["draws/lp"])
    ]
    records[0] = replace(records[0], n_invalid=int(totals["n_invalid"]))
    text = model_text(scene.model)
    facts = {
        "seed": scene.model.seed,
        "model": text.text,
        "complete": 1,
        "result_chain": 0,
        "image_digest": plan.survey.digest,
        "image_shape": np.array(plan.shape),
        "n_tiles": len(plan.tiles),
    }
    return TiledRun(build_trace(scene, records, facts), result, scene, text, _preview=plan.survey.preview)
