# Each target does all its own set-up. Exact versions are in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Meta's ARE, for comparison. Its pins conflict with ours.
ARE := $(VENV)/are
# Likewise BrowserGym, Inspect and verifiers.
BROWSERGYM := $(VENV)/browsergym
INSPECT := $(VENV)/inspect
VERIFIERS := $(VENV)/verifiers
INSTALL := $(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e
BENCHMARKS := startup swe containers gui claw wrappers inputs rollouts bar service pods apptainer proxy viewer

.PHONY: demo test test-heavy lint audit benchmarks soak constraints system browser

demo: $(VENV)/.base | browser
	$(BIN)/python examples/demo.py

# One worker more than there are cores, since many tests wait.
test: $(VENV)/.test | browser
	$(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 6 -m 'not heavy' $(ARGS)

# Docker, Kubernetes, Ray, models, clean installs and the long sweeps.
test-heavy: export WITH_FULL_CHROMIUM = 1
test-heavy: $(VENV)/.dev $(ARE)/.installed $(VERIFIERS)/.installed | browser
	ORCHARD_TEST_ARE=$(abspath $(ARE))/bin/python ORCHARD_TEST_VERIFIERS=$(abspath $(VERIFIERS))/bin/python \
		$(BIN)/pytest -n auto --maxprocesses 4 -m heavy $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Built-in tasks against every promise. The tests run a sample of this.
audit: $(VENV)/.test | browser
	$(BIN)/orchard-gym audit swe --concurrency 2
	$(BIN)/orchard-gym audit swe --concurrency 2 --taskset pypi-fixes
	$(BIN)/orchard-gym audit swe --concurrency 2 --taskset pypi-bugs --limit 210
	$(BIN)/orchard-gym audit claw --split test
	for taskset in starter office miniwob django-admin; do \
		$(BIN)/orchard-gym audit gui --concurrency 2 --taskset $$taskset --limit 260 || exit; \
	done
	$(BIN)/python benchmarks/noise.py

# One at a time, and on past any that this machine cannot run. `make benchmark-gui` runs one.
benchmarks:
	@$(MAKE) --no-print-directory -k -j1 $(addprefix benchmark-,$(BENCHMARKS))

benchmark-%: export WITH_CHROMEDRIVER = 1
benchmark-%: $(VENV)/.benchmarks | browser
	$(BIN)/python benchmarks/$*.py $(PEER)

benchmark-claw: PEER = $(ARE)/bin/python
benchmark-claw: $(ARE)/.installed
benchmark-gui: PEER = $(BROWSERGYM)/bin/python
benchmark-gui: $(BROWSERGYM)/.installed
benchmark-viewer: PEER = $(INSPECT)/bin/python
benchmark-viewer: $(INSPECT)/.installed

soak: $(VENV)/.benchmarks | browser
	$(BIN)/python benchmarks/soak $(ARGS)

# Between them, these two extras hold all the others but `verifiers`.
constraints: $(VENV)/.dev
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --extra benchmarks --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

system:
	@sh scripts/system-packages.sh

browser: $(VENV)/.base | system
	@$(BIN)/python -c 'from orchard_gym.envs.gui.browser.locate import find_shell; exit(not find_shell())' \
		|| $(BIN)/playwright install --with-deps chromium-headless-shell

$(BIN)/python: | system
	$(PYTHON) -m venv $(VENV)

$(ARE)/.installed: | $(BIN)/python
	$(PYTHON) -m venv $(ARE)
	$(ARE)/bin/python -m pip install -q --disable-pip-version-check --no-compile meta-agents-research-environments==1.2.0
	touch $@

$(BROWSERGYM)/.installed: | $(BIN)/python
	$(PYTHON) -m venv $(BROWSERGYM)
	$(BROWSERGYM)/bin/python -m pip install -q --disable-pip-version-check browsergym-miniwob==0.14.3 miniwob==1.1.0
	touch $@

$(INSPECT)/.installed: | $(BIN)/python
	$(PYTHON) -m venv $(INSPECT)
	$(INSPECT)/bin/python -m pip install -q --disable-pip-version-check inspect-ai==0.3.298
	touch $@

# With the Playwright that our browser was installed for.
$(VERIFIERS)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PYTHON) -m venv $(VERIFIERS)
	$(VERIFIERS)/bin/python -m pip install -q --disable-pip-version-check -e '.[verifiers]' verifiers==0.4.0 $$(grep ^playwright== constraints.txt)
	touch $@

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) . && touch $@

$(VENV)/.test $(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]' && touch $@
