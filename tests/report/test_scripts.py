import re

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

from scripts.simulate_inbox import reply_probability, simulate
from tests.workflow import ROOT, fitted, run_python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("model", "table", "score"),
    [("tree", "penguins", "elpd_loo"), ("bagged", "inbox", "Out of bag")],
)
def test_check_fit_walks_through_a_saved_fit(model, table, score, tmp_path):
    fitted(model, table).save(tmp_path / "fit.nc")
    done = run_python(ROOT / "scripts/check_fit.py", "fit.nc", cwd=tmp_path)
    assert "r_hat" in done.stdout
    assert score in done.stdout
    assert len(list(tmp_path.glob("output/*.png"))) == 3


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    """Run the script that measures the book's claims. Return its folder and what it printed."""
    folder = tmp_path_factory.mktemp("explored")
    quick = ["--draws", 20, "--chains", 2, "--sweeps", 1]
    return folder, run_python(ROOT / "scripts/explore_assumptions.py", *quick, cwd=folder).stdout


def printed_tables(text):
    """Read each claim's table, with an index of study and model."""
    for block in text.strip().split("\n\n")[:-1]:
        _, header, *lines = block.splitlines()
        rows, study = {}, None
        for line in lines:
            named, model, figures = re.fullmatch(r"(.{15}) ([a-z, ]+?) +([-\d].*)", line).groups()
            study = named.strip() or study
            rows[study, model] = [np.nan if x == "-" else float(x) for x in figures.split()]
        yield pd.DataFrame(rows, re.split(r" {2,}", header.strip())).T


def test_explore_assumptions_draws_the_figures_that_the_manual_shows(explored):
    figures = list(explored[0].glob("output/*.png"))
    manual = (ROOT / "docs/assumptions.md").read_text("utf-8")
    assert len(figures) == 6
    for figure in figures:
        assert f"images/{figure.name}" in manual
        # Each study's panel has a line in the forest's colour. The legend is below them.
        pixels = 255 * matplotlib.image.imread(figure)[:230, :, :3]
        is_blue = np.abs(pixels - [0, 114, 178]).max(axis=2) < 20
        assert all(panel.sum() > 50 for panel in np.array_split(is_blue, 2, axis=1))


def test_explore_assumptions_measures_what_the_book_claims(explored):
    few, change, jumps, used, scores, effect = printed_tables(explored[1])
    inbox, cancer = "simulated inbox", "breast cancer"
    assert few["columns"].tolist() == [7] * 3 + [30] * 3
    assert few["mean"][cancer, "single tree"] < few["mean"][cancer, "forest"] / 2
    assert change["largest"][cancer, "single tree"] > 0.5 > change["median"][cancer, "forest"]
    assert (jumps["at the true cliff"][inbox] > jumps["largest step"][inbox] / 2).all()
    assert used["columns used"][cancer, "forest"] > 2 * used["columns used"][cancer, "single tree"]

    spans = effect["most"] - effect["least"]
    assert spans[inbox, "logistic"] == spans[cancer, "logistic"] == 0
    assert spans[inbox, "forest"] > 0.5

    # On the script's held-out emails, each model gains nine tenths of what the truth does.
    new = simulate(20_000, seed=2)
    truth, base = (
        -np.log(np.where(new["replied"], p, 1 - p)).mean()
        for p in (reply_probability(new), new["replied"].mean())
    )
    assert scores["log loss"][inbox].between(truth, truth + (base - truth) / 10).all()
    assert (scores["accuracy"][cancer] > 0.88).all()  # the commoner diagnosis is 63%
