BIN := .venv/bin
# uv finds or downloads the interpreter in .python-version. If uv is absent, it is installed here.
UV := $(shell command -v uv || echo .uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --only-binary :all: \
	--no-binary dissensus --compile-bytecode --constraint constraints.txt --editable

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/dissensus split examples/comments.csv --out build/demo
	$(BIN)/dissensus fit build/demo/train.csv --out build/demo/model
	$(BIN)/dissensus evaluate build/demo/model build/demo/test.csv
	$(BIN)/dissensus predict build/demo/model examples/new_comments.txt --keep text
	@echo "These comments are model-written and their panel is simulated: see examples/README.md."

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet --only-binary :all: uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) '.[serve]'
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
