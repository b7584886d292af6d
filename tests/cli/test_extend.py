"""``pymc-forest extend``, and the flags of a fit that goes on."""

from pathlib import Path

import pytest

import pymc_forest as pmf
from tests.workflow import assert_same_draws, fitted

FIT = "fit inbox.csv --target replied --model tree --max-depth 2 --draws 30 --tune 5 --out new.nc"


@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
def test_a_fit_is_extended_in_place(run):
    code, out, _ = run("extend forest.nc --out forest.nc")
    assert code == 0
    assert out.endswith("Saved the fit to forest.nc\n")
    assert_same_draws(pmf.load("forest.nc"), fitted("forest").extend())


def test_the_same_command_takes_up_its_checkpoint_and_its_seed(run):
    assert run(f"{FIT} --checkpoint run.nc --effort 0.5").code == 0
    first = pmf.load("new.nc")
    assert run(f"{FIT} --checkpoint run.nc --effort 0.5").code == 0
    assert_same_draws(pmf.load("new.nc"), first)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{FIT} --checkpoint forest.nc", "another model"),
        (f"{FIT} --checkpoint inbox.csv", "also an input"),
        (f"{FIT} --checkpoint -", "standard output"),
        (f"{FIT} --effort 2 --sweeps 2", "not both"),
        ("extend inbox.csv --out new.nc", "not a saved fit"),
        ("extend tree.nc --out nowhere/new.nc", "does not exist"),
    ],
)
def test_what_cannot_go_on_is_refused(refused, line, words):
    assert words in refused(line)


def test_a_fit_without_its_rows_predicts_until_they_are_restored(run, refused):
    assert "rows.nc" not in run(f"{FIT} --sweeps 1 --no-rows --out bare.nc").out
    assert not Path("bare.rows.nc").exists()
    assert "labelled rows" in run("predict bare.nc inbox.csv --out p.csv").out
    assert run("show bare.nc").code == 0
    assert "`pymc-forest restore FIT.nc TABLE`" in refused("score bare.nc")
    assert "--reasons needs" in refused("predict bare.nc inbox.csv --reasons 1")
    assert "bare.rows.nc" in run("restore bare.nc inbox.csv").out
    assert run("score bare.nc").code == 0


def test_ambiguous_weights_name_both_flags(run, refused):
    line = f"{FIT} --sweeps 1 --row-weights body_length"
    assert "--weights-are relative" in refused(line)
    assert "300 rows worth " in run(f"{line} --weights-are relative").out
