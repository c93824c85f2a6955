"""With no energy, every kernel must leave the Poisson process as it is."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import mppkit as mpp
from mppkit.models import BlobBirth, BlobContrast, Disc, Ellipse, Rectangle, SplitMerge
from tests.laws import LIMIT, z_score

SIDE, COUNT = 160, 500
ELLIPSE = Ellipse(radius=(2, 6), aspect=(1, 3))
split_merge, blob_birth = SplitMerge.propose, BlobBirth.propose


class BiasedSplitMerge(SplitMerge):
    @staticmethod
    def propose(move, free, largest):
        return split_merge(move, free, largest) + 0.3 * (move.n_added - move.n_removed)


class BiasedBlobBirth(BlobBirth):
    @staticmethod
    def propose(move, births, radii, zoom, free):
        return blob_birth(move, births, radii, zoom, free) + 0.3 * (move.n_added - move.n_removed)


def summary(a):
    pairs = KDTree(np.column_stack([a["x"], a["y"]])).query_pairs(5, output_type="ndarray")
    return len(a), len(pairs), a["radius"].sum(), a["aspect"].sum(), np.cos(2 * a["angle"]).sum()


def drift(kind, kernel):
    """How far the kernel alone moves exact Poisson samples on average, in standard errors."""
    y, x = np.mgrid[:SIDE, :SIDE] % 16
    image = (np.hypot(x - 6, y - 8) < 4).astype(float)
    energy = mpp.intensity(COUNT / SIDE**2) + BlobContrast(weight=0)
    scene, random = (
        mpp.Scene(mpp.Model(kind, energy=energy, kernels=[kernel]), image),
        np.random.default_rng(1),
    )
    changes = []
    for seed in range(50):
        chain = mpp.Chain(scene, seed).insert(scene.random_objects(random.poisson(COUNT), random))
        before = summary(chain.objects)
        changes.append(np.subtract(summary(chain.advance(10_000).objects), before))
    assert np.abs(changes).mean(0)[0] > 3, "the kernel hardly moves"
    return z_score(changes, 0)


@pytest.mark.parametrize("kind", [ELLIPSE, Rectangle(radius=(2, 6), aspect=2), Disc(radius=3)])
@pytest.mark.slow
def test_split_merge_is_exact(kind):
    assert drift(kind, SplitMerge()) < LIMIT


@pytest.mark.parametrize("kind", [ELLIPSE, Ellipse(radius=3, aspect=2)])
def test_blob_birth_is_exact(kind):
    assert drift(kind, BlobBirth()) < LIMIT


@pytest.mark.parametrize("kernel", [BiasedSplitMerge(), BiasedBlobBirth()])
def test_a_wrong_ratio_is_noticed(kernel):
    assert drift(ELLIPSE, kernel) > LIMIT
