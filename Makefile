PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt
LOCK := uv pip compile pyproject.toml --quiet --python-version 3.11 --python-platform linux --no-header --no-annotate

# llama.cpp builds its kernels for each kind of CPU and picks at run time, since a Space may not run where it was built.
PORTABLE := -DGGML_NATIVE=OFF;-DGGML_BACKEND_DL=ON;-DGGML_CPU_ALL_VARIANTS=ON;-DGGML_RPC=ON
# The package's own build always adds llama.cpp's library for command lines, a third of the work, which it never loads.
LIBRARY := -DLLAMA_BUILD_COMMON=OFF;-DLLAMA_BUILD_APP=OFF;-DCMAKE_INSTALL_BINDIR=llama_cpp/lib;-DCMAKE_INSTALL_LIBDIR=llama_cpp/lib;-DCMAKE_INSTALL_INCLUDEDIR=llama_cpp/include;-DCMAKE_INSTALL_RPATH=$$ORIGIN
# It cannot be told to build fewer than 14 kinds, so only the four that brain/local/llama.py loads are optimised in full.
QUICKER := -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG;-DARCH_FLAGS=$$<IF:$$<BOOL:$$<FILTER:$$<TARGET_PROPERTY:NAME>,INCLUDE,sapphirerapids|cascadelake|haswell|sse42>>,-O3,-O0>
# Tests mostly wait for their child processes, so more of them run than there are cores.
# They start in the order of their paths, which puts the longest, in e2e, early.
PYTEST := $(BIN)/python -m pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: run install test quick lint lock docs

# llama.cpp compiles for minutes, so it is installed only when the settings ask for the local brain.
run: .venv/base
	@if $(BIN)/python -m panel.settings.wants_local; then $(MAKE) --no-print-directory .venv/local; fi
	exec $(BIN)/python app.py

install: .venv/local

test: lint
	$(BIN)/python -m tests.support.prepare
	$(PYTEST) $(TESTS)

quick: lint
	$(PYTEST) -m 'not slow' $(TESTS)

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
	rm -f requirements.txt  # uv cannot read the build options in it
	$(LOCK) --extra local --extra dev -o requirements-dev.txt
	$(LOCK) --extra local --constraint requirements-dev.txt -o requirements.txt
	sed -i 's%^llama-cpp-python==.*%& ; platform_machine == "x86_64" -C cmake.source-dir=vendor/llama.cpp -C cmake.args="$(PORTABLE);$(LIBRARY);$(QUICKER)"\n& ; platform_machine != "x86_64" -C cmake.args="-DGGML_NATIVE=OFF"%' requirements.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Craftdeck needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml requirements.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/local: .venv/base
	@echo "Installing llama-cpp-python. The first time, it compiles for a few minutes."
	grep ^llama-cpp-python requirements.txt $(if $(CMAKE_ARGS),| sed 's/ -C .*//') > .venv/llama.txt
	$(PIP) --requirement .venv/llama.txt
	$(PIP) --editable '.[local]'
	@touch $@

.venv/dev: .venv/local requirements-dev.txt
	$(PIP) --requirement requirements-dev.txt
	@touch $@
