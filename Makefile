# Each target sets up .venv by itself. To choose the interpreter: make demo PYTHON=/path/to/python
RUN := .venv/bin/python
# A file's tests share their fits, so each file stays with one worker.
PYTEST := $(RUN) -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-slow lint wheel-check
.NOTPARALLEL:

demo: .venv/.installed
	$(RUN) scripts/demo.py

test: .venv/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/.installed-dev
	$(PYTEST) -m slow

lint: .venv/.installed-dev
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

wheel-check: .venv/.installed-dev
	scripts/check_wheel.sh

.venv/.installed: pyproject.toml
	scripts/make_env.sh .venv --editable .
	$(RUN) -m compileall -q models
	touch $@

.venv/.installed-dev: pyproject.toml
	scripts/make_env.sh .venv --editable ".[dev]"
	$(RUN) -m compileall -q models
	touch $@ .venv/.installed
