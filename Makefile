PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-fast docs lint bench faults lock

demo: .venv/installed
	$(BIN)/proofplay demo $(ARGS)

# Skips the tests whose program is not installed, and names it at the end.
test: .venv/installed
	$(BIN)/pytest -n 3 --dist worksteal -rfEs $(ARGS)

test-fast: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m 'not service' $(ARGS)

lint: .venv/installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: .venv/installed
	$(BIN)/python docs/reference/generate.py

bench: .venv/installed
	$(BIN)/python benchmarks/importing.py --publish $(ARGS)

faults: .venv/installed
	$(BIN)/python benchmarks/faults.py $(ARGS)

# Pins every dependency anew, by name and version.
lock: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Proofplay needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
