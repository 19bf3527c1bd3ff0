PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
LEGACY := .venv-tflite

.PHONY: install demo test install-benchmarks install-tflite-runtime

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable '.[trainer,demo,audio,dev]'
	touch $@

demo: install
	$(BIN)/bearingwatch demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 4 --dist worksteal

# The peers that the benchmarks compare against.
install-benchmarks: install
	$(PIP) --editable '.[benchmarks]'

# The agent's dependencies as a 32-bit Raspberry Pi has them, for the test that compares runtimes.
install-tflite-runtime: $(LEGACY)/installed

$(LEGACY)/installed: tests/tflite-runtime.txt
	python3.11 -m venv --clear $(LEGACY)
	$(LEGACY)/bin/python -m pip install --quiet --requirement $<
	touch $@
