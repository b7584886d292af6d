"""When the progress bar shows."""

import sys

import pytest

from pymc_forest.progress import compiling, progress, showing_compilation


@pytest.mark.parametrize(("shown", "expected"), [(None, False), (False, False), (True, True)])
def test_a_pipe_gets_a_bar_only_on_request(capsys, shown, expected):
    with progress("Counting", 2, shown) as advance:
        advance(2)
    assert ("Counting" in capsys.readouterr().err) == expected


def test_a_notebook_without_widgets_gets_neither_a_bar_nor_a_warning(monkeypatch, recwarn, capsys):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with progress("Counting", 2, None) as advance:
        advance(2)
    assert not [caught for caught in recwarn if "ipywidgets" in str(caught.message)]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("shown", [False, True])
def test_the_bar_of_compiling_follows_the_setting_and_gives_way_to_another(
    monkeypatch, capsys, shown
):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with showing_compilation(shown):
        with compiling("sweep_parts"):
            pass
        with progress("Counting", 1, True), compiling("add_up"):
            pass
    written = capsys.readouterr().err
    assert ("Compiling sweep parts" in written) == shown
    assert "add up" not in written
