"""A remedy is given as a flag."""

import pytest

from pymc_forest.cli.terminal import say


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_remedy_is_reworded_wherever_the_line_was_wrapped(gap, capsys):
    say(f"They disagree. Try{gap}sweeps=64.")
    assert capsys.readouterr().out == f"They disagree. Try{gap}--sweeps 64.\n"


def test_the_calls_that_go_on_become_a_command_and_a_flag(capsys):
    say("To double the work, call fit.extend(), or try effort=4.")
    expected = "To double the work, run `pymc-forest extend`, or try --effort 4.\n"
    assert capsys.readouterr().out == expected
