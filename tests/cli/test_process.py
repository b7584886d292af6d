"""The command as a process: what it imports, how it stops and where it caches."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import pymc_forest
from tests.workflow import assert_same_draws, run_python

COMMAND = [sys.executable, "-m", "pymc_forest"]
PATIENCE = 300  # seconds: only so that a hang fails


def imported_by(*arguments):
    said = run_python("-X", "importtime", "-m", "pymc_forest", *arguments).stderr
    return {line.split("|")[-1].strip().partition(".")[0] for line in said.splitlines()}


def test_help_imports_nothing_heavy():
    imported = imported_by("fit", "--help")
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "pymc", "rich"}


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_predict_needs_no_pymc():
    imported = imported_by("predict", "product.nc", "inbox.csv")
    assert "numba" in imported
    assert not imported & {"pymc", "pytensor", "arviz", "matplotlib", "sklearn"}


@contextmanager
def on_a_terminal(line):
    """Start the command in a group of its own. Yield it, and a function that waits for a text."""
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *line.split()],
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    shown = bytearray()

    def wait_for(text):
        while text.encode() not in shown:
            assert select.select([screen], [], [], PATIENCE)[0], shown
            shown.extend(os.read(screen, 4096))
        return shown.decode(errors="replace")

    try:
        yield process, wait_for
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(screen)
        os.close(terminal)


@pytest.mark.slow
@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("cores", "send", "sent"),
    [(1, os.killpg, signal.SIGINT), (2, os.killpg, signal.SIGINT), (2, os.kill, signal.SIGTERM)],
    ids=["Ctrl-C on one core", "Ctrl-C on two", "kill"],
)
def test_an_interrupted_fit_says_so_and_leaves_nothing(cores, send, sent):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    line = "fit inbox.csv --target replied --out tree.nc --model tree --max-depth 3"
    with on_a_terminal(f"{line} --tune 0 --draws 200000 --cores {cores}") as (process, wait_for):
        wait_for("  1%")
        send(process.pid, sent)
        assert "Traceback" not in wait_for("Interrupted. Nothing was saved.")
        assert process.wait(PATIENCE) == 130
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
def test_a_killed_fit_goes_on_from_its_checkpoint(run):
    line = "fit inbox.csv --target replied --trees 3 --draws 300 --sweeps 100 --chains 2 --seed 1"
    with on_a_terminal(f"{line} --out cut.nc --checkpoint run.nc") as (process, wait_for):
        wait_for("Going on from draw")
        os.killpg(process.pid, signal.SIGKILL)
    assert pymc_forest.load("run.nc", table="inbox.csv").idata.posterior.sizes["draw"] < 300
    assert run(f"{line} --out cut.nc --checkpoint run.nc").code == 0
    assert run(f"{line} --out whole.nc").code == 0
    assert_same_draws(pymc_forest.load("cut.nc"), pymc_forest.load("whole.nc"))


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_redirected_input_is_not_overwritten():
    with Path("inbox.csv").open() as table:
        line = [*COMMAND, "predict", "tree.nc", "-", "--out", "inbox.csv"]
        done = subprocess.run(line, stdin=table, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "also an input" in done.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_a_closed_pipe_is_no_error_to_shout_about():
    reader, writer = os.pipe()
    os.close(reader)
    line = [*COMMAND, "predict", "tree.nc", "inbox.csv"]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_a_read_only_installation_compiles_only_once(tmp_path):
    package = tmp_path / "site" / "pymc_forest"
    source = Path(pymc_forest.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but a file in the place of the cache's folder does.
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    files = set(package.rglob("*"))
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    first, second = (
        run_python("-m", "pymc_forest", "predict", "tree.nc", "inbox.csv", env=env) for _ in "12"
    )
    assert "compiling" in first.stderr
    assert "compiling" not in second.stderr
    assert first.stdout == second.stdout
    assert set(package.rglob("*")) == files
    where = run_python("-c", "import pymc_forest; print(pymc_forest.__file__)", env=env).stdout
    assert where.startswith(str(package))
