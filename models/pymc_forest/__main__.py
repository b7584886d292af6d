"""``python -m pymc_forest`` is the ``pymc-forest`` command."""

import sys

from pymc_forest.cli import main

if __name__ == "__main__":
    sys.exit(main())
