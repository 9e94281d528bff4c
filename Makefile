# `make demo` and `make test` each do all their own set-up. Exact versions are in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e

.PHONY: demo test lint audit benchmarks constraints system

demo: $(VENV)/.base | system
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev | system
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every built-in task against every promise. The tests run a sample of this.
audit: $(VENV)/.base | system
	$(BIN)/orchard-gym audit swe --concurrency 2
	$(BIN)/orchard-gym audit swe --concurrency 2 --taskset pypi-fixes

benchmarks: $(VENV)/.benchmarks | system
	$(BIN)/python benchmarks/swe.py

constraints: $(VENV)/.dev
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

system:
	@sh scripts/system-packages.sh

$(BIN)/python: | system
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) . && touch $@

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]' && touch $@
