PYTHON ?= $(firstword $(foreach p,python3 python3.13 python3.12 python3.11,$(shell $(p) -c 'import sys; sys.version_info >= (3, 11) and print("$(p)")' 2>/dev/null)))
BIN := .venv/bin

export PATH := $(CURDIR)/$(BIN):$(PATH)

# Most of what mlx-vlm brings is never imported, so modules are compiled on first use.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

# Two workers fill two cores, so more threads would only wait for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: demo test quick test-browser notebooks benchmark study

demo: .venv/.installed
	$(BIN)/mlx-rep read mlx_rep/cli/samples/receipt.jpg

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST)

quick: .venv/.installed-dev
	$(PYTEST) -m 'not slow and not browser'

test-browser: .venv/.installed-dev
	$(BIN)/pytest -q -m browser

notebooks: .venv/.installed-dev
	HF_HUB_DISABLE_PROGRESS_BARS=1 PYTHONWARNINGS=ignore:IProgress \
		$(BIN)/jupyter execute --inplace notebooks/*.ipynb

benchmark: .venv/.installed-dev
	$(BIN)/python -m benchmarks

study: .venv/.installed-dev
	$(BIN)/python -m benchmarks.study $(PAGES)

$(BIN)/python:
	$(if $(PYTHON),,$(error Python 3.11 or later was not found: install it, or set PYTHON))
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed
