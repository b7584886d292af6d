name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Nothing is locked, so this finds a dependency's new release that breaks a fresh clone.
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: .ci/run

  lowest-bounds:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install uv
      - name: Pin each dependency that users install to its lower bound
        run: >-
          uv pip compile pyproject.toml --resolution lowest-direct --no-deps
          --extra parquet --extra excel --extra sklearn --extra dask --output-file lowest.txt
      - run: make test test-slow
        env:
          UV_CONSTRAINT: lowest.txt

  fast-tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.15" }
          - { os: macos-latest, python: "3.12" }
          - { os: windows-latest, python: "3.12" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - if: matrix.python == '3.15' # for which h5py has no wheel
        run: sudo apt-get update && sudo apt-get install --yes libhdf5-dev
      - run: python -m pip install --editable ".[dev]"
      - run: python -m pytest --numprocesses 2 --dist loadfile -m "not slow"
