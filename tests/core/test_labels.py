"""Types keep their labels, from the model file to the stored run."""

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.diagnostics import report
from mppkit.models import MultitypeStrauss

SQUARE = {"x": [0, 1], "y": [0, 1]}
CELLS = mpp.Model(
    mpp.Point(types=["Tumor", "CD4/CD8 é"]),
    window=SQUARE,
    energy=mpp.intensity({"CD4/CD8 é": 20, "Tumor": 60})
    + MultitypeStrauss(gamma={"CD4/CD8 é": {"Tumor": 0.5}}, r=0.1),
)


def test_a_run_shows_labels_and_starts_from_them(tmp_path):
    mpp.sample(CELLS, draws=20, chains=1, seed=1).save(tmp_path)
    run = mpp.load(tmp_path)
    assert {"intensity_Tumor", "multitype_strauss_Tumor_CD4|CD8 é"} <= set(run.trace["posterior"])
    assert mpp.load_model(tmp_path / "model.yaml").energy == CELLS.energy and "Tumor" in report(run)
    tumors = run.trace["posterior"]["intensity_Tumor"][0, -1]
    for table in run.objects, run.configuration(), pd.read_csv(tmp_path / "objects.csv"):
        assert (table["type"] == "Tumor").sum() == tumors and table["type"].nunique() == 2
    for start in run.objects, tmp_path / "objects.csv":
        assert (
            mpp.Chain(mpp.Scene(CELLS.replace(start=start))).begin().statistics["intensity_Tumor"] == tumors
        )


def test_labels_that_look_like_numbers_are_still_labels(tmp_path):
    (tmp_path / "start.csv").write_text("x,y,type\n0.1,0.1,1\n0.2,0.2,1\n")
    model = mpp.Model(mpp.Point(types=[1, 2]), window=SQUARE, start=tmp_path / "start.csv")
    assert mpp.Chain(mpp.Scene(model)).begin().objects["type"].tolist() == [0, 0]


def test_a_term_names_types():
    @mpp.unary_term
    def is_of(a, wanted="Tumor"):
        return a.type == wanted

    table = {"x": [0.1, 0.15, 0.2], "y": [0.5] * 3, "type": ["Tumor", "Tumor", "CD4/CD8 é"]}
    model = CELLS.replace(energy=[CELLS.energy[1](r=0.07), is_of, is_of(wanted="CD4/CD8 é")])
    assert list(mpp.Chain(mpp.Scene(model)).insert(table).statistics.values()) == [1, 2, 1]
    with pytest.raises(mpp.InputError, match="did you mean 'Tumor'"):
        mpp.Chain(mpp.Scene(CELLS.replace(energy=is_of(wanted="Tumour"))))


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"object.types": ["a", "a"]}, "should all differ"),
        ({"energy.intensity.beta": {"Tumor": 1}}, "no value for the type 'CD4/CD8 é'"),
        ({"energy.1.gamma": {"Tumor": {"B": 1}}}, "no type 'B'"),
        ({"energy.1.gamma.Tumor": {"CD4/CD8 é": 0.2}}, "two values"),
    ],
)
def test_a_wrong_label_is_named(changes, cause):
    with pytest.raises(mpp.InputError, match=cause):
        mpp.Scene(mpp.load_model(CELLS, changes))
