"""A run in pieces, which are a mosaic's tiles or a movie's blocks: solving, saving and joining them."""

import copy
import json
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mppkit.common.convergence import MixingRule
from mppkit.common.progress import Report
from mppkit.image import Image
from mppkit.observations import Datasets
from mppkit.outputs import Result
from mppkit.outputs.picture import Preview
from mppkit.parts import Remark
from mppkit.runs.checkpoint import Arrays, Damaged, arrays_in, write_arrays
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.finishing import remarks_on, run_facts
from mppkit.runs.residuals import Residuals
from mppkit.runs.run import Run
from mppkit.runs.stages import in_stages, mixing_rule
from mppkit.runs.stored_draws import stored_indices
from mppkit.runs.trace import build_trace
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text
from mppkit.solvers import Record

log = logging.getLogger("mppkit")

At = tuple[int, ...]
"""A piece's place among the pieces. A tile's is along [z, [y,]] x."""

Work = TypeVar("Work")
Outcome = TypeVar("Outcome")

MOST_DRAWS = 250
TOLERATED = 0.1  # the share of tiles or frames that may be in doubt


def _piece_path(folder: Path, at: At) -> Path:
    return folder / f"{'-'.join(map(str, at))}.npz"


def _read_piece(folder: Path, at: At) -> Arrays:
    with arrays_in(_piece_path(folder, at)) as outcome:
        return dict(outcome)


def save_piece(folder: Path | None, at: At, outcome: Arrays) -> None:
    """Keep a piece's outcome, if the run has a folder for them."""
    if folder:
        write_arrays(_piece_path(folder, at), outcome)


def saved_piece(folder: Path | None, at: At) -> Arrays | None:
    """The outcome that an earlier attempt saved, or None if it is missing or damaged."""
    try:
        if folder and _piece_path(folder, at).exists():
            return _read_piece(folder, at)
    except Damaged as error:
        log.warning("%s; solving that piece again.", error)
    return None


def seed_at(model: Model, at: At) -> int:
    """A piece's own seed, which depends only on the model's seed and on where the piece is."""
    return int(np.random.SeedSequence(model.seed, spawn_key=at).generate_state(1)[0])


def completed(
    executor: Executor,
    task: Callable[[Model, Work, Resources], Outcome],
    places: Sequence[At],
    job_at: Callable[[At], Work | None],
    report: Report = lambda share: None,
) -> Iterator[tuple[At, Outcome]]:
    """Run a task on each piece, and yield the outcomes as they end.

    `job_at` is called only when a worker is free, so it may read pixels. It returns None to skip a piece.
    """
    started = []

    def jobs() -> Iterator[Work]:
        for at in places:
            job = job_at(at)
            if job is not None:
                started.append(at)
                yield job

    for index, future in executor.completed(task, jobs(), len(places), report):
        yield started[index], future.result()


def solved(
    executor: Executor,
    task: Callable[[Model, Work, Resources], Arrays],
    places: Sequence[At],
    job_at: Callable[[At], Work | None],
    saved: Path | None,
    report: Report,
) -> Iterator[tuple[At, Arrays]]:
    """Like `completed`, but each outcome is kept in the folder `saved`, and none there is solved again.

    The outcomes come in the order of `places`, so that their sums do not depend on the threads.
    """
    todo = [at for at in places if saved_piece(saved, at) is None]
    on_disk = set(places) - set(todo)
    in_memory: dict[At, Arrays] = {}
    waiting = deque(places)

    def report_on_all(share: float) -> None:
        report(1 - len(todo) * (1 - share) / len(places))

    def next_in_order(are_all_done: bool) -> Iterator[tuple[At, Arrays]]:
        while waiting:
            at = waiting[0]
            if at in in_memory:
                yield at, in_memory.pop(at)
            elif saved and at in on_disk:
                yield at, _read_piece(saved, at)
            elif not are_all_done:  # once all are done, a piece with no outcome was skipped
                return
            waiting.popleft()

    for at, outcome in completed(executor, task, todo, job_at, report_on_all):
        save_piece(saved, at, outcome)
        in_memory[at] = outcome
        yield from next_in_order(are_all_done=False)
    yield from next_in_order(are_all_done=True)


def sampled(scene: Scene, resources: Resources) -> list[Record]:
    """Sample one piece. It is saved only whole, so Ctrl-C drops it."""
    records, complete = in_stages(scene, (), resources)
    if not complete:
        raise KeyboardInterrupt
    return records


def kept_count(scene: Scene) -> int:
    """The number of draws that every piece keeps, however long it ran."""
    return min(getattr(scene.model.solver, "draws", MOST_DRAWS), MOST_DRAWS)


def kept_draws(scene: Scene, records: Sequence[Record]) -> np.ndarray:
    """The indices of the kept draws, spread evenly over those that were stored after the warm-up."""
    stored = np.array(stored_indices(records[0]))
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
    """The check of whether a piece's chains mixed."""
    problem = "the chains did not mix" if rule.inferred_pass else "the parameters did not mix"
    return Remark("mixing", "", "search").doubting(
        not rule.is_met, problem, "raise solver.draws or solver.sweep", fails=True
    )


def checks(scene: Scene, records: Sequence[Record], result: Result) -> list[Remark]:
    """The checks of a piece that is judged as a whole."""
    mixing = on_mixing(mixing_rule(scene, records))
    return [mixing, *Residuals(scene, records).judged(), *remarks_on(scene, records, result)]


def packed_remarks(by_unit: Sequence[Sequence[Remark]]) -> dict[str, np.ndarray]:
    """Pack the checks of each tile or frame of a piece for its outcome."""
    checked = [[remark for remark in remarks if remark.about != "choice"] for remarks in by_unit]
    return {"remarks": np.frombuffer(json.dumps(checked).encode(), np.uint8)}


def packed_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, np.ndarray]:
    """Pack tables for a piece's outcome. Labels become JSON, which keeps their types without a pickle."""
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
    """Unpack what `packed_tables` packed."""
    columns: dict[str, dict[str, ArrayLike]] = defaultdict(dict)
    for key, values in _within(outcome, "table/").items():
        stem, _, name = key.partition("/")
        columns[stem][name] = values if values.ndim else json.loads(values.item())
    return {stem: pd.DataFrame(own) for stem, own in columns.items()}


def concatenated(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join tables, without letting an empty one decide the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


class Totals:
    """The sampled pieces so far. Counts and energies add up, and all other draws are averaged.

    Checks are counted by unit, which is a tile or a frame.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._additive = {"n_objects", "energy", "lp", *scene.statistic_names}
        self._sums: dict[str, dict[str, np.ndarray]] = {}
        self._weight = 0.0
        self._tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._units = 0
        self._in_doubt = 0
        self._worst: dict[str, Remark] = {}
        self._problems: Counter[str] = Counter()

    def add(self, outcome: Arrays, weight: float) -> None:
        """Add a piece, which has this weight in the averages."""
        self._weight += weight
        for group in "posterior", "sample_stats":
            own = {
                name: values if name in self._additive else weight * values
                for name, values in _within(outcome, f"{group}/").items()
            }
            if group in self._sums:  # some pieces may have parameters that others lack
                own = {name: sums + own[name] for name, sums in self._sums[group].items() if name in own}
            self._sums[group] = own
        for stem, table in tables_in(outcome).items():
            self._tables[stem].append(table)
        for unit in json.loads(outcome["remarks"].tobytes()):
            self._count_checks([Remark(*fields) for fields in unit])

    def _count_checks(self, remarks: Sequence[Remark]) -> None:
        self._units += 1
        if any(remark.fails for remark in remarks):
            self._in_doubt += 1
        self._problems.update({remark.name for remark in remarks if remark.problem})
        for remark in remarks:
            worst = self._worst.get(remark.name, remark)
            self._worst[remark.name] = max(worst, remark, key=lambda own: (own.fails, bool(own.problem)))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The rows of all the pieces, by the tables' stems."""
        return {stem: concatenated(tables) for stem, tables in self._tables.items()}

    def draws(self, group: str) -> dict[str, np.ndarray]:
        """The sums and averages of one of the trace's groups, by chain and draw."""
        return {
            name: sums if name in self._additive else sums / self._weight
            for name, sums in self._sums[group].items()
        }

    def records(self, more: Mapping[str, np.ndarray]) -> list[Record]:
        """A record for each chain. `more` holds further variables, by chain and draw."""
        variables = {**self.draws("posterior"), **more}
        stats = self.draws("sample_stats")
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
        tolerated = TOLERATED * self._units
        remarks = []
        for name, worst in self._worst.items():
            count = self._problems[name]
            where = f"in {count} of {self._units} {units}"
            remark = Remark(name, f"doubted {where}", worst.about)
            fails = worst.fails and count > tolerated
            remarks.append(remark.doubting(count, f"{where}, {worst.problem}", worst.advice, fails))
        share = f"{self._in_doubt} of {self._units} {units}"
        overall = Remark(units, f"{share} in doubt", "search")
        fails = self._in_doubt > tolerated
        return [*remarks, overall.doubting(self._in_doubt, f"{share} are in doubt", advice, fails)]


def without_data(scene: Scene, model: Model) -> Scene:
    """One piece's scene, made to describe the whole."""
    whole = copy.copy(scene)
    whole.model = model
    whole.datasets = Datasets()
    whole.image = None
    whole.priors = scene.priors
    return whole


def joined_run(
    whole: Scene,
    records: Sequence[Record],
    result: Result,
    image: Image | Preview,
    facts: Mapping[str, Any],
    remarks: Sequence[Remark],
) -> Run:
    """Make one run of the joined pieces. `image` is what its overlay is drawn on."""
    model = model_text(whole.model)
    known = run_facts(whole, model, image, remarks) | {**facts, "has_data": 1}
    trace = build_trace(whole, records, known)
    return Run(trace, result, whole, model, backdrop=image)
