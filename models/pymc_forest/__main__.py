"""``python -m pymc_forest`` is the ``pymc-forest`` command."""

from pymc_forest.cli import run

if __name__ == "__main__":
    run()
