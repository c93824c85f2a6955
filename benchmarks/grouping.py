"""Grouping and closing on photographs of one salient object: the paper's Table 1, and our defaults."""

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.draw import polygon2mask
from sklearn.cluster import SpectralClustering

import mppkit as mpp
from benchmarks.common import data_parser, images_in, timed
from mppkit.models import Iclust, closed_contours
from mppkit.models.grouping.routes import spread_route
from mppkit.models.grouping.sides import lengths

NEAR = 4  # pixels
ENDS = ["x0", "y0", "x1", "y1"]


def figures(data):
    paths = images_in(data / "bsds_figures", "*.jpg")
    return [(mpp.read_image(p), mpp.read_image(p.with_name(f"{p.stem}_mask.png")).grey > 0.5) for p in paths]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def outline(mask):
    return np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1]


def points_along(ends):
    share = (np.arange(16)[:, None, None] + 0.5) / 16
    return ends[:, :2] * (1 - share) + ends[:, 2:] * share


def on_outline(ends, mask):
    """The length of each edgel that is near the mask's outline."""
    return (KDTree(outline(mask)).query(points_along(ends))[0] <= NEAR).mean(axis=0) * lengths(ends)


def grouping_scores(ends, labels, mask):
    """The best cluster's precision, recall and beta, and the share of the outline that has an edgel."""
    on = np.bincount(labels, on_outline(ends, mask))
    precision, recall = on / np.bincount(labels, lengths(ends)).clip(1e-9), on / max(on.sum(), 1e-9)
    best = np.argmax(precision * recall)
    cover = (KDTree(points_along(ends).reshape(-1, 2)).query(outline(mask))[0] <= NEAR).mean()
    beta = np.sqrt(precision[best] * recall[best])
    return {"precision": precision[best], "recall": recall[best], "beta": beta, "cover": cover}


def closing_scores(segments, mask):
    polygons = closed_contours(segments).groupby("rank")
    overlaps = [iou(polygon2mask(mask.shape, np.c_[p.y, p.x]), mask) for _, p in polygons] or [0]
    return {"IoU of the first": overlaps[0], "IoU, better of two": max(overlaps)}


def edgels(image, source):
    """The edgels alone, in one cluster."""
    overrides = {"edgels": source, "clusters": 1, "energy": ["proximity"]}
    return mpp.sample("grouping", image, chains=1, seed=0, overrides=overrides, progress=False).objects


def table_1(image, mask):
    """The paper's three methods on its two grey values, with `boundaries` in the place of its pb edges."""
    found = edgels(image, "boundaries")
    grey, ends = found[["darker", "lighter"]].to_numpy(), found[ENDS].to_numpy()
    pairwise = spread_route(grey, 2, 1).expected(np.eye(len(grey))).clip(0)
    yield "no clustering", grouping_scores(ends, found["cluster"], mask)
    for k in (2, 3):
        ncut = SpectralClustering(k, affinity="precomputed", assign_labels="discretize", random_state=0)
        for name, labels in {
            "Ncut": ncut.fit_predict(pairwise + 1e-9),
            "Iclust, pairwise": Iclust(k, 2, random_state=0).fit_predict(grey),
            "Iclust, 3-feature": Iclust(k, 3, random_state=0).fit_predict(grey),
        }.items():
            yield f"{name}, {k} clusters", grouping_scores(ends, labels, mask)


def defaults(image, mask):
    run, seconds = timed(mpp.sample, "grouping", image, seed=0, progress=False)
    found, ends = run.objects, run.objects[ENDS].to_numpy()
    scores = grouping_scores(ends, found["cluster"], mask) | closing_scores(found, mask)
    yield "grouping", scores | {"CPU seconds": seconds}
    alone = grouping_scores(ends, np.zeros(len(ends), int), mask) | closing_scores(found[ENDS], mask)
    yield "its edgels, no clusters", alone


def closing(image, mask):
    for source in "canny", "boundaries", "contours":
        yield source, closing_scores(edgels(image, source), mask)


def main():
    experiments = {experiment.__name__: experiment for experiment in (table_1, defaults, closing)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=experiments)
    options = parser.parse_args()
    photographs = figures(options.data)
    for name in [options.only] if options.only else experiments:
        table = pd.DataFrame(
            {"method": method, "half": ("tuning", "held out")[index % 2], **scores}
            for index, photograph in enumerate(photographs)
            for method, scores in experiments[name](*photograph)
        )
        table = pd.concat([table.assign(half="all"), table])
        print(f"\n{name}\n{table.groupby(['half', 'method'], sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
