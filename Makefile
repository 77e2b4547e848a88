PYTHON ?= python3
BIN := .venv/bin
TORCH := $(shell grep '^torch==' requirements.txt)

.PHONY: run test check install

run: .venv/installed
	$(BIN)/memeaudit demo

test: .venv/installed-dev
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist worksteal

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("memeaudit needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
# On Linux, PyPI's torch brings several GB of CUDA.
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(BIN)/pip install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu '$(TORCH)'; \
	fi
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -e '.[dev]'
	touch $@
