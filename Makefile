PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints requirements.lock

# Without bytecode, each start of the server compiles it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo cluster test lint console-check wheel-check bench sweep docs lock

demo: .venv/installed
	exec $(BIN)/fleetward demo $(OPTIONS)

cluster: .venv/installed-dev
	scripts/install-engines
	exec $(BIN)/python -m scripts.cluster $(OPTIONS)

test: .venv/installed-dev
	scripts/install-engines docker-compose
	$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder $(OPTIONS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fails if the committed bundle is not what the source builds.
console-check: .venv/installed-dev
	cd console && npm ci --no-audit --no-fund && export PATH="$(CURDIR)/$(BIN):$$PATH" && npm run check && npm run build
	test -z "$$(git status --porcelain console src/fleetward/api/static)"

wheel-check: .venv/installed-dev
	$(BIN)/python -m scripts.check_wheel

bench: .venv/installed-dev
	$(INSTALL) --group bench
	scripts/install-engines
	$(BIN)/python -m benchmarks $(ONLY)

sweep: .venv/installed-dev
	$(BIN)/python -m benchmarks.sweep $(ONLY)

docs: .venv/installed-dev
	$(BIN)/python -m scripts.reference

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[aws,cluster,onnx,sql]' --group dev
	touch $@
