"""Simulation-based calibration of each way of combining objects: python -m benchmarks.combining."""

from tests.combining import calibration, cells, domes, steps

DATA_SETS = 300

if __name__ == "__main__":
    signals = {"sum": domes(combine="sum", otherwise=None), "max": domes, "nearest": cells, "previous": steps}
    for name, signal in signals.items():
        found = calibration(signal, DATA_SETS, between=600)
        print(f"{name}: " + ", ".join(f"{quantity} {p:.2f}" for quantity, p in found.items()), flush=True)
