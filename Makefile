PYTHON ?= python3
# To test on another Python: make quick PYTHON=python3.13 VENV=.venv-3.13
VENV := .venv
BIN := $(VENV)/bin

.PHONY: check-python run test test-calls test-engines test-torch test-frameworks quick lint bench bench-people bench-echo bench-load bench-speech bench-bridges bench-network soak fit fit-echo

run: $(VENV)/.run
	$(BIN)/voxline serve $(ARGS)

test: quick
	@$(MAKE) --no-print-directory -j 2 test-calls test-engines

# Calls on real models need the cores when they ask for them, and mostly wait. The engines' tests
# only compute, so they take what is left. That can be nothing for a long while, so a test that
# starts a process, whose time limits can't be lifted, does not belong among them.
ENGINES := tests/tts tests/stt tests/media tests/llm/engines/test_local.py

test-calls: $(VENV)/.dev
	$(BIN)/pytest -m "models and not torch" $(addprefix --ignore=,$(ENGINES)) $(ARGS)

test-engines: $(VENV)/.dev
	nice -n 19 $(BIN)/pytest -q -m "models and not torch" $(ENGINES) $(ARGS)

# torch is several GB, and gets an environment of its own.
test-torch: .venv-torch/.installed
	.venv-torch/bin/pytest -m torch $(ARGS)

# So do LiveKit Agents, Pipecat and OpenAI's Agents SDK, which the tests run as processes.
test-frameworks: $(VENV)/.dev .venv-frameworks/.installed
	$(BIN)/pytest -n 2 -m frameworks $(ARGS)

# These mostly wait for audio to play, so three run at a time.
quick: $(VENV)/.dev
	$(BIN)/pytest -n 3 --dist worksteal -m "not models and not torch and not frameworks" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/compare.py $(ARGS)

bench-people: $(VENV)/.dev
	$(BIN)/python benchmarks/people.py $(ARGS)

bench-echo: $(VENV)/.dev
	$(BIN)/python benchmarks/echo.py $(ARGS)

bench-load: $(VENV)/.dev
	$(BIN)/python benchmarks/load.py $(ARGS)

bench-speech: $(VENV)/.dev
	$(BIN)/python benchmarks/speech.py $(ARGS)

bench-bridges: $(VENV)/.dev
	$(BIN)/python benchmarks/bridges.py $(ARGS)

bench-network: $(VENV)/.dev
	$(BIN)/python benchmarks/network.py $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python benchmarks/soak.py $(ARGS)

fit: $(VENV)/.dev
	PYTHONPATH=benchmarks $(BIN)/python training/fit.py $(ARGS)

fit-echo: .venv-torch/.installed
	PYTHONPATH=benchmarks .venv-torch/bin/python training/fit_echo.py $(ARGS)

.venv-torch/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/pip install -e ".[dev,mcp,otel,voxcpm,chattts]"
	@touch $@

.venv-frameworks/.installed: tests/support/frameworks/requirements.txt
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install -r $<
	@touch $@

check-python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("Voxline needs Python 3.11 to 3.13: try make PYTHON=python3.11")'

$(BIN)/pip:
	@$(MAKE) --no-print-directory check-python
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev,ray,mcp,otel]"
	@touch $@ $(VENV)/.run
