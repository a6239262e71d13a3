ifeq ($(OS),Windows_NT)
PYTHON ?= py
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
DATA ?= $(or $(HYRS_DATA),$(shell $(BIN)/hyrs download nwpu))
WORK := cache/models

.PHONY: run test lint aerial models four-tasks runs speed

run: .venv/installed
	$(BIN)/streamlit run app/Home.py

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Retrain what ships; delete $(WORK) first if the recipe has changed.
models: .venv/installed
	$(BIN)/hyrs train --data "$(DATA)" --protocol nwpu-8+2 --ablations --out $(WORK)/8+2
	cp $(WORK)/8+2/task-1/* hyrs/assets/nwpu-8/
	cp $(WORK)/8+2/task-2/* hyrs/assets/nwpu-10/
	$(BIN)/python -m hyrs.assets scene

# CORPUS holds the data sets that hyrs/training/aerial/corpus.toml lists.
aerial: .venv/installed
	$(BIN)/python -m hyrs.training.aerial "$(CORPUS)" --out $(WORK)/aerial
	cp $(WORK)/aerial/* hyrs/assets/aerial/
	$(BIN)/python -m hyrs.assets val "$(DATA)"
	$(BIN)/python -m hyrs.assets scene

# Only the metrics of the four-task protocol ship, not its weights.
four-tasks: .venv/installed
	$(BIN)/hyrs train --data "$(DATA)" --protocol nwpu-7+1+1+1 --out $(WORK)/7+1+1+1
	for n in 1 2 3 4; do cp $(WORK)/7+1+1+1/task-$$n/metrics.json hyrs/assets/nwpu-7+1+1+1/task-$$n/; done

# Rebuild the shipped models' runs and metrics.
runs: .venv/installed
	$(BIN)/python -m hyrs.assets val "$(DATA)"
	$(BIN)/python -m hyrs.assets scene

speed: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed "$(DATA)"

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@
