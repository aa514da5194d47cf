PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt
LOCK := uv pip compile pyproject.toml --quiet --python-version 3.11 --python-platform linux --no-header --no-annotate

.PHONY: run install test lint lock docs

# llama.cpp compiles for minutes, so it is installed only when the settings ask for the local brain.
run: .venv/base
	@if $(BIN)/python -m panel.settings.wants_local; then $(MAKE) --no-print-directory .venv/local; fi
	exec $(BIN)/python app.py

install: .venv/local

test: lint
	$(BIN)/python -m tests.support.prepare
	$(BIN)/python -m pytest $(TESTS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile
	$(BIN)/python -m tests.support.eslint

# After a change of settings.
docs: .venv/dev
	$(BIN)/python -m tests.support.reference

# After a change of dependencies in pyproject.toml. Needs uv.
lock:
	$(LOCK) --extra local --extra dev -o requirements-dev.txt
	$(LOCK) --extra local --constraint requirements-dev.txt -o requirements.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Craftdeck needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml requirements.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/local: .venv/base
	@echo "Installing llama-cpp-python. The first time, it compiles for about 7 minutes."
	$(PIP) --editable '.[local]'
	@touch $@

.venv/dev: .venv/local requirements-dev.txt
	$(PIP) --requirement requirements-dev.txt
	@touch $@
