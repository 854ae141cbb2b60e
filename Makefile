PYTHON ?= python3
BIN := .venv/bin
PACKAGES := faultcap capture projects capsules fixtures_app investigations faultcap_site
NEEDS_MORE := browser or servers or thirdparty
# One more worker than cores, since tests often wait for a server or a download.
PYTEST = $(BIN)/pytest --dist worksteal -n $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 1)')
# The tests start hundreds of processes, each of which would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-more test-all test-postgres lint lock schemas soak

demo: .venv/.runtime  ## Run the bundled example, then serve the app
	FAULTCAP_HOME="$${FAULTCAP_HOME:-$(CURDIR)/.faultcap}" $(BIN)/faultcap demo

test: .venv/.dev  ## The tests that need nothing but Python
	$(PYTEST) -m "not ($(NEEDS_MORE))"

test-more: .venv/.dev  ## Those that need Chromium, other servers or a package index
	$(PYTEST) -m "$(NEEDS_MORE)"

test-all: .venv/.dev  ## Both, in one go
	$(PYTEST) --durations 15

test-postgres: .venv/.dev  ## The tests whose result can differ on PostgreSQL
	FAULTCAP_TEST_DATABASE=postgres $(PYTEST) -m "both_databases and not ($(NEEDS_MORE))"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/lint-imports --config capture/pyproject.toml

bench-%: .venv/.dev  ## make bench-NAME runs benchmarks/NAME.py
	$(BIN)/python -m benchmarks.$(subst -,_,$*)

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak

schemas: .venv/.runtime  ## Write docs/schemas again
	for kind in target recipe fixtures policy case lock result; do $(BIN)/faultcap schema $$kind > docs/schemas/$$kind.json; done

lock:  ## Pin the dependencies again; needs uv
	uv pip compile -q --universal --no-header --python-version 3.11 pyproject.toml --extra scaled --extra dev -o requirements-dev.txt
	uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 pyproject.toml -c requirements-dev.txt -o requirements.txt

.venv/.runtime: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@

.venv/.dev: .venv/.runtime requirements-dev.txt
	$(BIN)/pip install -q --no-compile -r requirements-dev.txt
	touch $@
