PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-services lint library-env

install: .venv/.installed

.venv/.installed: pyproject.toml environments/pinned.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint environments/pinned.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/erpo adapt --model HuggingFaceTB/SmolLM2-360M-Instruct --out runs/demo --limit 32 --steps 6 --max-tokens 128

test: lint
	$(BIN)/pytest --quiet

test-services: install
	.ci/services

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The interpreter for BigCodeBench and DS-1000: pass .venv-libraries/bin/python as --python.
library-env: .venv-libraries/.installed

.venv-libraries/.installed: environments/libraries.txt
	$(PYTHON) -m venv .venv-libraries
	.venv-libraries/bin/pip install --quiet --requirement $<
	touch $@
