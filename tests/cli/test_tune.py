import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

import mppkit as mpp
from mppkit.cli.app import app
from mppkit.tuning import tune
from mppkit.tuning.hyperparameters import Hyperparameter, find_hyperparameters

# At this threshold no segment pays, so the model as written finds nothing.
MODEL = """
settings: {cost: 1.2, note: words}
object: {type: segment, length: [7, 14]}
energy:
  - {type: intensity, beta: 1}
  - {type: count, weight: 0 * $cost}
  - {type: probability, weight: 4, threshold: $cost}
  - {type: free_ends, free: 2, single: 1}
  - {type: joints}
  - {type: no_doubling}
solver: {type: anneal, start: 0.4, end: 0.1, steps: 20, sweep: 500, draws: 1}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    (folder / "model.yaml").write_text(MODEL)
    for index, row in enumerate((6, 12, 17)):
        line = np.zeros((24, 40), np.uint8)
        line[row - 1 : row + 2] = 255
        for name in (f"{index}.png", f"{index}_mask.png"):
            PIL.Image.fromarray(line).save(folder / name)
    return folder


def test_the_command_repairs_a_bad_setting_and_its_runs_can_be_scored(folder):
    def run(*words):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == 0
        return result.output

    tuned = folder / "tuned.yaml"
    report = run(
        "tune", folder / "model.yaml", folder, "-o", tuned, "--vary", "cost=0.1:2", "--evaluations", 5
    )
    assert "0.000 before" in report
    assert float(report.split("before, ")[1][:5]) > 0.7
    assert "$cost" in tuned.read_text()
    mpp.sample(tuned, folder / "1.png", seed=1, output=folder / "runs/1")
    assert float(run("score", folder / "runs", folder).split()[-1]) > 0.7
    with pytest.raises(mpp.InputError, match="--force"):
        run("tune", folder / "model.yaml", folder, "-o", tuned)


def test_cross_validation_never_sees_the_image_it_scores(folder, tmp_path):
    # One truth has the line and the other has none, so each teaches what is wrong for the other.
    truths = [folder / "0_mask.png", np.zeros((24, 40))]
    result = tune(folder / "model.yaml", [folder / "0.png"] * 2, truths, vary=["cost"], evaluations=4)
    assert result.fitted > 0.5
    assert result.cross_validated == 0
    result.save(tmp_path / "elsewhere.yaml")
    assert mpp.load_model(tmp_path / "elsewhere.yaml").energy == result.model.energy


def test_the_truth_may_be_tables_of_positions(folder, tmp_path):
    for index, row in enumerate((6, 12)):
        (tmp_path / f"{index}.csv").write_text(f"x,y\n7,{row}\n20,{row}\n33,{row}\n")
    images = [folder / "0.png", folder / "1.png"]
    result = tune(folder / "model.yaml", images, tmp_path, vary=["cost"], evaluations=4, tolerance=6)
    assert result.before == 0 and result.cross_validated > 0.5


def test_settings_and_free_weights_vary_by_default(folder):
    hyperparameters = find_hyperparameters(folder / "model.yaml", {"cost": 3}, ())
    assert {each.path: (each.low, each.start, each.high) for each in hyperparameters} == {
        "cost": (0.75, 3, 12),
        "energy.probability.weight": (1, 4, 16),
        **{f"energy.{name}.weight": (0.25, 1, 4) for name in ("free_ends", "joints", "no_doubling")},
    }


def test_hyperparameters_span_their_limits():
    assert [Hyperparameter("a", 2, 1, 8, False).at(at) for at in (-1, 0, 0.5, 1)] == [1, 2, 4, 8]
    assert [Hyperparameter("a", 0, -3, 10, True).at(at) for at in (-1, 0, 0.52)] == [-3, 0, 5]


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        (["note"], "words"),
        (["energy.joints.wieght"], "weight"),
        ({"cost": (2, 3)}, "enclose"),
        (["cots"], "cots"),
    ],
)
def test_what_cannot_vary_is_named(folder, vary, cause):
    with pytest.raises(mpp.InputError, match=cause):
        tune(folder / "model.yaml", folder, vary=vary)
