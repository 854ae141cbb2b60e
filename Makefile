PYTHON ?= python3
BIN := .venv/bin
PACKAGES := faultcap projects capsules fixtures_app investigations faultcap_site
NEEDS_MORE := browser or servers or thirdparty

.PHONY: demo test test-more test-postgres lint lock schemas soak

demo: .venv/.runtime  ## Run the bundled example, then serve the app
	FAULTCAP_HOME="$${FAULTCAP_HOME:-$(CURDIR)/.faultcap}" $(BIN)/faultcap demo

test: .venv/.dev  ## The tests that need nothing but Python
	$(BIN)/pytest -n auto -m "not ($(NEEDS_MORE))"

test-more: .venv/.dev  ## Those that need Chromium, other servers or a package index
	$(BIN)/pytest -n auto -m "$(NEEDS_MORE)"

test-postgres: .venv/.dev  ## The tests of the store, on PostgreSQL
	FAULTCAP_TEST_DATABASE=postgres $(BIN)/pytest -n auto -m "store and not ($(NEEDS_MORE))"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@
