"""`mppkit fit`."""

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = pd.DataFrame(mpp.Chain(mpp.Scene(mpp.load_model("strauss")), 1).advance(20_000).objects)
    points[["y", "x"]].rename(columns=str.upper).to_csv("points.csv", sep=";", decimal=",", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["fit", "strauss", "points.csv", *arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_the_fitted_file_can_be_sampled_in_another_window(run, tmp_path):
    status, text = run("-o", "fitted.yaml", "--profile", "r=0.04:0.06:3", "--simulations", "19")
    assert "consistent with" in text and (tmp_path / "fitted.html").read_text().count("<img") == 7
    assert status == 0 and "gamma" in text and (tmp_path / "fitted.png").read_bytes().startswith(b"\x89PNG")
    wider = mpp.load_model("fitted.yaml", {"window.x": [0, 4]})
    assert wider.energy[1].gamma == pytest.approx(0.5, abs=0.3)
    assert 350 < len(mpp.Chain(mpp.Scene(wider), 1).advance(50_000).objects) < 650


def test_nothing_is_overwritten_without_force(run, tmp_path):
    (tmp_path / "fitted.png").write_text("mine")
    assert run("-o", "fitted.yaml") == (2, "error: fitted.png exists; choose another name, or use --force\n")
    assert run("-o", "fitted.yaml", "--no-plot")[0] == 0
    assert run("-o", "fitted.yaml", "--no-plot")[0] == 2
    assert run("-o", "fitted.yaml", "--no-plot", "--force")[0] == 0
    assert run("-o", "points.csv", "--force")[0] == 2
    assert (tmp_path / "fitted.png").read_text() == "mine"


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--set", "energy.strauss.r=0.0000001"], "no estimate"),
        (["--set", "window.x=[0, 0.5]"], "outside the window"),
        (["--column", "x=Easting"], "--column x=NAME"),
        (["--column", "z=X"], "no such coordinate or mark"),
        (["--by", "image"], "column named image"),
        (["--profile", "r=1:2"], "FIRST:LAST:COUNT"),
        (["--profile", "r=0.01:0.1:1000000000"], "1,000 combinations"),
    ],
)
def test_a_failed_fit_writes_no_file(run, tmp_path, options, cause):
    status, text = run("-o", "fitted.yaml", *options)
    assert status == 2 and cause in text and text.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["points.csv"]


def test_models_are_compared_in_one_command(run, tmp_path, capsys):
    (tmp_path / "poisson.yaml").write_text("object: point\nwindow: {x: [0, 1], y: [0, 1]}")
    with pytest.raises(SystemExit):
        main(["fit", "poisson.yaml", "strauss", "points.csv", "--column", "x=Y", "--column", "y=X"])
    text = capsys.readouterr().out
    assert "strauss against its special case poisson.yaml" in text and "estimates of strauss" in text
    assert "likelihood" not in run()[1]  # alone, it would invite a comparison across borders


def test_dropped_points_are_reported(run):
    status, text = run("--set", "window.x=[0, 0.5]", "--drop")
    assert status == 0 and "Left out" in text
