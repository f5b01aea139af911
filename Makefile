PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs

.venv/installed: pyproject.toml hatch_build.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/installed
	$(BIN)/pytest --quiet --numprocesses=auto --maxprocesses=8

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pytest --quiet --confcutdir=bench --benchmark-columns=median,min,max,rounds bench

docs: .venv/installed
	$(BIN)/python docs/generate_commands.py
