PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Something of every package, without Ray or the DeepSpeed launcher.
QUICK_TESTS := tests/readers tests/eval tests/test_analyzer.py tests/test_stored_formats.py \
	$(addprefix tests/knowledge/test_,words.py review_words.py) \
	$(addprefix tests/models/test_,encoding.py la_mlm.py bert_il.py) \
	$(addprefix tests/prep/test_,sharding.py pool.py revision.py) \
	$(addprefix tests/training/test_,data.py settings.py) tests/cli/test_commands.py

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
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not real_data" $(QUICK_TESTS) $(ARGS)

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
