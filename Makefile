PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
WORKERS ?= auto
BIN := $(VENV)/bin
comma := ,

.PHONY: demo test lint bench shapes stress accuracy queries docs clean
.PRECIOUS: $(VENV)/.has-%

demo: $(VENV)/.has-core
	$(BIN)/lazynb predict examples/penguins.csv --target species \
		island=Dream bill_length_mm=45 body_mass_g=3500

# Many tests start Python afresh, which without cached bytecode compiles lazynb each time.
test: $(addprefix $(VENV)/.has-,$(subst $(comma), ,$(EXTRAS)))
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m pytest -n $(WORKERS) $(ARGS)

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Those two variables, where they are set, slow numpy and so flatter lazynb.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python
ENGINES := $(addprefix $(VENV)/.has-,$(filter spark test-engines,$(subst $(comma), ,$(EXTRAS))))

bench: $(VENV)/.has-bench $(ENGINES)
	$(TIMED) -m benchmarks.speed $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.limits)

shapes: $(VENV)/.has-bench $(ENGINES)
	$(TIMED) -m benchmarks.shapes $(ARGS)

stress: $(VENV)/.has-bench $(ENGINES)
	$(TIMED) -m benchmarks.stress $(ARGS)

accuracy: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

queries: $(VENV)/.has-test
	$(BIN)/python -m queries.generate

docs: $(VENV)/.has-test
	$(BIN)/python -m scripts.api_reference

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
