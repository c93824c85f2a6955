PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n auto --dist loadfile -m 'not slow'
QUICK := $(patsubst %,tests/core/test_%.py,catalogue cells energy image kernels kinds modelfile runs) \
	$(patsubst %,tests/models/test_%.py,gibbs nuclei)
# The newest other Python on this machine that gets ArviZ 1.x.
NEWER ?= $(shell for p in python3.13 $$HOME/.pyenv/versions/3.13*/bin/python python3.12; do $$p -c '' 2>/dev/null && echo $$p && break; done)

# Without cached bytecode, every process that the tests start would take seconds to import its libraries.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: benchmarks demo docs quick test test-slow lint lowest wheel

demo: $(VENV)/installed
	$(BIN)/mppkit sample curves examples/curves.png -o out/demo --seed 1 --force

# The manual as a site, in site/.
docs: $(VENV)/installed
	$(BIN)/mkdocs build --strict

# The tests that matter most.
quick: $(VENV)/installed
	$(PYTEST) $(QUICK)

test: lint
	$(PYTEST)

# The long statistical calibrations and the manual's code, which `test` leaves out.
test-slow: $(VENV)/installed
	$(BIN)/pytest -q -n auto -m slow

# Every benchmark at a tiny size, with the peers that pip can install.
benchmarks: $(VENV)/installed
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[dev,bench]'
	MPPKIT_TINY_BENCHMARKS=1 MPLBACKEND=Agg OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto -W ignore benchmarks

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel from the sdist, installs it elsewhere (on a newer Python if there is one) and tries it there.
wheel: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/wheel $(or $(NEWER),$(PYTHON))

# Tries the lowest version of every dependency.
lowest: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/lowest $(PYTHON)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[dev]'
	touch $@
