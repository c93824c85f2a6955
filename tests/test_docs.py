"""The manual's Python runs, its links lead somewhere, and its API reference is complete."""

import importlib
import inspect
import pkgutil
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

import mppkit as mpp
from mppkit import models
from mppkit.fitting import result

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
ASSERTING_CONVERGENCE = {"diagnostics.md"}
FEW = 20


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def shorten_runs(monkeypatch):
    """Limit every run to a few draws and simulations, which take the same code paths as many."""
    sample = mpp.sample
    curves = result.curves

    def few_draws(model, image=None, **options):
        if isinstance(mpp.load_model(model).solver, mpp.Mcmc):
            options |= {name: min(options.get(name, FEW), FEW) for name in ("draws", "tune")}
        return sample(model, image, **options)

    def few_simulations(cases, requests, count, seed):
        return curves(cases, requests, min(count, FEW), seed)

    monkeypatch.setattr(mpp, "sample", few_draws)
    monkeypatch.setattr(result, "curves", few_simulations)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if code_blocks(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    if page.name not in ASSERTING_CONVERGENCE:
        shorten_runs(monkeypatch)
    run_page(page, tmp_path, monkeypatch)


@pytest.mark.slow
def test_the_first_example_runs_in_full(tmp_path, monkeypatch):
    run_page(ROOT / "README.md", tmp_path, monkeypatch)


def run_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    script = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", script)
    for number, block in enumerate(code_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), vars(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_names():
    """The full name of everything that the library's public packages and the built-in models export."""
    modules = [f"mppkit.{name}" for name in ("diagnostics", "image", "parts", "scene", "scoring", "tuning")]
    modules += [module.name for module in pkgutil.iter_modules(models.__path__, "mppkit.models.")]
    for module in ["mppkit", *modules]:
        for name in getattr(importlib.import_module(module), "__all__", ()):
            yield f"{module}.{name}"


def identity_of(full_name):
    """The same for an object that two packages export, and different for two aliases of one type."""
    return full_name.rpartition(".")[2], id(pkgutil.resolve_name(full_name))


def test_the_api_reference_has_every_public_name_once():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    listed = [identity_of(name) for name in re.findall(r"^::: (\S+)", text, re.M)]
    assert len(listed) == len(set(listed))

    missing = [name for name in public_names() if identity_of(name) not in listed]
    assert [name for name in missing if not isinstance(pkgutil.resolve_name(name), ModuleType)] == []


def is_built_in(cls):
    return cls.__module__.startswith("mppkit.models.")


def built_in_classes():
    for found in pkgutil.walk_packages(models.__path__, "mppkit.models."):
        for _, cls in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if is_built_in(cls):
                yield cls


def members_of(cls):
    """The methods and class variables that a class itself declares, without pydantic's or Python's."""
    names = vars(cls).keys() | vars(cls).get("__class_vars__", set())
    return {name for name in names if not name.startswith(("__", "_abc_", "model_"))}


def overridden_members(cls):
    """The members of the library's classes that a built-in class, or one of its own bases, defines again."""
    own = set()
    inherited = set()
    for base in cls.__mro__:
        if is_built_in(base):
            own |= {name for name in members_of(base) if name in vars(base)}
        elif base.__module__.startswith("mppkit."):
            inherited |= members_of(base)
    return own & inherited


def test_every_hook_and_every_member_that_a_built_in_overrides_is_documented():
    used = set()
    for path in ROOT.glob("mppkit/**/*.py"):
        used.update(re.findall(r"^@hook\ndef (\w+)", path.read_text("utf-8"), re.M))
    for cls in built_in_classes():
        used |= overridden_members(cls)
    assert {"birth_map", "prepare", "statistic"} <= used

    documented = re.findall(r"^\| `(\w+)", (ROOT / "docs/hooks.md").read_text("utf-8"), re.M)
    assert sorted(used - set(documented)) == []
