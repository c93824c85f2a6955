"""Simulation-based calibration of each way of combining objects: python -m benchmarks.combining."""

from benchmarks.common import sized, some
from tests.combining import calibration, cells, domes, steps

DATA_SETS = sized(300, 2)

if __name__ == "__main__":
    signals = {"sum": domes(combine="sum", otherwise=None), "max": domes, "nearest": cells, "previous": steps}
    for name, signal in some(signals.items()):
        found = calibration(signal, DATA_SETS, between=sized(600, 10))
        print(f"{name}: " + ", ".join(f"{quantity} {p:.2f}" for quantity, p in found.items()), flush=True)
