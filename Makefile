PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
TORCH := $(shell grep -o 'torch==[0-9.]*' pyproject.toml)

TESTS = not slow
BLUESKY ?= .venv/bluesky

.PHONY: run test test-all test-bluesky check install

run: .venv/installed
	$(BIN)/memeaudit demo

test: .venv/installed-dev
	command -v chromium-headless-shell || command -v chromium || command -v chromium-browser \
		|| $(BIN)/playwright install chromium
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist worksteal -m '$(TESTS)'

test-all: TESTS =
test-all: test

# Against Bluesky's real servers on loopback. With RECORD=1 it also rewrites the answers that `make test` replays.
test-bluesky: .venv/installed-dev $(BLUESKY)/installed
	cp tests/connectors/servers/*.js $(BLUESKY)
	BLUESKY_SERVERS=$(BLUESKY) REQUIRED_SERVERS=initdb $(BIN)/pytest tests/connectors/test_bluesky.py

# The packages are those of dev-env's release day, as a later @atproto/lex-schema breaks the PDS.
# Only SQLite's binding needs its install script, which builds it for this Node.js.
$(BLUESKY)/installed: tests/connectors/servers/package.json
	mkdir -p $(BLUESKY) && cp $< $(BLUESKY)
	cd $(BLUESKY) && npm install --before=2026-09-12 --ignore-scripts --no-audit --no-fund
	cd $(BLUESKY) && npm_config_build_from_source=true \
		npm_config_nodedir="$$(node -p 'path.resolve(process.execPath, "../..")')" npm rebuild better-sqlite3
	touch $@

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy_cache/link && ln -sfn ../.. .mypy_cache/link/memeaudit
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/made: pyproject.toml .python-version
	@command -v $(PYTHON) >/dev/null || { echo "memeaudit needs $(PYTHON). If it has another name here: make PYTHON=..."; exit 1; }
	@$(PYTHON) -c 'import platform as p, sys; mac, _, chip = p.mac_ver(); mac and (chip != "arm64" or int(mac.split(".")[0]) < 14) and sys.exit("On a Mac, torch needs Apple silicon, an arm64 Python and macOS 14 or later.")'
	$(PYTHON) -m venv .venv
# On Linux, PyPI's torch brings several GB of CUDA. It is still taken if the CPU build is out of reach.
	-if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(BIN)/pip install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu '$(TORCH)'; \
	fi
	touch $@

.venv/installed: .venv/made
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -e '.[dev]'
	touch $@
