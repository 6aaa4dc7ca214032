PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := $(addprefix -p gnnboost.,data models boosting store tuning analysis cli)

.PHONY: install dgl demo test pytest lint types gpu

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@

# DGL's last usable wheel is tagged for Python 3.11. It runs on later ones, through ctypes.
dgl: $(VENV)/.dgl

$(VENV)/.dgl: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --upgrade --no-deps --only-binary :all: --python-version 3.11 \
		--target "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')" dgl==1.1.3
	touch $@

demo: install
	$(BIN)/gnnboost search examples/demo.yaml --out runs/demo

test: lint dgl
	$(MAKE) --jobs 2 types pytest

# Three workers keep two cores busy, since the tests that start servers spend time waiting.
# Collecting first compiles the imported modules once, and not in each of them.
pytest: dgl
	$(BIN)/pytest --collect-only -qqq
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" --numprocesses 3 --dist worksteal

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
