"""A remedy is given as a flag, and nothing else is reworded."""

import pytest

import pymc_forest as pmf
from pymc_forest.cli.terminal import in_flags
from tests.workflow import quick_fit

NAME = "would try draws=5"


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("They disagree. Try sweeps=64.", "They disagree. Try --sweeps 64."),
        (
            "To double the work, call fit.extend(), or try effort=4.",
            "To double the work, run `pymc-forest extend`, or try --effort 4.",
        ),
        ("Use Binarizer(types={'a': 'category'}).", "Use --types 'a'=category."),
        ("Use Binarizer(types={'a': [...]}).", "Use --types 'a'=LOW,...,HIGH."),
        ("A tree's use: try tune=5, for 'a'.", "A tree's use: try --tune 5, for 'a'."),
        ("""Of "I'd try tune=5": try tune=5.""", """Of "I'd try tune=5": try --tune 5."""),
    ],
)
def test_a_remedy_becomes_a_command_or_a_flag(python, flags):
    assert in_flags(python) == flags


def test_a_users_names_are_kept_while_the_wrapped_verdict_gets_flags(run, refused):
    table = {NAME: [0, 1] * 20, "y": [0, 1] * 20}
    quick_fit(table, "y", pmf.Tree(max_depth=1), chains=1).save("odd.nc")
    summary = run("show odd.nc").out
    assert "Try --chains 4 --draws 500." in " ".join(summary.split())
    for text in summary, run("show odd.nc --rules").out, refused("predict odd.nc inbox.csv"):
        assert NAME in text
