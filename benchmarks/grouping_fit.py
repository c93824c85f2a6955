"""Fit the weights that tell figure from ground, and write them to the grouping model.

The photographs are every second one of bsds_figures, and some of BSDS500 with masks derived the same way.
The other half of bsds_figures is never read here.
"""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.io import loadmat
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import mppkit as mpp
from benchmarks.common import data_parser, some
from benchmarks.grouping import figures, iou, on_outline
from mppkit.models.grouping.figures import WEIGHTS, Figures
from mppkit.models.grouping.sides import lengths

# Model-selected: the photographs in which the derived mask is one salient object.
EXTRA = (
    "100075 100080 102061 104022 105019 105025 105053 106024 108070 108082 109053 112082 113016 113044 "
    "12084 123074 126039 143090 145014 147091 15004 159008 159045 16052 163014 163062 163085 172032 "
    "173036 19021 196073 210088 "
)


def largest(mask):
    labels, count = ndimage.label(mask)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else mask


def derived_mask(path):
    """What most annotators left when the regions that touch the frame are dropped."""
    regions = [truth["Segmentation"][0, 0] for truth in loadmat(path)["groundTruth"][0]]
    inner = [largest(~np.isin(r, np.r_[r[0], r[-1], r[:, 0], r[:, -1]])) for r in regions]
    return largest(np.mean(inner, axis=0) > 0.5)


def fit_contours(examples):
    """A softmax over each photograph's candidates, towards those that overlap the mask most."""
    names = list(examples[0][0].candidates[0].cues)
    tables = [np.array([list(c.cues.values()) for c in found.candidates]) for found, _ in examples]
    overlaps = [
        np.array([iou(c.inside, mask[::4, ::4]) for c in found.candidates]) for found, mask in examples
    ]
    unit = np.vstack(tables).std(axis=0)

    def loss(weights):
        fits = (
            softmax(15 * o) @ log_softmax(t @ (weights / unit)) for t, o in zip(tables, overlaps, strict=True)
        )
        return 0.3 * weights @ weights - sum(fits)

    return dict(zip(names, (minimize(loss, np.zeros(len(names))).x / unit).round(3).tolist(), strict=True))


def fit_logistic(cues, truth, weight=None):
    table = np.vstack([np.column_stack([cue.ravel() for cue in each.values()]) for each in cues])
    model = LogisticRegression(max_iter=500).fit(table, np.concatenate([t.ravel() for t in truth]), weight)
    values = np.r_[model.coef_[0], model.intercept_].round(3).tolist()
    return dict(zip([*cues[0], "constant"], values, strict=True))


def fit(examples):
    weights = {"contour": fit_contours(examples)}
    cells = [found.cell_cues(found.enclosed(weights)) for found, _ in examples]
    cells = [{name: cue[::4, ::4] for name, cue in each.items()} for each in cells]
    weights["cell"] = fit_logistic(cells, [mask[::8, ::8] for _, mask in examples])
    weights["edgel"] = fit_logistic(
        [found.edgel_cues(found.figure_map(weights)) for found, _ in examples],
        [on_outline(found.ends, mask) > lengths(found.ends) / 2 for found, mask in examples],
        np.concatenate([300 * lengths(found.ends) / lengths(found.ends).sum() for found, _ in examples]),
    )
    return weights


def training_set(data):
    paths = [next((data / "bsds500").glob(f"*/{name}.jpg")) for name in some(EXTRA.split())]
    extra = [(mpp.read_image(path), derived_mask(path.with_suffix(".mat"))) for path in paths]
    return [(Figures(image.pixels), mask) for image, mask in figures(data)[::2] + extra]


if __name__ == "__main__":
    parser = data_parser(__doc__)
    source = "python -m benchmarks.grouping_fit, on 42 photographs of BSDS500 (Arbelaez et al., 2011)"
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    fitted = fit(training_set(options.data))
    options.output.write_text(json.dumps({"source": source, "weights": fitted}, indent=1) + "\n", "utf-8")
