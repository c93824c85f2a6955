import numpy as np
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.parts.scaling import at_scale


class Opinionated(mpp.UnaryTerm):
    fails: bool = False
    doubts: bool = False

    length_powers = {"weight": -1}
    statistic = 1.0

    def natural_scale(self, image):
        return image.shape[1] / 10

    def remarks(self, scene, result):
        yield mpp.Remark("weight", f"{self.weight:g}")
        yield mpp.Remark("size", "9", "model").doubting(self.doubts, "too big", "shrink it", self.fails)


def model(scale, **fields):
    energy = [mpp.intensity(8), Opinionated(weight=40, **fields)]
    return mpp.Model(mpp.Segment(length=(2, 3)), energy=energy, scale=scale, solver="anneal")


@pytest.mark.parametrize("scale", [2, "Auto"])
def test_a_scale_puts_every_length_in_pixels(scale):
    scaled = mpp.Scene(model(scale), np.zeros((8, 20))).model
    assert (scaled.object.length, scaled.energy[0].beta, scaled.energy[1].weight) == ((4, 6), 2, 20)
    assert scaled.scale is None


def test_what_cannot_be_scaled_is_refused():
    with pytest.raises(mpp.InputError, match="'point' cannot be brought to a scale of 2"):
        mpp.Scene(mpp.load_model("strauss", {"scale": 2}))
    with pytest.raises(mpp.InputError, match="auto, or a number"):
        model("big")


@pytest.mark.parametrize(
    ("fields", "trusted", "said"),
    [
        ({}, True, "). The model suits the data."),
        ({"doubts": True}, True, "). The model may not suit the data. Too big: shrink it."),
        ({"doubts": True, "fails": True}, False, "The search finished. The model does not suit the data."),
    ],
)
def test_remarks_are_stored_and_reach_the_verdict(fields, trusted, said, tmp_path):
    mpp.sample(model("auto", **fields), np.zeros((8, 20)), seed=1, output=tmp_path, progress=False)
    verdict = diagnose(tmp_path)
    assert verdict.trusted == trusted and said in verdict.line
    assert mpp.load(tmp_path).remarks[0] == mpp.Remark("weight", "20")


def test_a_scale_reaches_values_that_are_given_by_label():
    assert at_scale(mpp.intensity({"oak": 8, "pine": 4}), 2).beta == {"oak": 2, "pine": 1}
