"""Expressions of parameters: their values, their text and their ranges."""

import math
import operator
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.errors import FieldError
from mppkit.models.gibbs import Hardcore
from mppkit.parts.expression_text import parsed
from mppkit.parts.operations import FUNCTIONS
from mppkit.parts.unknowns import Extreme
from mppkit.scene.modelfile import ModelText, model_text, parse_model

SQUARE = {"x": [0, 1], "y": [0, 1]}
p = mpp.parameter("p", mpp.Uniform(-2, 3))
v = mpp.parameter("v", mpp.Uniform(-1, 2), shape=3)
DESIGN = np.random.default_rng(0).normal(size=(400, 3))

# Each step takes and gives a vector of three, and works alike on parameters and on NumPy's arrays.
ONE = [getattr(np, name) for name, function in FUNCTIONS.items() if function.template.count("{}") == 1]
ONE += [operator.neg, abs, lambda a: a[::-1], lambda a: a[[2, 0, 0]], lambda a: a - a[-1], lambda a: -2 / a]
ONE += [lambda a: a * np.sum(a[:2]), lambda a: (DESIGN @ a)[7:10], lambda a: a @ DESIGN[:3], lambda a: a**2]
ONE += [lambda a: np.mean(a[:, None] * DESIGN.T, axis=-1), lambda a: DESIGN[0] + [a[1], -1.5, a @ a] * a]
TWO = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
TWO += [getattr(np, name) for name, function in FUNCTIONS.items() if function.template.count("{}") == 2]
formulas = st.recursive(
    st.sampled_from([lambda p, v: v, lambda p, v: 2.0 * DESIGN[1] * p, lambda p, v: p - v]),
    lambda inner: (
        st.builds(lambda f, a: lambda p, v: f(a(p, v)), st.sampled_from(ONE), inner)
        | st.builds(lambda f, a, b: lambda p, v: f(a(p, v), b(p, v)), st.sampled_from(TWO), inner, inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(formulas, st.integers(0, 1000))
def test_an_expression_is_numpys_reads_back_and_keeps_within_its_bounds(formula, seed):
    random = np.random.default_rng(seed)
    values, expression = {"p": random.uniform(-2, 3), "v": random.uniform(-1, 2, 3)}, formula(p, v)
    with np.errstate(all="ignore"):
        wanted = formula(**values)
    again = parsed(expression.text, {"p": p, "v": v}, expression.arrays.get)
    assert again.text == expression.text and again.shape == (3,)
    np.testing.assert_allclose([expression.at(values), again.at(values)], [wanted, wanted], rtol=1e-9)
    intervals = {"p": (-2.0, 3.0), "v": (np.full(3, -1.0), np.full(3, 2.0))}
    low, high = (np.array(expression.at(Extreme(intervals, side))) for side in (0, 1))
    assert ((low - 1e-9 <= wanted) & (wanted <= high + 1e-9))[np.isfinite(wanted)].all()


def test_a_reach_and_a_support_allow_for_a_peak_between_the_priors_ends():
    scene = mpp.Scene(mpp.Model(window=SQUARE, energy=Hardcore(h=0.1 * np.cos(p / 2))))
    assert scene.reach_of(scene.model.energy[0]) == pytest.approx(0.1)
    assert mpp.Uniform(0, 4 + v[0] - v[1]).widest_support() == (0, 7)


def test_a_value_outside_a_functions_domain_is_refused():
    with pytest.raises(FieldError, match="NaN"):
        (np.log(p) * mpp.count).with_values({"p": -1.0})


def test_columns_unpacking_and_pickles():
    first, second, third = v
    assert (pd.Series([1, 2]) * third).at({"v": np.arange(3.0)}) == [2, 4]
    assert pickle.loads(pickle.dumps(np.exp(first) + second)).at({"v": np.arange(3.0)}) == 2


class Tabled(mpp.Count):
    table: mpp.Array


def test_large_arrays_travel_with_the_models_text(tmp_path):
    groups = np.arange(400) % 3
    model = mpp.Model(window=SQUARE, energy=Tabled(table=np.exp(DESIGN @ v) + v[groups]))
    assert len(model_text(model).arrays) == 2
    mpp.save_model(model, tmp_path / "model.yaml")
    values = np.array([0.5, 1.0, -0.5])
    for again in (
        parse_model(model_text(model), "", tmp_path / "elsewhere"),
        mpp.load_model(tmp_path / "model.yaml"),
        mpp.load_model(model, {"seed": 1}),
    ):
        table = again.energy[0].with_values({"v": values}).table
        assert table == pytest.approx(np.exp(DESIGN @ values) + values[groups])


def weight_of(text, folder):
    model = f"""
        settings: {{k: 1, row: [1, 2, 3], word: two}}
        parameters: {{exp: normal, v: {{type: normal, shape: 3}}, many: {{type: normal, shape: 1000}}}}
        object: point
        energy: {{type: count, weight: "{text}"}}
    """
    term = parse_model(ModelText(model, {}), "model", folder).energy[0]
    return term.with_values({"exp": 2.0, "v": np.array([1.0, 10.0, 100.0])}).weight


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("exp($exp)", math.exp(2)),
        ("-$exp ** 2", -4),
        ("$v[$k] + $v[-1]", 110),
        ("$row @ $v", 321),
        ("sum($v[1:] * [2, pi])", 20 + 100 * math.pi),
        ("maximum($row[2], sqrt($k))", 3),
        ("sum(array('design.npy') @ $v)", (DESIGN @ [1, 10, 100]).sum()),
    ],
)
def test_in_a_model_file(text, wanted, tmp_path):
    np.save(tmp_path / "design.npy", DESIGN)
    assert weight_of(text, tmp_path) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$v.sum()", "may use only numbers"),
        ("[x for x in $v]", "may use only numbers"),
        ("'a' * $exp", "may use only numbers"),
        ("sqr($exp)", "did you mean 'sqrt'"),
        ("minimum($exp)", "takes 2 argument"),
        ("$v[3]", "out of bounds"),
        ("$v[0.5]", "whole numbers"),
        ("$v[$exp]", "whole numbers"),
        ("$v + [1, 2]", r"shape \(3,\) and \(2,\)"),
        ("$v @ $many", "inner sizes"),
        ("$exp * [[1], [1, 2]]", "one length"),
        ("$word * $exp", "cannot work out"),
        ("1 / ($k - 1)", "cannot work out"),
        ("array('none.npy') @ $v", "cannot read"),
        ("$many[:, None, None] * $many[:, None] * $many", "at most 50,000,000 numbers"),
        pytest.param("-" * 300 + "$exp", "too long", id="deep"),
    ],
)
def test_a_wrong_expression_is_told_its_fault(text, message, tmp_path):
    with pytest.raises(mpp.InputError, match=f"weight: .*{message}"):
        weight_of(text, tmp_path)


def test_python_is_told_what_to_use_instead():
    with pytest.raises(TypeError, match="np.exp"):
        math.exp(p)
    with pytest.raises(mpp.InputError, match="'floor' cannot take a parameter"):
        np.floor(p)
    with pytest.raises(mpp.InputError, match="whole numbers"):
        v[np.array([True, False, True])]
