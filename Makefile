PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test lab

book: .venv/installed
	@[ -n "$$BIASBOOK_DATA" ] || $(BIN)/biasbook download || echo "Going on with the bundled sample in place of the missing public data."
	$(BIN)/biasbook build

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

lab: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt jupyterlab
	$(BIN)/jupytext-config set-default-viewer python
	$(BIN)/jupyter lab notebooks/playground.py

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("biasbook needs Python 3.11 or later. Try: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@
