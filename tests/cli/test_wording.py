"""A remedy is given as a flag."""

import pytest

from pymc_forest.cli.terminal import say


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_remedy_is_reworded_wherever_the_line_was_wrapped(gap, capsys):
    say(f"They disagree. Try{gap}sweeps=64 (now 16).")
    assert capsys.readouterr().out == f"They disagree. Try{gap}--sweeps 64 (now 16).\n"
