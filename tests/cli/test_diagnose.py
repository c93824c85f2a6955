"""`mppkit diagnose`."""

import re

import pytest

import mppkit as mpp
from mppkit.cli import main


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, "".join(capsys.readouterr())


@pytest.mark.parametrize(("sweep", "status"), [(1000, 0), (1, 1)])
def test_it_repeats_the_verdict_of_sample(capsys, tmp_path, sweep, status):
    settings = "--set", f"solver.sweep={sweep}", "--set", "solver.draws=200"
    sampled = command(capsys, "sample", "strauss", "-o", tmp_path, "--seed", 1, *settings)
    code, said = command(capsys, "diagnose", tmp_path, "--no-report")
    assert (sampled[0], code) == (0, status) and "ess_bulk" in said
    assert re.search("Verdict: .*", said)[0] in sampled[1]
    assert not (tmp_path / "report.html").exists()


def test_the_report_stands_alone_runs_no_plugin_and_keeps_text_as_text(capsys, tmp_path):
    plugin, folder = tmp_path / "mine.py", tmp_path / "a&b 'run'"
    plugin.write_text("import mppkit as mpp\nmpp.object_type('pebble', radius=mpp.Uniform(0.01, 0.02))\n")
    (tmp_path / "model.yaml").write_text(
        "plugins: [mine.py]\nobject: pebble\nwindow: {x: [0, 1], y: [0, 1]}\n"
        "energy: [{type: intensity, beta: 20}]\nsolver: {type: mcmc, tune: 10, draws: 100}"
    )
    run = mpp.sample(tmp_path / "model.yaml", seed=1, progress=False)
    run.trace.attrs["model"] += "# <b>bold</b>\n"
    run.trace["posterior"][r"<i>$\nope$"] = run.trace["posterior"]["n_objects"] * 2
    run.save(folder)
    plugin.write_text("raise SystemExit('the plugin ran')")
    assert command(capsys, "diagnose", folder)[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;bold" in page and "&lt;i&gt;" in page and "a&amp;b" in page and "<i>" not in page
    assert set(re.findall(r'(?:src|href)="(.{15})', page)) == {"data:image/png;"}
    assert page.index("objects per draw") < page.index("<img") < page.index("<table")
    for part in "Overlay", "Probability map", "Energy by term", "Trace of", "Rank plot", "Acceptance":
        assert f"<figcaption>{part}" in page


def test_a_folder_without_a_sound_run(capsys, tmp_path):
    assert command(capsys, "diagnose", tmp_path) == (
        2,
        f"error: {tmp_path} holds no results: it has no trace.nc\n",
    )
    (tmp_path / "trace.nc").write_text("not a trace")
    code, said = command(capsys, "diagnose", tmp_path)
    assert code == 2 and "damaged" in said


def test_a_folder_of_runs_fails_if_one_does(capsys, tmp_path):
    for name, draws in ("good", 200), ("movie/0000", 5):
        mpp.sample("strauss", draws=draws, seed=1, output=tmp_path / name, progress=False)
    code, said = command(capsys, "diagnose", tmp_path, "--no-report")
    assert code == 1 and re.match("good: Verdict: converged.*\nmovie/0000: Verdict: do not trust", said)
