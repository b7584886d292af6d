"""The ``pymc-forest`` command. Nothing heavy loads until a command runs."""

import gc
import io
import sys
from collections.abc import Sequence

import typer

from pymc_forest.cli.commands import app
from pymc_forest.cli.terminal import in_flags, notices, stoppable, tell
from pymc_forest.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return 0, or 2 for an error, or 130 if it was interrupted."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with notices(), stoppable():
            return int(app(arguments, prog_name="pymc-forest", standalone_mode=False) or 0)
    except typer.TyperException as error:
        tell(f"Error: {error.format_message().rstrip('.')}. See --help.".replace("?. ", "? "))
    except (InputError, OSError) as error:
        tell(f"Error: {in_flags(str(error))}")
    except MemoryError:
        tell("Error: The memory ran out. Use fewer rows, draws or trees, or a lower depth.")
    return 2


def run() -> None:
    """Be the whole process."""
    # The libraries' many objects live to the end, and searching them for garbage is slow.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)
