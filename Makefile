PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := $(addprefix -p gnnboost.,data models boosting store tuning analysis cli)

.PHONY: install demo test lint types gpu

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/gnnboost search examples/demo.yaml --out runs/demo

# Three workers keep two cores busy, since the tests that start servers spend time waiting.
test: lint types
	$(BIN)/pytest -m "not slow" --numprocesses 3 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy finds a package by its folder's name, so it gets a link named gnnboost.
types: install
	mkdir -p build/types
	ln -sfn ../.. build/types/gnnboost
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml $(PACKAGES)

# The tests and the benchmark that need a GPU.
gpu: install
	$(BIN)/pytest -m cuda
	$(BIN)/python benchmarks/gpu.py
