PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# No Ray, launcher, browser or download.
QUICK_TESTS := tests/readers tests/eval

.PHONY: setup demo test test-quick gpu-check lint format

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: setup
	$(BIN)/sentilare demo

test: setup
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

test-quick: setup
	$(BIN)/python -m pytest -n 2 $(QUICK_TESTS) $(ARGS)

gpu-check: setup
	@$(BIN)/python benchmarks/gpu_check.py $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
