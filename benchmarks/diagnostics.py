"""How often the verdict is right, and what diagnosing costs.

python -m benchmarks.diagnostics [verdicts] [tempering] [speed] [memory] [--seeds 20]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable

import numpy as np

import mppkit as mpp
from benchmarks.common import sized
from mppkit.diagnostics import diagnose
from tests import clutter
from tests.rivals import rivals, rivals_weight, second_type_leads


def _sample(
    model: mpp.Model | str, seed: int, image: object = None, chains: int | None = None, **solver: object
):
    overrides = {f"solver.{key}": value for key, value in solver.items()}
    return mpp.sample(model, image, seed=seed, chains=chains, overrides=overrides, threads=1, progress=False)


def _curves(seed: int, **solver: object) -> mpp.Run:
    return _sample("curves", seed, clutter.scene(seed, clutter.SHAPES[seed % 4], "medium")[0], **solver)


# Eight chains all fall into one of the rivals' modes, which no diagnostic could see, for 1 seed in 128.
SCENARIOS: dict[str, Callable[[int], mpp.Run]] = {
    "well mixed: strauss": lambda seed: _sample("strauss", seed),
    "well mixed: strauss, 200 draws": lambda seed: _sample("strauss", seed, draws=200),
    "well mixed: strauss, one chain": lambda seed: _sample("strauss", seed, chains=1),
    "well cooled: curves": _curves,
    "filling up: tune 0, sweep 1": lambda seed: _sample("strauss", seed, tune=0, sweep=1, draws=200),
    "filling up: tune 0, sweep 20": lambda seed: _sample("strauss", seed, tune=0, sweep=20),
    "stuck: rivals, 8 chains": lambda seed: _sample(rivals("mcmc"), seed, chains=8, draws=200, sweep=500),
    "too fast: curves, 5 steps": lambda seed: _curves(seed, steps=5),
    "too fast: curves, sweep 20": lambda seed: _curves(seed, sweep=20),
    "too fast: curves, sweep 100": lambda seed: _curves(seed, sweep=100),
}


def verdicts(seeds: int) -> None:
    for name, scenario in SCENARIOS.items():
        found = [diagnose(scenario(seed)) for seed in range(seeds)]
        reasons = Counter(verdict.problems[0].name for verdict in found if not verdict.trusted)
        print(f"{name:34} {seeds - reasons.total():2} of {seeds} pass; failed by {dict(reasons)}")


def tempering(seeds: int) -> None:
    print(f"the exact weight of the second mode is {rivals_weight():.3f}")
    for solver in "mcmc", "tempering":
        started = time.process_time()
        runs = [_sample(rivals(solver), seed, sweep=200) for seed in range(max(seeds // 4, 2))]
        weights = [second_type_leads(run).mean() for run in runs]
        print(
            f"{solver:10} {np.mean(weights):.3f} (sd {np.std(weights, ddof=1):.3f}),",
            f"{sum(diagnose(run).trusted for run in runs)} of {len(runs)} pass,",
            f"{(time.process_time() - started) / len(runs):.1f} s each",
        )


def _cpu_seconds(*arguments: str) -> float:
    times = []
    for _ in range(sized(3, 1)):
        before = sum(os.times()[2:4])
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        if done.returncode > 1 or "Traceback" in done.stderr:  # 1 is a verdict that fails
            raise RuntimeError(done.stderr)
        times.append(sum(os.times()[2:4]) - before)
    return min(times)


def speed(seeds: int) -> None:
    run = _sample("strauss", 0)
    diagnose(run)  # imports
    started = time.process_time()
    diagnose(run)
    print(f"the verdict on 4 x 1,000 draws: {1000 * (time.process_time() - started):.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        _sample("strauss", 0, draws=10_000, sweep=200).save(folder)
        ours, theirs = _cpu_seconds("-m", "mppkit", "diagnose", folder), _cpu_seconds("-c", "import arviz")
    print(f"diagnose, 4 x 10,000 draws: {ours:.2f} s, {ours / theirs:.2f} x `import arviz` ({theirs:.2f} s)")


def memory(seeds: int) -> None:
    _sample("strauss", 0, draws=10)
    for draws, sweep in (100, 1000), (100, 30_000), (10_000, 300):
        tracemalloc.start()
        run = _sample("strauss", 0, tune=0, draws=draws, sweep=sweep)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{draws} draws, sweep {sweep}: trace {run.trace.nbytes / 1e6:.2f} MB, peak {peak / 1e6:.2f} MB"
        )


def main() -> None:
    parts = {part.__name__: part for part in (verdicts, tempering, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=sized(20, 1))
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.seeds)


if __name__ == "__main__":
    main()
