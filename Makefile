PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: book test test-quick lab

book: .venv/installed
	@$(BIN)/biasbook download $${BIASBOOK_DATA:+runtime} || echo "Going on without it. Where public data is missing, the bundled sample stands in."
	$(BIN)/biasbook build $(OPTIONS)

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	-$(BIN)/biasbook download runtime
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-quick: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow and not real"

# From the top folder, since chapters link to files in book/.
lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir . notebooks/playground.py

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) scripts/check_platform.py
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --no-cache-dir --constraint constraints.txt --editable ".[dev]"
	@touch $@
