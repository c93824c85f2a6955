"""Ground truth on disk."""

from pathlib import Path

import numpy as np


def read_truth(path: Path) -> list[np.ndarray]:
    """One array per annotator."""
    from scipy.io import loadmat

    return [entry["Boundaries"][0, 0] for entry in loadmat(path)["groundTruth"][0]]
