"""`check` on planted faults and on sound models, and a user's Strauss beside the built-in one.

python -m benchmarks.check [faults] [built-in] [alarms] [strauss] [--seeds N] [--effort E]
"""

import argparse
import math
import time

import mppkit as mpp
from benchmarks.common import sized, some
from benchmarks.strauss import model as strauss_model
from mppkit.diagnostics.check import check_model
from mppkit.parts import registry
from tests import faults
from tests.models.gibbs_reference import CASES


@mpp.pair_term(reach="r")
def own_strauss(a, b, r=0.05):
    return mpp.distance(a, b) <= r


def sound_models() -> dict[str, mpp.Model]:
    square = {"x": [0, 1], "y": [0, 1]}
    models = {name: mpp.load_model(name) for name in registry.models()}
    for name, (energy, _) in CASES.items():
        types = len(beta) if isinstance(beta := energy[0]["beta"], list) else 1
        models[f"Gibbs: {name}"] = mpp.Model(mpp.Point(types=types), window=square, energy=energy)
    return models


def planted(options: argparse.Namespace) -> None:
    paper = faults.contour_paper(), "term 'disc_overlaps'", "stability"
    cases = {f"{name}, {d}-D": case for d in (1, 2, 3) for name, case in faults.planted(d).items()}
    for name, (model, part, test) in some((cases | {"the contour paper's energy": paper}).items()):
        report = check_model(model, effort=options.effort, progress=False)
        named = [(fault.part, fault.test) for fault in report.faults] == [(part, test)]
        print(f"| {name} | {test} | {part if named else f'MISSED: {report.faults}'} |", flush=True)


def built_in(options: argparse.Namespace) -> None:
    for name, model in some(sound_models().items()):
        started = time.process_time()
        report = check_model(model, effort=options.effort, progress=False)
        print(f"| {name} | {time.process_time() - started:.1f} s | {report.verdict} |", flush=True)
        for finding in report.findings:
            if finding.status in ("fault", "note") and finding.test != "image":
                print("   ", *finding)


def alarms(options: argparse.Namespace) -> None:
    """The sound models in turn, each time with a new seed."""
    models = [item for item in sound_models().items() if item[0] != "grouping"]
    count = 0
    for seed in range(options.first, options.first + options.seeds):
        name, model = models[seed % len(models)]
        if not (report := check_model(model, seed=seed, effort=options.effort, progress=False)):
            count += 1
            print(name, seed, report.faults, flush=True)
    print(f"{count} false alarms in {options.seeds} checks of {len(models)} models")


def strauss(options: argparse.Namespace) -> None:
    """The best of many short turns each, so that other work on the machine affects both alike."""
    for points in some([100, 1000, 100_000]):
        ours = strauss_model(points)
        theirs = ours.replace(energy=ours.energy[0] + math.log(2) * own_strauss)
        chains = [mpp.Chain(mpp.Scene(model), 1).advance(20 * points) for model in (ours, theirs)]
        best = [math.inf, math.inf]
        for turn in range(sized(30, 2)):
            started = time.process_time()
            chains[turn % 2].advance(500_000)
            best[turn % 2] = min(best[turn % 2], time.process_time() - started)
        rates = [f"{0.5 / seconds:.1f}M" for seconds in best]
        print(f"| {points:,} | {rates[0]} | {rates[1]} | {best[0] / best[1]:.2f} |", flush=True)


def main() -> None:
    parts = {"faults": planted, "built-in": built_in, "alarms": alarms, "strauss": strauss}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=sized(300, 1))
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--effort", type=float, default=sized(1.0, 0.1))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
