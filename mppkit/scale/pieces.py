"""A run in pieces, which are a mosaic's tiles or a movie's blocks: solving, saving and joining them."""

import copy
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mppkit.common.convergence import MixingRule
from mppkit.observations import Datasets
from mppkit.outputs import Result
from mppkit.parts import Remark
from mppkit.runs.checkpoint import Arrays, Damaged, arrays_in, write_arrays
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.residuals import Residuals
from mppkit.runs.run import Run, remarks_on, run_facts
from mppkit.runs.stages import in_stages, mixing_rule
from mppkit.runs.trace import build_trace
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text
from mppkit.solvers import Record

log = logging.getLogger("mppkit")

At = tuple[int, ...]
MOST_DRAWS = 250
TOLERATED = 0.1  # the share of tiles or frames that may be in doubt


def piece_path(folder: Path, at: At) -> Path:
    return folder / f"{'-'.join(map(str, at))}.npz"


def saved_piece(folder: Path | None, at: At) -> Arrays | None:
    try:
        if folder and piece_path(folder, at).exists():
            with arrays_in(piece_path(folder, at)) as outcome:
                return dict(outcome)
    except Damaged as error:
        log.warning("%s; solving that tile again.", error)
    return None


def seed_at(model: Model, at: At) -> int:
    return int(np.random.SeedSequence(model.seed, spawn_key=at).generate_state(1)[0])


def solved(
    task: Callable[[Model, Any, Resources], Arrays],
    model: Model,
    places: Sequence[At],
    job_at: Callable[[At], Any],
    saved: Path | None,
    resources: Resources,
) -> Iterator[tuple[At, Arrays]]:
    """Each piece's outcome, saved or new. They come in order, so that sums do not depend on the threads."""
    todo = [at for at in places if saved_piece(saved, at) is None]
    early: dict[At, Arrays] = {}

    def report(share: float) -> None:
        resources.report(1 - len(todo) * (1 - share) / len(places))

    with Executor(model, resources) as executor:
        endings = executor.completed(task, map(job_at, todo), len(todo), report)
        for at in places:
            outcome = early.pop(at, None) or saved_piece(saved, at)
            while outcome is None:
                index, future = next(endings)
                early[todo[index]] = future.result()
                if saved:
                    write_arrays(piece_path(saved, todo[index]), future.result())
                outcome = early.pop(at, None)
            yield at, outcome


def sampled(scene: Scene, resources: Resources) -> list[Record]:
    """A piece is saved only whole, so Ctrl-C drops it."""
    records, complete = in_stages(scene, (), resources)
    if not complete:
        raise KeyboardInterrupt
    return records


def kept_count(scene: Scene) -> int:
    """Every piece keeps as many draws, however long it ran."""
    return min(getattr(scene.model.solver, "draws", MOST_DRAWS), MOST_DRAWS)


def kept_draws(scene: Scene, records: Sequence[Record]) -> np.ndarray:
    """Stored draws from all along the chains."""
    stored = np.array([draw for draw in sorted(records[0].configurations) if draw >= records[0].n_warmup])
    return stored[np.linspace(0, len(stored) - 1, kept_count(scene)).round().astype(int)]


def draws_of(scene: Scene, records: Sequence[Record]) -> dict[str, np.ndarray]:
    """The variables and the sampler's statistics, by chain and kept draw."""
    kept = kept_draws(scene, records)
    groups = {"posterior": [own.variables for own in records], "sample_stats": [own.stats for own in records]}
    return {
        f"{group}/{name}": np.array([np.asarray(chain[name])[kept] for chain in chains])
        for group, chains in groups.items()
        for name in chains[0]
    }


def on_mixing(rule: MixingRule) -> Remark:
    problem = "the chains did not mix" if rule.inferred_pass else "the parameters did not mix"
    return Remark("mixing", "", "search").doubting(
        not rule.is_met, problem, "raise solver.draws or solver.sweep", fails=True
    )


def checks(scene: Scene, records: Sequence[Record], result: Result) -> list[Remark]:
    """Those of a piece that is judged as a whole."""
    mixing = on_mixing(mixing_rule(scene, records))
    return [mixing, *Residuals(scene, records).judged(), *remarks_on(scene, records, result)]


def packed_remarks(by_unit: Sequence[Sequence[Remark]]) -> dict[str, np.ndarray]:
    """The checks of each tile or frame of a piece."""
    checked = [[remark for remark in remarks if remark.about != "choice"] for remarks in by_unit]
    return {"remarks": np.frombuffer(json.dumps(checked).encode(), np.uint8)}


def packed_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, np.ndarray]:
    """Labels are stored as JSON, which keeps their types and needs no pickle."""
    arrays = {}
    for stem, table in tables.items():
        for name, column in table.items():
            values = column.to_numpy()
            is_plain = values.dtype.kind in "biuf"
            arrays[f"table/{stem}/{name}"] = values if is_plain else np.array(column.to_json(orient="values"))
    return arrays


def _within(outcome: Arrays, prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): values for key, values in outcome.items() if key.startswith(prefix)}


def tables_in(outcome: Arrays) -> dict[str, pd.DataFrame]:
    columns = defaultdict[str, dict[str, Any]](dict)
    for key, values in _within(outcome, "table/").items():
        stem, _, name = key.partition("/")
        columns[stem][name] = values if values.ndim else json.loads(values.item())
    return {stem: pd.DataFrame(own) for stem, own in columns.items()}


def concatenated(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """An empty table has no say in the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


class Totals:
    """The pieces so far. Counts and energies add up, and all other draws are averaged."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._adding = {"n_objects", "energy", "lp", *scene.statistic_names}
        self._sums: dict[str, dict[str, np.ndarray]] = {}
        self._weight = 0.0
        self._tables = defaultdict[str, list[pd.DataFrame]](list)
        self._units = self._in_doubt = 0
        self._examples: dict[str, Remark] = {}
        self._problems = Counter[str]()

    def add(self, outcome: Arrays, weight: float) -> None:
        self._weight += weight
        for group in "posterior", "sample_stats":
            own = {
                name: values if name in self._adding else weight * values
                for name, values in _within(outcome, f"{group}/").items()
            }
            if group in self._sums:  # some pieces may have parameters that others lack
                own = {name: sums + own[name] for name, sums in self._sums[group].items() if name in own}
            self._sums[group] = own
        for stem, table in tables_in(outcome).items():
            self._tables[stem].append(table)
        for unit in json.loads(outcome["remarks"].tobytes()):
            self._note([Remark(*fields) for fields in unit])

    def _note(self, remarks: Sequence[Remark]) -> None:
        self._units += 1
        self._in_doubt += any(remark.fails for remark in remarks)
        self._problems.update({remark.name for remark in remarks if remark.problem})
        for remark in remarks:
            example = self._examples.get(remark.name, remark)
            self._examples[remark.name] = max(example, remark, key=lambda own: (own.fails, bool(own.problem)))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {stem: concatenated(tables) for stem, tables in self._tables.items()}

    def draws(self, group: str) -> dict[str, np.ndarray]:
        return {
            k: sums if k in self._adding else sums / self._weight for k, sums in self._sums[group].items()
        }

    def records(self, more: Mapping[str, np.ndarray]) -> list[Record]:
        """One for each chain, with `more` variables by chain and draw."""
        variables, stats = {**self.draws("posterior"), **more}, self.draws("sample_stats")
        return [
            Record(
                variables={name: values[chain] for name, values in variables.items()},
                stats={name: values[chain] for name, values in stats.items()},
                n_warmup=0,
                objects={},
                energy=energies[-1],
                axes={"acceptance": ("kernel", self._scene.kernel_names)},
            )
            for chain, energies in enumerate(variables["energy"])
        ]

    def remarks(self, units: str, advice: str) -> list[Remark]:
        """How many tiles or frames each check doubts, since the sums would hide what went wrong in a few."""
        most, remarks = TOLERATED * self._units, []
        for name, example in self._examples.items():
            count = self._problems[name]
            where = f"in {count} of {self._units} {units}"
            remarks.append(
                Remark(name, f"doubted {where}", example.about).doubting(
                    count, f"{where}, {example.problem}", example.advice, example.fails and count > most
                )
            )
        measured = f"{self._in_doubt} of {self._units} {units} in doubt"
        problem = f"{self._in_doubt} of {self._units} {units} are in doubt"
        whole = Remark(units, measured, "search")
        return [*remarks, whole.doubting(self._in_doubt, problem, advice, self._in_doubt > most)]


def without_data(scene: Scene, model: Model) -> Scene:
    """One piece's scene, made to describe the whole."""
    whole = copy.copy(scene)
    whole.model, whole.datasets, whole.image = model, Datasets(), None
    whole.priors = scene.priors
    return whole


def joined_run(
    whole: Scene,
    records: Sequence[Record],
    result: Result,
    image: Any,
    facts: Mapping[str, Any],
    remarks: Sequence[Remark],
) -> Run:
    model = model_text(whole.model)
    known = run_facts(whole, model, image, remarks) | {**facts, "has_data": 1}
    trace = build_trace(whole, records, known)
    return Run(trace, result, whole, model, backdrop=image)
