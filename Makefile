PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
DEV_READY := .venv/.installed-dev

.PHONY: run test test-slow test-model check bench

run: $(READY)
	$(BIN)/lenshub serve $(ARGS)

test: $(DEV_READY)
	$(BIN)/pytest $(ARGS)

test-slow: $(DEV_READY)
	$(BIN)/pytest -m slow $(ARGS)

test-model: $(DEV_READY)
	$(if $(MODEL),,$(error Name the checkpoint: make test-model MODEL=owner/name))
	LENSHUB_TEST_MODEL='$(MODEL)' $(BIN)/pytest tests/families/test_promises.py --timeout=0 $(ARGS)

bench: $(DEV_READY)
	$(BIN)/python -m benchmarks.compare $(ARGS)

check: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(DEV_READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ $(READY)
