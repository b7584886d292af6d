# Each target sets up .venv by itself. To choose the interpreter: make demo PYTHON=/path/to/python
RUN := .venv/bin/python
# A file's tests share their fits, so each file stays with one worker.
PYTEST := $(RUN) -m pytest --numprocesses 2 --dist loadfile
SPHINX := $(RUN) -m sphinx --fail-on-warning --fresh-env --quiet docs build/docs/html --doctree-dir build/docs/doctrees

.PHONY: demo test test-slow lint docs docs-quick docs-outputs wheel-check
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

# The manual as a site, with the tutorials run afresh.
docs: .venv/.installed-dev
	$(SPHINX)
	@echo "Open build/docs/html/index.html in a browser."

# The same in seconds, from the tutorials' stored outputs.
docs-quick: .venv/.installed-dev
	$(SPHINX) --define nb_execution_mode=off

# Store new outputs in the README, the guides and the tutorials.
docs-outputs: .venv/.installed-dev
	$(RUN) docs/refresh.py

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
