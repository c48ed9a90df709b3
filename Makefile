PYTHON ?= python3
# Any of uv's --torch-backend values. Empty, it leaves the whole install to pip.
TORCH_BACKEND ?= auto
BIN := .venv/bin
READY := .venv/.installed
DEV_READY := .venv/.installed-dev
ARM := .venv-arm
REQUIREMENTS := pyproject.toml hub/constraints.txt

# uv takes the build of torch that suits this machine from PyTorch's index. If that is out of reach, pip takes PyPI's.
UV_INSTALL = $(BIN)/uv pip install --python $(BIN)/python --torch-backend=$(TORCH_BACKEND)
install = $(if $(TORCH_BACKEND),$(UV_INSTALL) -c hub/constraints.txt -e '$(1)' || )\
	$(BIN)/python -m pip install -c hub/constraints.txt -e '$(1)'

.PHONY: run test test-slow test-model test-arm check bench bench-growth bench-ocr

run: $(READY)
	$(BIN)/lenshub serve $(ARGS)

test: $(DEV_READY)
	$(BIN)/pytest $(ARGS)

test-slow: $(DEV_READY)
	$(BIN)/pytest -m slow $(ARGS)

test-model: $(DEV_READY)
	$(if $(MODEL),,$(error Name the checkpoint: make test-model MODEL=owner/name))
	LENSHUB_TEST_MODEL='$(MODEL)' $(BIN)/pytest tests/families/test_promises.py --timeout=0 $(ARGS)

# The kernels, and one whole model on them.
test-arm: $(ARM)/.installed
	$(ARM)/bin/python -m pytest --timeout=0 tests/kernels -k 'test_modules or test_layers or llama3' $(ARGS)

bench: $(DEV_READY)
	$(BIN)/python -m benchmarks.compare $(ARGS)

bench-growth: $(DEV_READY)
	$(BIN)/python -m benchmarks.growth $(ARGS)

bench-ocr: $(DEV_READY)
	$(BIN)/python -m benchmarks.ocr $(ARGS)

check: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(READY): $(REQUIREMENTS) | $(BIN)/uv
	$(call install,.)
	touch $@

$(DEV_READY): $(REQUIREMENTS) | $(BIN)/uv
	$(call install,.[dev])
	touch $@ $(READY)

$(ARM)/.installed: pyproject.toml tests/arm/build-environment | $(BIN)/uv
	UV=$(BIN)/uv tests/arm/build-environment $(ARM)
	touch $@
