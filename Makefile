PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test test-lowest lint benchmark results reproduce

demo: $(VENV)/.installed
	$(BIN)/purlrec demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-lowest:
	$(PYTHON) scripts/lowest_versions.py $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python benchmarks/speed.py $(ARGS)

results: $(VENV)/.installed-dev $(VENV)/.installed-benchmark
	$(BIN)/python benchmarks/record.py $(ARGS)

reproduce: $(VENV)/.installed-dev
	PYTHONPATH=benchmarks $(BIN)/python -m reproduce $(ARGS)

# A stamp is written only after its step has succeeded, so an interrupted step runs again.
$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.created
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.installed

$(VENV)/.installed-benchmark: pyproject.toml $(VENV)/.created
	$(INSTALL) '.[benchmark]'
	touch $@ $(VENV)/.installed
