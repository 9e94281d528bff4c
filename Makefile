# `make demo` and `make test` each do all their own set-up. Exact versions are in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Meta's ARE, for comparison. Its pins conflict with ours.
ARE := $(VENV)/are
INSTALL := $(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e

.PHONY: demo test lint audit benchmarks constraints system

demo: $(VENV)/.base | system
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev $(ARE)/.installed | system
	ORCHARD_TEST_ARE=$(abspath $(ARE))/bin/python $(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Built-in tasks against every promise. The tests run a sample of this.
audit: $(VENV)/.base | system
	$(BIN)/orchard-gym audit swe --concurrency 2
	$(BIN)/orchard-gym audit swe --concurrency 2 --taskset pypi-fixes
	$(BIN)/orchard-gym audit claw --split test

benchmarks: $(VENV)/.benchmarks $(ARE)/.installed | system
	$(BIN)/python benchmarks/swe.py
	$(BIN)/python benchmarks/claw.py $(ARE)/bin/python

constraints: $(VENV)/.dev
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

system:
	@sh scripts/system-packages.sh

$(BIN)/python: | system
	$(PYTHON) -m venv $(VENV)

$(ARE)/.installed: | $(BIN)/python
	$(PYTHON) -m venv $(ARE)
	$(ARE)/bin/python -m pip install -q --disable-pip-version-check --no-compile meta-agents-research-environments==1.2.0
	touch $@

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) . && touch $@

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]' && touch $@
