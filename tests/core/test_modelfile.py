import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp

CLEAN = """\
object: point
window: {x: [0, 1], y: [0, 1]}
energy:
  - {type: intensity, beta: 200}
  - {type: strauss, gamma: 0.5, r: 0.001}
solver: {type: anneal, schedule: logarithmic, sweep: 1000000}
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.yaml"

    def read(text, overrides=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return mpp.load_model(path, overrides)

    return read


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("1000000", "1e6"),
        CLEAN.upper(),
        "---\n# a comment\n" + CLEAN.replace("200", "'200'"),
        "settings: {Scale: 2}\n" + CLEAN.replace("200", "50 * $scale ** 2"),
    ],
)
def test_files_as_people_type_them(read, typed):
    assert read(typed) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma", "gama", r"line 5: energy\[1\].gama: unknown key 'gama'; did you mean 'gamma'"),
        ("strauss", "straus", r"line 5: energy\[1\].type: unknown term 'straus'; did you mean 'strauss'"),
        ("solver", "sovler", "line 6: sovler: .* did you mean 'solver'"),
        ("200", "-1", r"line 4: energy\[0\].beta: should be greater than 0, not -1"),
        ("200", ".nan", "line 4: .*beta: should be a number"),
        (", r: 0.001", "", r"line 5: energy\[1\].r: is missing"),
        ("1000000", "2.5", "line 6: solver.sweep: should be a valid integer"),
        ("x: [0, 1]", "x: [1, 0]", r"line 2: window.x: should be \[lowest, highest\]"),
        ("object: point", "object: point\nObject: segment", "line 2: 'Object' is repeated"),
        ("  - {type: strauss", "\t- {type: strauss", "line 5: not valid YAML.*tabs"),
        ("point", "!!python/object/apply:os.getcwd []", "line 1: not valid YAML"),
        ("point", "[" * 5000, "nested more than 20"),
        ("point", "&a [*a]", "nested more than 20"),
        ("object", "format: 2\nobject", "reads format 1"),
        ("object", "#" * 300_000 + "\nobject", "at most 250,000 bytes"),
        ("object", "plugins: [gone.py]\nobject", "line 1: plugins: cannot read the plugin .*gone.py"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_gets_one_line_with_the_file_and_the_key(read, old, new, message):
    with pytest.raises(mpp.InputError, match=f"model.yaml: .*{message}") as error:
        read(CLEAN.replace(old, new, 1))
    assert "\n" not in str(error.value)


def test_aliases_cannot_expand_without_bound(read):
    levels = [f"k{k}: &k{k} [{', '.join([f'*k{k - 1}'] * 10)}]" for k in range(1, 12)]
    with pytest.raises(mpp.InputError, match="more than 100,000 values"):
        read("\n".join(["k0: &k0 1", *levels]))


def test_overrides(read):
    model = read(CLEAN, {"solver.draws": 7, "energy.strauss.r": 0.2, "energy.0.beta": 3, "object.types": 2})
    assert (model.solver.draws, model.energy[1].r, model.energy[0].beta, model.object.types) == (7, 0.2, 3, 2)
    assert mpp.load_model(model, {"solver.draws": 8}) == model.replace(solver=model.solver(draws=8))
    with pytest.raises(mpp.InputError, match="did you mean 'strauss'"):
        read(CLEAN, {"energy.straus.r": 1})


def test_a_bad_setting_is_traced_to_its_expression(read):
    with pytest.raises(mpp.InputError, match=r"beta: should be greater than 0.*\(from 2 \* \$scale\)"):
        read("settings: {scale: 1}\n" + CLEAN.replace("200", "2 * $scale"), {"scale": -1})
    with pytest.raises(mpp.InputError, match="may use only numbers"):
        read("settings: {scale: 1}\n" + CLEAN.replace("200", "print($scale)"))


@settings(max_examples=30)
@given(st.floats(1e-9, 1e9), st.floats(-1e9, 1e9), st.integers(1, 30), st.integers(0, 2**62))
def test_a_saved_model_reads_back(tmp_path_factory, beta, weight, side, seed):
    random = np.random.default_rng(seed)
    model = mpp.Model(
        mpp.Segment(length=(1, 1 + beta)),
        window={"mask": random.random((side, side)) > 0.5},
        energy=mpp.intensity(beta) + weight * mpp.count(name="no"),
        kernels=[mpp.BirthDeath(map=random.random((side, 9))), mpp.Perturb(marks=["angle"])],
        fixed={name: random.random(side) for name in ("x", "y", "length", "angle")},
        seed=seed,
    )
    path = tmp_path_factory.mktemp("saved") / "model.yaml"
    mpp.save_model(model, path)
    assert mpp.load_model(path) == model


PIECES = st.sampled_from(
    [
        *"[]{},:-&*!|>?'\"#%@\n\t \0\x85",
        "null",
        "true",
        ".inf",
        "1e999",
        "9" * 5000,
        "2026-13-45",
        "!!set ",
        "!!int ",
    ]
    + [
        "$x",
        "<<: ",
        "\nsettings: ",
        "\nstart: ",
        "\nkernels: ",
        "\nn: ",
        "mask: ",
        "polygon: ",
        "type: ",
        "[[1, 2]]",
    ]
)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), PIECES), min_size=1, max_size=3))
def test_a_damaged_file_never_ends_in_a_traceback(read, edits):
    text = CLEAN
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        assert isinstance(read(text), mpp.Model)
    except mpp.InputError as error:
        assert "model.yaml" in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("object:\u00a0point\nenergy: []\n", 1),
        ("object: point\nsettings:\n  gap:\u00a00.05\n", 3),
        ("object: point\nsolver:\n\u00a0\u00a0draws: 5\n", 3),
    ],
)
def test_a_no_break_space_is_named_as_the_cause(tmp_path, text, line):
    (tmp_path / "pasted.yaml").write_text(text, "utf-8")
    with pytest.raises(mpp.InputError, match=f"no-break spaces, as on line {line},"):
        mpp.load_model(tmp_path / "pasted.yaml")


def test_a_no_break_space_in_a_comment_is_not_blamed(tmp_path):
    (tmp_path / "pasted.yaml").write_text("object: pint  # 5\u00a0m\n", "utf-8")
    with pytest.raises(mpp.InputError, match=r"did you mean 'point'\?$"):
        mpp.load_model(tmp_path / "pasted.yaml")


def test_a_path_given_to_a_built_in_model_starts_at_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "start.csv").write_text("x,y\n0.25,0.5\n")
    assert mpp.load_model("strauss", {"start": "start.csv"}).start["x"].tolist() == [0.25]


def test_one_path_stands_for_a_list_of_plugins(tmp_path):
    plugin = tmp_path / "parts.py"
    plugin.write_text("")
    assert mpp.Model(plugins=plugin) == mpp.Model(plugins=[plugin])
