PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

.PHONY: install demo serve test lint bench constraints

install: .venv/product .venv/kernels

demo: install
	$(BIN)/nextbest demo

serve: install
	$(BIN)/nextbest serve --examples $(ARGS)

test: .venv/tools .venv/kernels
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/tools .venv/kernels
	$(BIN)/python -m bench $(ROWS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) -e '.[dev]'
	touch $@

# Numba notices a change to a kernel's own file, but not to a kernel that it calls in another.
.venv/kernels: $(shell grep -rlE --include='*.py' '^(@|def )[a-z_]*kernel' src) | $(BIN)/uv
	find src -name '*.nb[ic]' -delete
	touch $@
