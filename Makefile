PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-torch quick lint bench bench-turns bench-floors bench-media bench-speech bench-bridges bench-network soak

run: .venv/.run
	$(BIN)/voxline serve $(ARGS)

test: quick
	$(BIN)/pytest -m "models and not torch" $(ARGS)

# torch is several GB, and gets an environment of its own.
test-torch: .venv-torch/.installed
	.venv-torch/bin/pytest -m torch $(ARGS)

# These mostly wait for audio to play, so two run at a time.
quick: .venv/.dev
	$(BIN)/pytest -n 2 -m "not models and not torch" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: .venv/.dev
	$(BIN)/python benchmarks/compare.py $(ARGS)

bench-turns: .venv/.dev
	$(BIN)/python benchmarks/turns.py $(ARGS)

bench-floors: .venv/.dev
	$(BIN)/python benchmarks/floors.py

bench-media: .venv/.dev
	$(BIN)/python benchmarks/media_cost.py

bench-speech: .venv/.dev
	$(BIN)/python benchmarks/speech.py $(ARGS)

bench-bridges: .venv/.dev
	$(BIN)/python benchmarks/bridges.py $(ARGS)

bench-network: .venv/.dev
	$(BIN)/python benchmarks/network.py $(ARGS)

soak: .venv/.dev
	$(BIN)/python benchmarks/soak.py $(ARGS)

.venv-torch/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/pip install -e ".[dev,voxcpm,chattts]"
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Voxline needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev,ray]"
	@touch $@ .venv/.run
