from pathlib import Path

import pandas as pd
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.cli import main
from mppkit.scale.batch_names import folder_names, images_in
from tests import discs

IMAGE = discs.picture(48)[0]


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans/day 2").mkdir(parents=True)
    for name, image in {"a.png": IMAGE, "é [1].TIF": IMAGE[:24], "day 2/a.png": IMAGE[:24, :24]}.items():
        PIL.Image.fromarray(image).save(Path("scans", name))
    Path("scans/notes.txt").write_text("no image")
    Path("scans/._a.png").write_text("a Mac's leftover")


def statuses(model=None, **options):
    return mpp.sample_batch(model or discs.model(), "scans", "out", **options)["status"].tolist()


def test_the_command_goes_on_past_a_bad_file(capsys):
    mpp.save_model(discs.model(), "model.yaml")
    Path("scans/b.png").write_bytes(Path("scans/a.png").read_bytes()[:60])
    with pytest.raises(SystemExit) as stopped:
        main(["sample", "model.yaml", "scans/**", "--seed", "3"])
    assert stopped.value.code == 2
    assert "b.png: cannot read this image" in capsys.readouterr().err
    summary = pd.read_csv("out/summary.csv", index_col="folder")
    assert summary["objects"].fillna(-1).to_dict() == {"a": 4, "b": -1, "day 2_a": 1, "é [1]": 2}
    assert not Path("out/b").exists()
    mpp.sample("model.yaml", "scans/a.png", seed=3, output="alone")
    assert Path("alone/objects.csv").read_bytes() == Path("out/a/objects.csv").read_bytes()


def test_only_what_is_finished_and_the_same_is_skipped():
    assert statuses(seed=1) == ["done", "done"]
    before = Path("out/a/objects.csv").read_bytes()
    assert statuses(seed=1) == statuses() == ["skipped", "skipped"]
    assert statuses(seed=2) == statuses(discs.model(chains=2)) == ["failed", "failed"]
    PIL.Image.fromarray(IMAGE[:24]).save("scans/a.png")
    Path("out/é [1]/overlay.png").unlink()
    assert statuses() == ["failed", "done"]
    assert Path("out/a/objects.csv").read_bytes() == before
    assert statuses(force=True) == ["done", "done"]
    mpp.sample(discs.model(), IMAGE, output="out/a", force=True)
    assert statuses() == ["failed", "skipped"]


def test_an_interrupted_batch_goes_on():
    def stop(share):
        if share:
            raise KeyboardInterrupt

    model = mpp.load_model(discs.model(), {"solver.sweep": 20_000})
    with pytest.raises(KeyboardInterrupt):
        statuses(model, progress=stop, threads=1)
    assert pd.read_csv("out/summary.csv")["status"][1] == "waiting"
    summary = mpp.sample_batch(model, "scans", "out")
    alone = mpp.sample(model, "scans/a.png", seed=int(summary["seed"][1]))
    pd.testing.assert_frame_equal(mpp.load("out/a").objects, alone.objects)


def test_someone_elses_summary_is_kept():
    Path("out").mkdir()
    Path("out/summary.csv").write_text("my,own\n")
    with pytest.raises(mpp.InputError, match="summary.csv"):
        statuses()
    assert Path("out/summary.csv").read_text() == "my,own\n"


def test_finding_images():
    Path("scans/out").mkdir()
    for name in "overlay.png", "trace.nc":
        Path("scans/out", name).touch()
    found = images_in(["scans/é [1].TIF", "scans/**", "scans"])
    assert [path.name for path in found] == ["é [1].TIF", "a.png", "a.png"]
    with pytest.raises(mpp.InputError, match="no images"):
        images_in(["scans/*.jpg"])


PIECES = st.sampled_from(
    ["a", "A", "a_a", "a.png", "a.tif", "a_png.png", "summary.csv.png", "...png", "x" * 250]
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(PIECES, min_size=1, max_size=3).map(lambda parts: Path("/", *parts)), unique=True))
def test_no_two_images_share_a_folder(paths):
    names = folder_names(paths)
    assert len({name.lower() for name in names} - {"summary.csv", "", ".", ".."}) == len(paths)
    assert all("/" not in name and len(name) <= 255 for name in names)


def test_resume_finishes_a_batch_and_then_leaves_it_alone(monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    mpp.save_model(discs.model(), "model.yaml")
    with monkeypatch.context() as patch, pytest.raises(mpp.InputError, match="No space"):
        patch.setattr(mpp.Run, "write", full)
        statuses("model.yaml")
    assert mpp.resume("out")["status"].tolist() == ["done", "done"]
    assert mpp.resume("out")["objects"].tolist() == [4, 2]
    assert statuses("model.yaml") == ["skipped", "skipped"]


def test_a_batch_never_reads_what_a_run_wrote():
    mpp.sample(discs.model(), IMAGE, output="scans/out")
    mpp.add_to_run("scans/out", "animation.gif", b"GIF")
    PIL.Image.fromarray(IMAGE).save("scans/out/mine.png")
    assert [path.name for path in images_in(["scans/out"])] == ["mine.png"]


def test_a_plates_wells_are_a_batch():
    plate = pytest.importorskip("zarr").open_group("plate.zarr", mode="w")
    plate.attrs["ome"] = {"plate": {"wells": [{"path": "A/1"}, {"path": "B/3"}]}}
    for well, image in {"A/1": IMAGE, "B/3": IMAGE[:24]}.items():
        plate.create_group(well, attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
        pyramid = {"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "s0"}]}
        plate.create_group(f"{well}/0", attributes={"ome": {"multiscales": [pyramid]}})["s0"] = image
    mpp.save_model(discs.model(), "model.yaml")
    with pytest.raises(SystemExit) as stopped:
        main(["sample", "model.yaml", "plate.zarr", "--seed", "3"])
    assert not stopped.value.code
    assert pd.read_csv("out/summary.csv", index_col="folder")["objects"].to_dict() == {"A_1_0": 4, "B_3_0": 2}
    assert mpp.read_image("plate.zarr/B/3").shape == (24, 48)
    with pytest.raises(mpp.InputError, match="holds 2 images"):
        mpp.read_image("plate.zarr")


def test_a_new_world_file_is_a_new_image():
    statuses()
    Path("scans/a.pgw").write_text("2 0 0 -2 101 899")
    assert statuses()[0] != "skipped"


def test_resuming_a_finished_batch_keeps_names_that_look_like_numbers():
    Path("scans/a.png").rename("scans/007.png")
    mpp.sample_batch(discs.model(), "scans/007.png", "out", seed=1)
    assert mpp.resume("out")["folder"].tolist() == ["007"]
