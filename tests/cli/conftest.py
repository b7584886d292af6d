from typing import NamedTuple

import pytest

from pymc_forest.cli import main
from tests.workflow import SPECS, example, fitted


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for model in SPECS:
        fitted(model).save(folder / f"{model}.nc")
    return folder


@pytest.fixture
def run(saved, tmp_path, monkeypatch, capfd):
    """Run the command in a folder that holds inbox.csv and a saved fit of each model."""
    monkeypatch.chdir(tmp_path)
    example("inbox").to_csv("inbox.csv", index=False)
    for path in saved.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())

    def run(line, *more):
        capfd.readouterr()
        return Result(main([*line.split(), *more]), *capfd.readouterr())

    return run


@pytest.fixture
def refused(run):
    """Run a command that must exit with 2 and one line, and return that line."""

    def refused(*arguments):
        code, out, err = run(*arguments)
        assert (code, out) == (2, "")
        [message] = err.splitlines()
        assert message.startswith("Error: ")
        return message

    return refused
