PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# The pipeline's stages call `aerotrait`, and MLflow and DVC report usage unless told not to.
export PATH := $(CURDIR)/$(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export DVC_NO_ANALYTICS := 1
export DENO_NO_UPDATE_CHECK := 1

.PHONY: install demo test thorough quick lint bench pin docs

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python .venv -r requirements.txt -e .
	@# The libraries' own tests are a fifth of their code. A file that does not compile is never run.
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib src || true
	touch $@

demo: install
	$(BIN)/aerotrait run

test: install
	$(BIN)/pytest -n auto --dist loadgroup -m "not thorough"

thorough: install
	$(BIN)/pytest -n auto --dist loadgroup

quick: install
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow and not thorough"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deno lint --quiet
	$(BIN)/deno fmt --quiet --check
	$(BIN)/mypy src
	$(BIN)/lint-imports

# For example: make bench ONLY="peers grids" SIZE=quick. docs/reference/performance.md lists the parts.
bench: install
	$(BIN)/python benchmarks/run.py $(ONLY) $(if $(SIZE),--size $(SIZE)) $(if $(KEEP),--keep $(KEEP))

docs: install
	$(BIN)/python docs/params_reference.py

pin: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate pyproject.toml -o requirements.txt
